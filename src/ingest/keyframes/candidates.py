"""Of every third of a second, only the best frame is kept at full size, in case it becomes a keyframe."""

import io
from collections import deque

import numpy as np

from ingest.keyframes.blank import is_flat
from ingest.reading.picture import Picture
from ingest.reading.reader import Frame
from ingest.shots.boundary import Glimpse, Pixels

STRETCH_S = 1 / 3
JPEG_QUALITY = 88


class Candidate:
    def __init__(self, frame: Frame, glimpse: Glimpse) -> None:
        self.index, self.time_s = frame.index, frame.time_s
        self.tiny = glimpse.tiny.astype(np.int16)
        self.grey = grey = glimpse.small[..., 1].astype(np.int16)
        # The second derivative falls with blur, and with the lost contrast of a fade or a flash.
        curvature = 4 * grey[1:-1, 1:-1] - grey[:-2, 1:-1] - grey[2:, 1:-1] - grey[1:-1, :-2] - grey[1:-1, 2:]
        self.sharpness = float(np.abs(curvature).mean()) + 0.01
        self._small = glimpse.small
        self._picture: Picture | bytes = frame.picture

    @property
    def flat(self) -> bool:
        return is_flat(self._small)

    @property
    def held_pixels(self) -> int:
        return 0 if isinstance(self._picture, bytes) else self._picture.decoded.width * self._picture.decoded.height

    def jpeg(self, long_side: int) -> bytes:
        """Converts the frame, once, and lets go of it."""
        if isinstance(self._picture, Picture):
            buffer = io.BytesIO()
            self._picture.image(long_side).save(buffer, "JPEG", quality=JPEG_QUALITY)
            self._picture = buffer.getvalue()
        return self._picture


class Shortlist:
    """A stretch also ends at anything that might be a cut, so that even a shot of a few frames gets a candidate."""

    def __init__(self) -> None:
        self._best: tuple[float, Frame, Glimpse] | None = None
        self._began_s = 0.0
        self._previous: np.ndarray | None = None
        self._changes: deque[float] = deque([0.0], maxlen=3)

    def push(self, frame: Frame, glimpse: Glimpse) -> list[Candidate]:
        signed = glimpse.tiny.astype(np.int16)
        change = 0.0 if self._previous is None else float(np.abs(signed - self._previous).mean())
        abrupt = change > 1.3 * sorted(self._changes)[len(self._changes) // 2] + 0.5 and change > max(self._changes) / 4
        self._previous = signed
        self._changes.append(change)
        done = self.finish() if abrupt or frame.time_s - self._began_s >= STRETCH_S else []
        if self._best is None:
            self._began_s = frame.time_s
        merit = _merit(glimpse.small) * (0.5 if abrupt else 1) * (0 if frame.picture.decoded.is_corrupt else 1)
        if self._best is None or merit > self._best[0]:  # a frame that changed abruptly may be a flash, or blocky
            self._best = (merit, frame, glimpse)
        return done

    def finish(self) -> list[Candidate]:
        best, self._best = self._best, None
        return [Candidate(*best[1:])] if best else []


def _merit(small: Pixels) -> float:
    """A quick sharpness: curvature along every fourth row and column."""
    lines = small[::4, :, 1].astype(np.int16), small[:, ::4, 1].T.astype(np.int16)
    return 0.01 + sum(float(np.abs(2 * line[:, 1:-1] - line[:, :-2] - line[:, 2:]).mean()) for line in lines)
