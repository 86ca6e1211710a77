"""The network's scores, frame by frame, become boundaries."""

from dataclasses import dataclass, field

from ingest.shots.boundary import Boundary

CUT_SCORE = 0.5
GRADUAL_EDGE_SCORE = 0.35  # a transition extends as far as this score holds
GRADUAL_PEAK_SCORE = 0.8  # and counts if it reaches this one
LONGEST_HOLD_S = 2.0  # black that lasts longer is a shot, not the middle of a fade
SHORTEST_MATTE_S = 0.2  # and between two cuts, black this short is a blink in one transition
LONGEST_TRANSITION_S = 10.0
NEAR = 2  # frames; events this close are one, unless both are cuts


@dataclass
class _Event:
    first: int
    end: int
    peak: float = 1.0
    cuts: list["_Event"] = field(default_factory=list)  # inside a run; they stand if the run doesn't


def _smeared(one: _Event, two: _Event) -> bool:
    """Cuts on successive frames are one, unless both are sure."""
    return 0 < one.first == one.end == two.first - 1 == two.end - 1 and min(one.peak, two.peak) < 0.9


class Events:
    """Joins the two halves of a fade, and takes a fade at either end of the video for no boundary at all."""

    def __init__(self, frame_rate: float) -> None:
        self._hold = round(LONGEST_HOLD_S * frame_rate)
        self._blink = round(SHORTEST_MATTE_S * frame_rate)
        self._longest = max(round(LONGEST_TRANSITION_S * frame_rate), 10)
        self._frame = 0
        self._run: _Event | None = None  # a transition still under way
        self._held: _Event | None = _Event(0, 0)  # the last event, which the next may join; first, the video's start
        self._mattes: list[bool] = []  # for each frame since the held event

    @property
    def settled(self) -> int:
        return min([self._frame] + [event.first for event in (self._held, self._run) if event])

    def push(self, cut: float, gradual: float, matte: float) -> list[Boundary]:
        found = []
        if self._run and (gradual < GRADUAL_EDGE_SCORE or self._frame - self._run.first >= self._longest):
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
            if not self._run and self._frame - self._held.end > self._hold + NEAR:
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
        if held and _smeared(held, event):
            event = max(held, event, key=lambda cut: cut.peak)
        elif held and self._joins(held, event):
            event = _Event(held.first, event.end)
        else:
            found = self._release()
        self._held, self._mattes = event, [False] * (self._frame - event.end)
        return found

    def _joins(self, held: _Event, event: _Event) -> bool:
        gap = event.first - held.end
        both_cuts = held.first == held.end and event.first == event.end
        if event.end - held.first > self._longest:
            return False
        if gap <= NEAR and not both_cuts:
            return True
        return gap <= (self._blink if both_cuts else self._hold) and 2 * sum(self._mattes[:gap]) > gap

    def _release(self) -> list[Boundary]:
        held, self._held, self._mattes = self._held, None, []
        return [Boundary(held.first, held.end)] if held and held.first > 0 else []
