"""Aligns the signatures of two shots in time, and measures whether the same things move in both."""

import io
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from archive.search.embeddings import Floats

SAMPLE_SIZE = 16  # pixels on each side
ROWS, COLUMNS = slice(3, 12), slice(1, 15)  # are compared; logos, banners and subtitles lie outside them
MIN_CONTRAST = 2  # standard deviation in grey levels; a flatter sample is not amplified further
SPEEDS = (1, 25 / 24, 24 / 25)  # film is sped up for PAL television
MIN_OVERLAP = 0.6  # of the shorter shot
MIN_STEPS = 6  # of the coarser signature must fit in the shorter shot; over fewer, any two movements correlate
MAX_WINDOWS = 48  # of the shorter shot are compared, which bounds the time taken
SHIFTS_PER_STEP = 3

MIN_SAME_CORRELATION = 0.92  # two people who walk the same path through one room can reach 0.9
MAX_SAME_PICTURE_DIFFERENCE = 0.25  # another title over the same footage differs by more
MIN_CLEAR_MOTION = 0.06  # compression alone causes up to 0.04
MAX_DIFFERENT_CORRELATION = 0.4


class Samples(NamedTuple):
    """A decoded signature."""

    grey: NDArray[np.uint8]  # time, pixel
    step_s: float

    @property
    def length_s(self) -> float:
        return len(self.grey) * self.step_s


class Alignment(NamedTuple):
    """Two shots compared where they fit best. Differences are in standard deviations of a picture's grey levels."""

    picture_difference: float  # the largest between their mean pictures, apart from a change of tone curve
    motion: float  # root mean square departure from the mean picture, in the shot that has less
    motion_correlation: float  # between the two shots' departures

    @property
    def is_same_motion(self) -> bool:
        return (
            self.motion_correlation >= MIN_SAME_CORRELATION and self.picture_difference <= MAX_SAME_PICTURE_DIFFERENCE
        )

    @property
    def is_different_motion(self) -> bool:
        """Whether both shots clearly move, and in different ways. For a still picture, this and the above are false."""
        return self.motion >= MIN_CLEAR_MOTION and self.motion_correlation <= MAX_DIFFERENT_CORRELATION


def decode_signature(png: bytes, step_s: float) -> Samples | None:
    """Return a signature's samples, or None if its file is damaged."""
    try:
        with Image.open(io.BytesIO(png)) as image:
            middles = np.asarray(image.convert("L")).reshape(-1, SAMPLE_SIZE, SAMPLE_SIZE)[:, ROWS, COLUMNS]
            return Samples(middles.reshape(len(middles), -1), step_s)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None


def align(one: Samples, other: Samples) -> Alignment | None:
    """Slide the shorter shot along the longer. Return None if it is too short for the longer's step."""
    short, long = sorted((one, other), key=lambda samples: samples.length_s)
    step_s = max(short.step_s, long.step_s)
    if short.length_s < MIN_STEPS * step_s:
        return None
    stride = -(-int(short.length_s / step_s) // MAX_WINDOWS)
    pattern = _windows(short, 2 * step_s, stride * step_s)
    fits = []
    for speed in SPEEDS:
        series = _windows(long, 2 * step_s * speed, step_s * speed / SHIFTS_PER_STEP)
        fits.append(_best_fit(pattern, series, stride * SHIFTS_PER_STEP))
    _, first, second = min(fits, key=lambda fit: fit[0])
    return _compare(first, second)


def _compare(first: Floats, second: Floats) -> Alignment:
    """Compare two series of pictures that are in step."""
    means = first.mean(0), second.mean(0)
    levels, difference = np.vander(means[0] + means[1], 3), means[0] - means[1]
    difference -= levels @ np.linalg.lstsq(levels, difference, rcond=None)[0]
    one, other = first - means[0], second - means[1]
    correlation = np.mean(one * other) / (one.std() * other.std() + 1e-9)
    return Alignment(float(np.abs(difference).max()), float(min(one.std(), other.std())), float(correlation))


def _windows(samples: Samples, width_s: float, hop_s: float) -> Floats:
    """Return the mean picture of `width_s` seconds every `hop_s`, each with a mean of 0 and a deviation of 1."""
    grey = samples.grey.astype(np.float32)
    totals = np.cumsum(grey, axis=0) - grey  # of the samples before each

    def total_until(times_s: NDArray[np.floating]) -> Floats:
        steps = (times_s / samples.step_s).astype(np.float32)
        whole = np.minimum(steps.astype(int), len(grey) - 1)
        return np.asarray(totals[whole] + (steps - whole).astype(np.float32)[:, None] * grey[whole])

    starts_s = np.arange(0, samples.length_s - width_s + 1e-6, hop_s)
    means = (total_until(starts_s + width_s) - total_until(starts_s)) * (samples.step_s / width_s)
    means -= means.mean(1, keepdims=True)
    return np.asarray(means / np.maximum(means.std(1, keepdims=True), MIN_CONTRAST), np.float32)


def _best_fit(pattern: Floats, series: Floats, stride: int) -> tuple[float, Floats, Floats]:
    """Lay `pattern` on every `stride`th row of `series`. Return the least mean squared distance, and its rows."""
    distances = np.square(pattern).sum(1)[:, None] + np.square(series).sum(1) - 2 * pattern @ series.T
    shifts = np.arange(len(series)) + stride * np.arange(len(pattern))[::-1, None]  # equal along each way to lay it
    counts = np.bincount(shifts.ravel())
    means = np.bincount(shifts.ravel(), distances.ravel()) / np.maximum(counts, 1)
    needed = min(max(MIN_OVERLAP * len(pattern), MIN_STEPS - 1), counts.max())
    best = np.argmin(np.where(counts >= needed, means, np.inf))
    rows, columns = np.nonzero(shifts == best)
    return float(means[best]), pattern[rows], series[columns]
