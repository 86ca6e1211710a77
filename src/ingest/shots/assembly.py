"""Assemble boundaries and keyframe candidates, both in order, into shots that tile the video."""

from array import array
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ingest.keyframes.candidates import Candidate
from ingest.keyframes.monochrome import majority_colour
from ingest.keyframes.selection import KeyframeSelector
from ingest.motion.classifier import MotionClassifier
from ingest.motion.estimation import MotionFrame
from ingest.results import Box, Keyframe, Shot, ShotKind, Transition
from ingest.shots.boundary import Boundary
from ingest.signature import SignatureRecorder

MAX_WAITING_PIXELS = 100_000_000  # decoded frames held while the detector decides; past this they are kept as JPEG


@dataclass(frozen=True)
class EndedShot:
    """A shot that lacks only what its written keyframes tell."""

    shot: Shot
    recorder: SignatureRecorder

    def with_keyframes(self, kind: ShotKind, keyframes: tuple[Keyframe, ...]) -> Shot:
        shot = replace(self.shot, kind=kind, keyframes=keyframes, colour=majority_colour(k.colour for k in keyframes))
        if keyframes[0].blank:
            return replace(shot, motion=None)
        return replace(shot, signature=self.recorder.finish(_median_box(keyframes)))


Assembled = Iterator[Candidate | EndedShot]  # each shot's chosen keyframes, and then the shot


class ShotAssembler:
    """Holds each candidate until the detector has settled its shot, then hands it to that shot's selector."""

    def __init__(self, keyframe_long_side: int) -> None:
        self.times_s = array("d")  # of every frame so far, and at last of the video's end
        self._long_side = keyframe_long_side
        self._waiting: deque[Candidate] = deque()
        self._boundaries: deque[Boundary] = deque()
        self._motion_frames: deque[MotionFrame] = deque()
        self._open(Boundary(0, 0))

    def add_motion_frame(self, frame: MotionFrame) -> None:
        """Hold a decoded frame's small copy until its shot is known."""
        self._motion_frames.append(frame)

    def add(self, candidates: list[Candidate], boundaries: Iterable[Boundary], settled: int) -> Assembled:
        """Take new candidates and boundaries, and place the candidates before frame `settled`."""
        self._waiting += candidates
        self._boundaries += boundaries
        while self._waiting and self._waiting[0].index < settled:
            yield from self._place(self._waiting.popleft())
        if candidates and sum(candidate.held_pixels for candidate in self._waiting) > MAX_WAITING_PIXELS:
            for candidate in (each for each in candidates if each.index >= settled):  # the rest are handed on
                candidate.jpeg(self._long_side)

    def finish(self, candidates: list[Candidate], boundaries: Iterable[Boundary], end_s: float) -> Assembled:
        """Take the last candidates and boundaries, and end the last shot."""
        count = len(self.times_s)
        self.times_s.append(end_s)
        yield from self.add(candidates, boundaries, settled=count)
        self._measure_motion(count)
        yield from self._close(count)

    def _place(self, candidate: Candidate) -> Assembled:
        """Give a candidate to its shot. A shot with no candidate of its own stays part of the one before it."""
        self._measure_motion(candidate.index)
        crossed = None
        while self._boundaries and self._middle(self._boundaries[0]) <= candidate.index:
            crossed = self._boundaries.popleft()
        if crossed and self._selector.has_candidates:
            yield from self._close(self._middle(crossed))
            self._open(crossed)
        leaving = bool(self._boundaries) and candidate.index >= self._boundaries[0].first
        yield from self._selector.add(candidate, in_transition=leaving or candidate.index < self._opening.end)

    def _measure_motion(self, end: int) -> None:
        """Give the current shot's classifier and signature its frames before frame `end`, except in transitions."""
        end = min(end, self._boundaries[0].first) if self._boundaries else end
        while self._motion_frames and self._motion_frames[0].number < end:
            if (frame := self._motion_frames.popleft()).number >= self._opening.end:
                self._motion.add(frame)
                self._signature.add(frame)

    def _open(self, opening: Boundary) -> None:
        self._opening, self._selector = opening, KeyframeSelector()
        self._motion, self._signature = MotionClassifier(), SignatureRecorder()

    def _close(self, end: int) -> Assembled:
        """End the current shot just before frame `end`."""
        opening, times_s = self._opening, self.times_s
        start = self._middle(opening)
        transition: Transition = "gradual" if opening.gradual else "cut" if start else "start"
        span_s = (times_s[opening.first], times_s[opening.end]) if opening.gradual else None
        yield from self._selector.finish()
        motion = self._motion.finish(times_s[end] - times_s[start])
        shot = Shot(times_s[start], times_s[end], start, end, transition, span_s, "picture", (), motion, None, None)
        yield EndedShot(shot, self._signature)

    def _middle(self, boundary: Boundary) -> int:
        """Return the frame at the transition's midpoint in time."""
        last = max(boundary.end - 1, boundary.first)
        middle_s = (self.times_s[boundary.first] + self.times_s[last]) / 2
        return bisect_left(self.times_s, middle_s - 1e-3, boundary.first, last)


def _median_box(keyframes: tuple[Keyframe, ...]) -> Box:
    """Return the keyframes' picture box of median area. Of two it is the smaller, as dark frames hide bars."""
    boxes = sorted((keyframe.picture_box for keyframe in keyframes), key=lambda box: box[2] * box[3])
    return boxes[(len(boxes) - 1) // 2]
