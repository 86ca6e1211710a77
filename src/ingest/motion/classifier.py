"""Follow the camera through one shot, and name its main movement."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from ingest.motion.estimation import MotionFrame, estimate_movement
from ingest.results import Motion

MIN_STEP_S, FIRST_STEP_S, MAX_STEP_S = 1 / 32, 1 / 4, 1.5  # between the two frames that are compared
MIN_SUPPORT, GOOD_SUPPORT, HIGH_SUPPORT = 0.25, 0.4, 0.65  # to count at all; to keep the step; to lengthen it
MAX_STEP_SHIFT = 0.2  # of the frame; any further and too much of the picture has left it
RETRY_AFTER_S = 0.4  # left unmeasured after a failure, which limits the time spent on chaotic pictures
MIN_MEASURED_S = 0.4
MIN_HELD_S = 1.0  # a shot of one frame that is shown for so long is a slide
MIN_MEASURED_SHARE = 0.5  # of the shot between its transitions, unless what was measured is a large move
MAX_MOVE_S = 60.0  # a move is measured over at most this long, so that an hour's small errors don't add up to one
# Distances are shares of the frame's mean side.
MIN_MOVE, MIN_MOVE_PER_S = 0.08, 0.005  # a longer shot may drift further and still be static
LARGE_MOVE = 0.3  # counts in a shot of any length
STEADY_MOVE_FACTOR = 0.45  # a move that keeps its direction needs only this share of the distance
MIN_STEADINESS = 0.85  # a move's extent over the distance travelled
MAX_SHAKE_STEADINESS = 0.25
ZOOM_WEIGHT = 0.85  # a zoom into a corner also shifts the picture, by up to 0.7 of its log scale
_MOVES: tuple[Motion, ...] = ("pan", "tilt", "zoom")


class MotionClassifier:
    """Takes one shot's frames in order, and holds only those of the latest step.

    It compares frames as far apart as it can still match them, which shows slow moves and saves time.
    """

    def __init__(self) -> None:
        self._frames: list[MotionFrame] = []
        self._step_s = FIRST_STEP_S
        self._was_matched = False  # whether the last step was measured, not assumed
        self._resume_s = 0.0
        self._seen_s: tuple[float, float] | None = None  # the times of the first and the latest frame
        self._measured_s = 0.0
        # Each of these is x, y and weighted zoom.
        self._extents, self._travelled = np.zeros((2, 3))
        self._rate = np.zeros(3)  # a second, in the last step
        self._path = np.zeros((3, 1))  # a column for each step's end
        self._path_s = [0.0]  # the seconds measured by then

    def add(self, frame: MotionFrame) -> None:
        self._seen_s = self._seen_s[0] if self._seen_s else frame.time_s, frame.time_s
        if frame.time_s >= self._resume_s:
            self._frames.append(frame)
        while len(self._frames) > 1 and frame.time_s - self._frames[0].time_s >= self._step_s:
            self._measure_step()

    def finish(self, duration_s: float) -> Motion | None:
        """Return the movement of a shot that lasts `duration_s`, or None if it is unclear."""
        while len(self._frames) > 1:
            self._measure_step()
        if not self._seen_s:
            return None
        first_s, last_s = self._seen_s
        if first_s == last_s and duration_s >= MIN_HELD_S:
            return "static"
        if round(self._measured_s, 3) < MIN_MEASURED_S:  # ten steps of 0.04 s may add up to 0.3999
            return None
        extents = self._extents
        steadiness = extents / (self._travelled + 1e-9)
        needed = min(MIN_MOVE + MIN_MOVE_PER_S * self._measured_s, LARGE_MOVE)
        moves = extents * (extents >= needed * np.where(steadiness >= MIN_STEADINESS, STEADY_MOVE_FACTOR, 1))
        main = int(moves.argmax())
        if moves[main] >= LARGE_MOVE:
            return _MOVES[main]
        if self._measured_s < MIN_MEASURED_SHARE * (last_s - first_s):
            return None
        if not moves[main]:
            return "static"
        return _MOVES[main] if steadiness[main] > MAX_SHAKE_STEADINESS else None

    @property
    def _velocity(self) -> complex:
        return complex(self._rate[0], self._rate[1])

    def _measure_step(self) -> None:
        """Compare the first frame held with the one a step later. If they match badly, only shorten the step."""
        first, frames = self._frames[0], self._frames
        place = bisect_left(frames, first.time_s + self._step_s, 1, len(frames) - 1, key=lambda frame: frame.time_s)
        span_s = frames[place].time_s - first.time_s
        movement = estimate_movement(first, frames[place], self._velocity * span_s)
        if movement and movement.support < GOOD_SUPPORT and place > 1 and self._step_s > MIN_STEP_S:
            self._step_s = max(min(self._step_s, span_s) / 2, MIN_STEP_S)
        elif movement and movement.support >= MIN_SUPPORT:
            step = np.array([movement.x, movement.y, ZOOM_WEIGHT * movement.zoom])
            self._rate, self._was_matched = step / max(span_s, 1e-3), True
            self._record(step, span_s)
            del frames[:place]
            if movement.support >= HIGH_SUPPORT or self._step_s < FIRST_STEP_S:
                longest_s = min(MAX_STEP_SHIFT / (abs(self._velocity) + 1e-9), MAX_STEP_S)
                self._step_s = max(min(2 * self._step_s, longest_s), MIN_STEP_S)
        elif self._was_matched and place == 1 and frames[1].number > first.number + 1:
            # The frame between these was left undecoded, and might have matched both. Take the camera to go on.
            self._record(self._rate * span_s, span_s)
            self._was_matched = False
            del frames[0]
        else:
            self._rate, self._was_matched, self._resume_s = np.zeros(3), False, first.time_s + RETRY_AFTER_S
            self._frames = [frame for frame in frames[place:] if frame.time_s >= self._resume_s]

    def _record(self, step: NDArray[np.float64], span_s: float) -> None:
        self._measured_s += span_s
        self._travelled += np.abs(step)
        path = np.concatenate([self._path, self._path[:, -1:] + step[:, None]], axis=1)
        self._extents = np.maximum(self._extents, path.max(1) - path.min(1))
        first = bisect_left(self._path_s, self._measured_s - MAX_MOVE_S)
        self._path, self._path_s = path[:, first:], [*self._path_s[first:], self._measured_s]
