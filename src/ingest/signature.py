"""Record a shot's signature: a short series of tiny grey pictures, by which search recognises copies of the shot."""

import io

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ingest.motion.estimation import MotionFrame
from ingest.reading.picture import Orientation
from ingest.results import Box, Signature

SAMPLE_SIZE = 16  # pixels on each side
FIRST_STEP_S = 1 / 8
MIN_SAMPLES, MAX_SAMPLES = 6, 256  # a longer shot's step is doubled until it fits


class SignatureRecorder:
    """Takes one shot's frames in order, and averages them over equal steps of time, whatever the frame rate."""

    def __init__(self) -> None:
        self._step_s = FIRST_STEP_S
        self._samples: list[NDArray[np.uint8]] = []  # whole frames, as the bars are only known at the shot's end
        self._mean = np.zeros(0, np.float32)  # of the unfinished step's frames, weighted by their seconds
        self._summed_s = 0.0
        self._previous: MotionFrame | None = None

    def add(self, frame: MotionFrame) -> None:
        if self._previous:
            self._hold(self._previous.grey, frame.time_s - self._previous.time_s)
        self._previous = frame

    def finish(self, picture_box: Box) -> Signature | None:
        """Return the signature of the part inside `picture_box`, as displayed, or None if the shot is too short."""
        if not self._previous or len(self._samples) < MIN_SAMPLES:
            return None
        samples = [_shrink(sample, self._previous.orientation, picture_box) for sample in self._samples]
        Image.fromarray(np.concatenate(samples)).save(png := io.BytesIO(), "PNG")
        return Signature(png.getvalue(), self._step_s)

    def _hold(self, grey: NDArray[np.uint8], duration_s: float) -> None:
        """Add a frame that is shown for `duration_s` to each step that it lasts into."""
        while duration_s > 0:
            part_s = min(duration_s, self._step_s - self._summed_s)
            if self._summed_s:
                cv2.accumulateWeighted(grey, self._mean, part_s / (self._summed_s + part_s))
            else:
                self._mean = grey.astype(np.float32, order="C")
            self._summed_s, duration_s = self._summed_s + part_s, duration_s - part_s
            if self._summed_s > self._step_s - 1e-6:
                self._append(np.asarray(cv2.convertScaleAbs(self._mean), np.uint8))
                self._summed_s = 0.0

    def _append(self, sample: NDArray[np.uint8]) -> None:
        self._samples.append(sample)
        if len(self._samples) == MAX_SAMPLES:
            pairs = zip(self._samples[::2], self._samples[1::2], strict=True)
            self._samples = [np.rint(one / 2 + two / 2).astype(np.uint8) for one, two in pairs]
            self._step_s *= 2


def _shrink(grey: NDArray[np.uint8], orientation: Orientation, picture_box: Box) -> NDArray[np.uint8]:
    image = orientation.apply(Image.fromarray(grey))
    x, y, width, height = picture_box
    inside = x * image.width, y * image.height, min(x + width, 1) * image.width, min(y + height, 1) * image.height
    return np.asarray(image.resize((SAMPLE_SIZE, SAMPLE_SIZE), Image.Resampling.BILINEAR, inside))
