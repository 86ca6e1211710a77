"""Make a shot detector by name, and the small copies of each frame that it reads."""

import numpy as np
from av.video.reformatter import VideoReformatter

from ingest.downscaled import DownscaledFrame
from ingest.reading.picture import Picture
from ingest.shots.boundary import Detector
from ingest.shots.features import HEIGHT, WIDTH
from ingest.shots.network_detector import NetworkDetector

_SMALL_TO_TINY_RATIO = 4


def make_detector(name: str, frame_rate: float) -> Detector:
    """Return the detector with this name, one of `ingest.options.DETECTORS`."""
    if name == "network":
        return NetworkDetector(frame_rate)
    from ingest.shots.pyscenedetect import PySceneDetector  # brings OpenCV, which is slow to import

    return PySceneDetector(name, frame_rate)


def downscale(picture: Picture, time_s: float, scaler: VideoReformatter) -> DownscaledFrame:
    """Scale a picture to 192×128, and average that down to 48×32."""
    small = picture.thumbnail((WIDTH * _SMALL_TO_TINY_RATIO, HEIGHT * _SMALL_TO_TINY_RATIO), scaler)
    rows = (
        small.reshape(HEIGHT, _SMALL_TO_TINY_RATIO, -1)
        .sum(1, np.uint16)
        .reshape(HEIGHT, WIDTH, _SMALL_TO_TINY_RATIO, 3)
    )
    sums = np.einsum("hwxc->hwc", rows)  # much quicker than `sum` over so short an axis
    return DownscaledFrame(
        time_s, small, ((sums + _SMALL_TO_TINY_RATIO**2 // 2) // _SMALL_TO_TINY_RATIO**2).astype(np.uint8)
    )
