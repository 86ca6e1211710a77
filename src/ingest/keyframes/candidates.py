"""Keep the sharpest frame of every third of a second at full size, as a keyframe candidate."""

import io
from collections import deque

import cv2
import numpy as np

from ingest.downscaled import DownscaledFrame, Pixels
from ingest.keyframes.blank import is_flat
from ingest.reading.picture import Picture
from ingest.reading.reader import Frame

CANDIDATE_INTERVAL_S = 1 / 3
JPEG_QUALITY = 88


class Candidate:
    """A frame that may become a keyframe, with the thumbnails and sharpness by which it is judged."""

    def __init__(self, frame: Frame, downscaled: DownscaledFrame) -> None:
        self.index, self.time_s = frame.index, frame.time_s
        self.tiny = downscaled.tiny.astype(np.int16)
        self.grey = cv2.extractChannel(downscaled.small, 1).astype(np.int16)
        # The second derivative falls with blur, and with the lost contrast of a fade or a flash.
        curvature = cv2.Laplacian(self.grey, cv2.CV_16S)[1:-1, 1:-1]
        self.sharpness = cv2.norm(curvature, cv2.NORM_L1) / curvature.size + 0.01
        self._small = downscaled.small
        self._picture: Picture | bytes = frame.picture

    @property
    def flat(self) -> bool:
        return is_flat(self._small)

    @property
    def held_pixels(self) -> int:
        """The pixels of decoded frame that this keeps in memory."""
        return 0 if isinstance(self._picture, bytes) else self._picture.decoded.width * self._picture.decoded.height

    def jpeg(self, long_side: int) -> bytes:
        """Encode the frame as JPEG, once, and release the decoded frame."""
        if isinstance(self._picture, Picture):
            buffer = io.BytesIO()
            self._picture.image(long_side).save(buffer, "JPEG", quality=JPEG_QUALITY)
            self._picture = buffer.getvalue()
        return self._picture


class CandidateSelector:
    """Picks one candidate for each interval. An abrupt change ends an interval, so very short shots get one too."""

    def __init__(self) -> None:
        self._best: tuple[float, Frame, DownscaledFrame] | None = None
        self._began_s = 0.0
        self._previous: Pixels | None = None
        self._changes: deque[float] = deque([0.0], maxlen=3)

    def push(self, frame: Frame, downscaled: DownscaledFrame) -> list[Candidate]:
        """Take the next frame, and return the last interval's candidate if this frame begins a new one."""
        tiny = downscaled.tiny
        change = 0.0 if self._previous is None else cv2.norm(tiny, self._previous, cv2.NORM_L1) / tiny.size
        abrupt = change > 1.3 * sorted(self._changes)[len(self._changes) // 2] + 0.5 and change > max(self._changes) / 4
        self._previous = tiny
        self._changes.append(change)
        done = self.finish() if abrupt or frame.time_s - self._began_s >= CANDIDATE_INTERVAL_S else []
        if self._best is None:
            self._began_s = frame.time_s
        score = (
            _quick_sharpness(downscaled.small) * (0.5 if abrupt else 1) * (0 if frame.picture.decoded.is_corrupt else 1)
        )
        if self._best is None or score > self._best[0]:  # a frame that changed abruptly may be a flash, or blocky
            self._best = (score, frame, downscaled)
        return done

    def finish(self) -> list[Candidate]:
        """End the interval, and return its candidate if it has one."""
        best, self._best = self._best, None
        return [Candidate(*best[1:])] if best else []


def _quick_sharpness(small: Pixels) -> float:
    """Estimate sharpness from the second derivative along every fourth row and column."""
    total = 0.01
    for lines in small[::4, :, 1].T, small[:, ::4, 1]:
        levels = lines.astype(np.int16, order="C")
        slopes = levels[1:] - levels[:-1]
        total += cv2.norm(slopes[1:], slopes[:-1], cv2.NORM_L1) / slopes[1:].size
    return total
