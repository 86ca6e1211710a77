"""Detectors by name, and the small copies of each frame that they read."""

import numpy as np
from av.video.reformatter import VideoReformatter

from ingest.reading.picture import Picture
from ingest.shots.boundary import Detector, Glimpse
from ingest.shots.learned import NetworkDetector
from ingest.shots.measures import HEIGHT, WIDTH

_ENLARGEMENT = 4


def make_detector(name: str, frame_rate: float) -> Detector:
    if name == "network":
        return NetworkDetector(frame_rate)
    from ingest.shots.classic import ClassicDetector  # brings OpenCV, which is slow to import

    return ClassicDetector(name, frame_rate)


def shrink(picture: Picture, time_s: float, scaler: VideoReformatter) -> Glimpse:
    small = picture.squeezed((WIDTH * _ENLARGEMENT, HEIGHT * _ENLARGEMENT), scaler)
    rows = small.reshape(HEIGHT, _ENLARGEMENT, -1).sum(1, np.uint16).reshape(HEIGHT, WIDTH, _ENLARGEMENT, 3)
    sums = np.einsum("hwxc->hwc", rows)  # much quicker than `sum` over so short an axis
    return Glimpse(time_s, small, ((sums + _ENLARGEMENT**2 // 2) // _ENLARGEMENT**2).astype(np.uint8))
