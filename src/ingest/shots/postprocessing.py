"""Turn the shot network's scores for each frame into boundaries. A matte is the flat colour in the middle of a fade."""

from dataclasses import dataclass, field

from ingest.shots.boundary import Boundary

CUT_SCORE = 0.5
GRADUAL_EDGE_SCORE = 0.35  # a transition extends as far as this score holds
GRADUAL_PEAK_SCORE = 0.8  # a transition counts if it reaches this score
MAX_HOLD_S = 2.0  # black that lasts longer is a shot, not the middle of a fade
MIN_MATTE_S = 0.2  # between two cuts, shorter black is part of one transition
MAX_TRANSITION_S = 10.0
MERGE_DISTANCE_FRAMES = 2  # events this close are one, unless both are cuts


@dataclass
class _Event:
    """A cut or a run of transition frames, with its highest score."""

    first: int
    end: int
    peak: float = 1.0
    cuts: list["_Event"] = field(default_factory=list)  # cuts inside a run, which count if the run is rejected


def _is_one_blurred_cut(one: _Event, two: _Event) -> bool:
    """Whether two cuts are on successive frames, and at least one is doubtful."""
    return 0 < one.first == one.end == two.first - 1 == two.end - 1 and min(one.peak, two.peak) < 0.9


class BoundaryExtractor:
    """Thresholds the scores, joins the two halves of a fade, and ignores a fade at either end of the video."""

    def __init__(self, frame_rate: float) -> None:
        self._max_hold_frames = round(MAX_HOLD_S * frame_rate)
        self._min_matte_frames = round(MIN_MATTE_S * frame_rate)
        self._max_transition_frames = max(round(MAX_TRANSITION_S * frame_rate), 10)
        self._frame = 0
        self._run: _Event | None = None  # a transition still under way
        self._held: _Event | None = _Event(0, 0)  # the last event, which the next may join; first, the video's start
        self._mattes: list[bool] = []  # for each frame since the held event

    @property
    def settled(self) -> int:
        return min([self._frame] + [event.first for event in (self._held, self._run) if event])

    def push(self, cut: float, gradual: float, matte: float) -> list[Boundary]:
        """Take the next frame's three probabilities, and return the boundaries that have become final."""
        found = []
        if self._run and (gradual < GRADUAL_EDGE_SCORE or self._frame - self._run.first >= self._max_transition_frames):
            found += self._close_run()
        cuts = [_Event(self._frame, self._frame, cut)] if cut >= CUT_SCORE and self._frame > 0 else []
        if gradual >= GRADUAL_EDGE_SCORE:
            run = self._run = self._run or _Event(self._frame, self._frame, peak=0.0)
            run.end, run.peak = self._frame + 1, max(run.peak, gradual)
            run.cuts += cuts
        elif cuts:
            found += self._add(cuts[0])
        self._frame += 1
        if self._held:
            self._mattes.append(matte >= 0.5)
            if not self._run and self._frame - self._held.end > self._max_hold_frames + MERGE_DISTANCE_FRAMES:
                found += self._release()
        return found

    def finish(self) -> list[Boundary]:
        found = self._close_run() if self._run else []
        if (
            self._held
            and self._held.end > self._held.first
            and self._joins(self._held, _Event(self._frame, self._frame))
        ):
            self._held = None
        return found + self._release()

    def _close_run(self) -> list[Boundary]:
        run, self._run = self._run, None
        assert run is not None
        events = [run] if run.peak >= GRADUAL_PEAK_SCORE else run.cuts
        return [found for event in events for found in self._add(event)]

    def _add(self, event: _Event) -> list[Boundary]:
        found, held = [], self._held
        if held and _is_one_blurred_cut(held, event):
            event = max(held, event, key=lambda cut: cut.peak)
        elif held and self._joins(held, event):
            event = _Event(held.first, event.end)
        else:
            found = self._release()
        self._held, self._mattes = event, [False] * (self._frame - event.end)
        return found

    def _joins(self, held: _Event, event: _Event) -> bool:
        """Whether two events are one transition: they nearly touch, or a short matte lies between them."""
        gap = event.first - held.end
        both_cuts = held.first == held.end and event.first == event.end
        if event.end - held.first > self._max_transition_frames:
            return False
        if gap <= MERGE_DISTANCE_FRAMES and not both_cuts:
            return True
        return (
            gap <= (self._min_matte_frames if both_cuts else self._max_hold_frames)
            and 2 * sum(self._mattes[:gap]) > gap
        )

    def _release(self) -> list[Boundary]:
        held, self._held, self._mattes = self._held, None, []
        return [Boundary(held.first, held.end)] if held and held.first > 0 else []
