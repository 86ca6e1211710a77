"""Detectors by name, and the small copies of each frame that they read."""

import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from ingest.reading.picture import Picture
from ingest.shots.boundary import Detector, Pixels
from ingest.shots.learned import NetworkDetector
from ingest.shots.network import HEIGHT, WIDTH

_ENLARGEMENT = 4


def make_detector(name: str, frame_rate: float) -> Detector:
    if name == "network":
        return NetworkDetector(frame_rate)
    from ingest.shots.classic import ClassicDetector  # brings OpenCV, which is slow to import

    return ClassicDetector(name, frame_rate)


def shrink(picture: Picture, scaler: VideoReformatter) -> tuple[Pixels, Pixels]:
    """A small copy, 192×128, that still shows blur and lettering, and a tiny one for the network."""
    small = picture.glimpse((WIDTH * _ENLARGEMENT, HEIGHT * _ENLARGEMENT), scaler)
    return small, np.asarray(Image.fromarray(small).reduce(_ENLARGEMENT))
