"""Make a shot detector by name, and the small copies of each frame that it reads."""

import cv2
import numpy as np

from ingest.downscaled import DownscaledFrame
from ingest.reading.colour import Scalers
from ingest.reading.picture import Picture
from ingest.shots.boundary import Detector
from ingest.shots.features import HEIGHT, WIDTH
from ingest.shots.network_detector import NetworkDetector

_SMALL_TO_TINY_RATIO = 4


def make_detector(name: str, frame_rate: float) -> Detector:
    """Return the detector with this name, one of `ingest.options.DETECTORS`."""
    if name == "network":
        return NetworkDetector(frame_rate)
    from ingest.shots.pyscenedetect import PySceneDetector  # slow to import

    return PySceneDetector(name, frame_rate)


def downscale(picture: Picture, time_s: float, scalers: Scalers) -> DownscaledFrame:
    """Scale a picture to 192×128, and average that down to 48×32."""
    small = picture.thumbnail((WIDTH * _SMALL_TO_TINY_RATIO, HEIGHT * _SMALL_TO_TINY_RATIO), scalers)
    tiny = cv2.resize(small, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    return DownscaledFrame(time_s, small, np.asarray(tiny, np.uint8))
