"""Detectors by name, and the small copies of each frame that they read."""

import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from ingest.reading.reader import Frame
from ingest.shots.boundary import Detector, Glimpse
from ingest.shots.learned import NetworkDetector
from ingest.shots.measures import HEIGHT, WIDTH

_ENLARGEMENT = 4


def make_detector(name: str, frame_rate: float) -> Detector:
    if name == "network":
        return NetworkDetector(frame_rate)
    from ingest.shots.classic import ClassicDetector  # brings OpenCV, which is slow to import

    return ClassicDetector(name, frame_rate)


def shrink(frame: Frame, scaler: VideoReformatter) -> Glimpse:
    small = frame.picture.squeezed((WIDTH * _ENLARGEMENT, HEIGHT * _ENLARGEMENT), scaler)
    return Glimpse(frame.time_s, small, np.asarray(Image.fromarray(small).reduce(_ENLARGEMENT)))
