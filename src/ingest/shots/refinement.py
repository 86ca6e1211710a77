"""Make cuts exact where the frame before them was skipped."""

from collections import deque
from fractions import Fraction

import numpy as np

from ingest.reading.colour import Scalers
from ingest.reading.picture import Orientation, Picture
from ingest.reading.skipped_frame import SkippedFrame
from ingest.shots.boundary import Boundary
from ingest.shots.detectors import downscale

ALLOWANCE_FRAMES = 250  # beyond this, decoding skipped frames may cost an eighth of the frames read


class CutRefiner:
    """Holds skipped frames until the detector has passed them, and decodes those that come just before a cut."""

    def __init__(self) -> None:
        self._skipped: deque[tuple[int, SkippedFrame]] = deque()
        self._read = self._decoded = 0  # frames

    def is_affordable(self) -> bool:
        """Whether skipping still saves more than decoding skipped frames costs."""
        return self._decoded < ALLOWANCE_FRAMES + self._read / 8

    def push(self, skipped: SkippedFrame | None, settled: int) -> None:
        """Take the next frame, None if it was decoded. No cut is still to come before frame `settled`."""
        if skipped:
            self._skipped.append((self._read, skipped))
        self._read += 1
        while self._skipped and self._skipped[0][0] < settled - 1:
            self._skipped.popleft()

    def refine(self, found: Boundary) -> Boundary:
        """Move a cut one frame earlier if the skipped frame before it belongs to the new shot."""
        if found.gradual or not (frame := dict(self._skipped).get(found.first - 1)):
            return found
        frames, cost = frame.decode()
        self._decoded += cost
        if not frames:
            return found
        scalers, pictures = Scalers(), (Picture(each, Fraction(1), Orientation()) for each in frames)
        before, skipped, after = (downscale(picture, 0, scalers).tiny.astype(np.int16) for picture in pictures)
        is_earlier = np.abs(skipped - before).sum() > np.abs(after - skipped).sum()
        return Boundary(found.first - 1, found.first - 1) if is_earlier else found
