"""Find tape snow, the noise of a blank tape or a lost signal, and make each stretch of it a shot."""

from bisect import bisect_right
from collections import deque

import cv2
import numpy as np
from numpy.typing import NDArray

from ingest.downscaled import DownscaledFrame
from ingest.shots.boundary import Boundary, Detector

WINDOW_FRAMES = 16  # how far back a stretch of snow can be dated
MIN_UNRELATED_FRAMES = 4  # in that window; a fine texture gives only one, where its shot begins
MARGIN_FRAMES = 2  # another boundary this close to snow is the same event
MIN_NOISE = 6.0  # standard deviation in grey levels, at 192×128; film grain is weaker once scaled down
MIN_EVEN_NOISE = 2.5  # enough where the whole frame is one even mid-grey
MIN_NOISY_SHARE = 0.8  # of the cells, which leaves room for a recorder's on-screen display and tracking bars
MAX_ROW_CORRELATION = 0.35  # between pixels two rows apart
MAX_STRUCTURE = 0.3  # how much the cells of a row differ in brightness, as a share of the noise
MAX_FRAME_CORRELATION = 0.5  # between successive frames, at the shift that matches them best
_CELL = 16  # pixels
_CENTRE = np.s_[16:112, 32:160, 1]  # green, inside any black bars


class SnowDetector:
    """Wraps a shot detector: drops its boundaries inside snow, and adds a cut at each end.

    Snow is noise in space and in time. Gravel or foliage can pass for it in one frame, but shows again in the next.
    """

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._count = 0
        self._edges: list[int] = []  # the frames at which snow starts and ends, in turn
        self._pending: list[Boundary] = []
        self._previous: NDArray[np.uint8] | None = None  # the last frame, if it looked like noise
        self._unrelated: deque[bool] = deque(maxlen=WINDOW_FRAMES)  # for the latest frames that all look like noise

    @property
    def settled(self) -> int:
        return min([self._horizon, *(boundary.first for boundary in self._pending)])

    def is_snow(self, frame_index: int) -> bool:
        """Whether a settled frame shows snow."""
        return bisect_right(self._edges, frame_index) % 2 == 1

    def push(self, downscaled: DownscaledFrame) -> list[Boundary]:
        self._track_snow(downscaled)
        self._count += 1
        self._pending += self._detector.push(downscaled)
        return self._release(self._horizon)

    def finish(self) -> list[Boundary]:
        self._pending += self._detector.finish()
        return self._release(self._count + 1)

    @property
    def _horizon(self) -> int:
        """The frame before which neither detector can find anything more."""
        return min(self._detector.settled, self._count - WINDOW_FRAMES - MARGIN_FRAMES)

    def _track_snow(self, downscaled: DownscaledFrame) -> None:
        in_snow, grey = len(self._edges) % 2 == 1, downscaled.small[_CENTRE]
        if _is_smooth(grey) or not _looks_like_noise(grey.astype(np.float32), leniency=1.5 if in_snow else 1.0):
            self._previous = None
            self._unrelated.clear()
            if in_snow:
                self._add_edge(self._count)
        elif not in_snow:
            previous, self._previous = self._previous, grey
            self._unrelated.append(previous is None or _best_correlation(previous, grey) < MAX_FRAME_CORRELATION)
            if sum(self._unrelated) >= MIN_UNRELATED_FRAMES:
                self._start_snow(self._count + 1 - len(self._unrelated) + self._unrelated.index(True))

    def _start_snow(self, frame_index: int) -> None:
        """Begin a stretch of snow, or continue the last if only a few frames lie between them."""
        if self._edges and frame_index - self._edges[-1] <= MARGIN_FRAMES:
            self._edges.pop()  # its pending cut lies inside snow, and so will be dropped
        else:
            self._add_edge(frame_index)

    def _add_edge(self, frame_index: int) -> None:
        self._edges.append(frame_index)
        if frame_index:
            self._pending.append(Boundary(frame_index, frame_index))

    def _release(self, horizon: int) -> list[Boundary]:
        """Return, in order, the pending boundaries that end before `horizon` and that snow doesn't replace."""
        self._pending = sorted(set(self._pending), key=lambda boundary: (boundary.first, boundary.end))
        released = []
        while self._pending and self._pending[0].end < horizon:
            boundary = self._pending.pop(0)
            near = range(boundary.first - MARGIN_FRAMES - 1, boundary.end + MARGIN_FRAMES + 1)
            is_edge = not boundary.gradual and self.is_snow(boundary.first) != self.is_snow(boundary.first - 1)
            if is_edge or not any(map(self.is_snow, near)):
                released.append(boundary)
        return released


def _is_smooth(grey: NDArray[np.uint8]) -> bool:
    """Whether near pixels are far more alike than distant ones, which rules out most pictures cheaply."""
    rows = np.ascontiguousarray(grey[::8])
    near = cv2.norm(grey[2::8], rows, cv2.NORM_L1) / rows.size
    return 2 * near < cv2.norm(rows[:, 32:], rows[:, :-32], cv2.NORM_L1) / rows[:, 32:].size


def _looks_like_noise(grey: NDArray[np.float32], leniency: float) -> bool:
    """Whether a frame is strong, fine noise with no picture behind it. `leniency` widens each limit by that factor."""
    cells = grey.reshape(len(grey) // _CELL, _CELL, -1, _CELL).swapaxes(1, 2)  # rows, columns, y, x
    brightness = cells.mean((2, 3))
    structure = np.quantile(np.abs(brightness - np.median(brightness, 1, keepdims=True)), MIN_NOISY_SHARE)
    detail = cells - brightness[..., None, None]
    variance = (detail * detail).mean((2, 3))
    if structure > leniency * MAX_STRUCTURE * np.median(variance) ** 0.5:
        return False
    covariance = (detail[:, :, 2:] * detail[:, :, :-2]).mean((2, 3))
    is_even_grey = 64 < brightness.mean() < 192 and variance.max() < 2.5 * np.median(variance)
    min_noise = MIN_EVEN_NOISE if is_even_grey else MIN_NOISE
    noisy = (variance > (min_noise / leniency) ** 2) & (covariance < leniency * MAX_ROW_CORRELATION * variance)
    return bool(noisy.mean() >= MIN_NOISY_SHARE / leniency)


def _best_correlation(one: NDArray[np.uint8], two: NDArray[np.uint8]) -> float:
    """Return the highest correlation of two frames' detail over all shifts, so that a pan counts as a match."""
    first, second = (grey - grey.mean(1, keepdims=True) for grey in (one, two))  # hum bars are alike in every frame
    products = np.fft.irfft2(np.fft.rfft2(first) * np.fft.rfft2(second).conj())
    return float(products.max() / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))
