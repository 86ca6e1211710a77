"""Estimate the camera's movement between two small frames, from the optical flow of corners."""

import cmath
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ingest.downscaled import DownscaledFrame
from ingest.keyframes.blank import MAX_BLACK_LEVEL
from ingest.reading.picture import Orientation
from ingest.reading.reader import Frame

cv2.setNumThreads(1)  # on frames this small, a pool of threads only costs time

Grey = NDArray[np.uint8]
Bars = tuple[int, int]  # the rows and the columns to leave out on each side
Points = NDArray[np.complex128]  # x + iy

GRID = 7  # one corner is tracked in each of 7×7 cells, so that regions vote by area and not by contrast
MIN_CORNERS = 6
MIN_CORNER_STRENGTH = 1e-4  # OpenCV's smaller eigenvalue; a cell with less is featureless
MAX_PATCH_ERROR = 0.7  # a tracked patch's mean difference, as a share of its contrast
TOLERANCE = 0.003  # of the frame: how far a corner may be from where the camera's movement puts it
PARALLAX_TOLERANCE = 0.15  # the share of a corner's own movement that is added to that
MIN_AREA = 0.3  # of the picture; corners that agree within a smaller area belong to a subject or a logo
_WINDOW = 8  # pixels
_PYRAMID_LEVELS = 3  # above the frame's own size
_LOG_LEVELS = np.interp(np.log(np.arange(256) + 24), np.log([24, 279]), [0, 255]).astype(np.uint8)
_PAIRS = np.random.default_rng(0).random((2, 32))  # which corners propose a movement; fixed, so that results repeat


class _Detail:
    """One area of a frame, prepared for tracking. Its corners are only needed where a step begins."""

    def __init__(self, grey: Grey) -> None:
        # Log brightness less its local mean, around 128. Flicker and changes of exposure barely alter it.
        levels = cv2.LUT(grey, _LOG_LEVELS)
        self.pixels = np.asarray(cv2.addWeighted(levels, 1.5, cv2.blur(levels, (31, 31)), -1.5, 128), np.uint8)

    @cached_property
    def corners(self) -> NDArray[np.float32]:
        return _find_corners(self.pixels)

    @cached_property
    def contrast(self) -> NDArray[np.uint8]:
        """The mean contrast of the patch around each corner."""
        window, (x, y) = (_WINDOW, _WINDOW), self.corners.T.astype(int)
        return np.asarray(cv2.blur(cv2.absdiff(self.pixels, cv2.blur(self.pixels, window)), window)[y, x], np.uint8)


@dataclass(frozen=True, slots=True)
class MotionFrame:
    """The green of a frame's 192×128 copy, as stored, and what is needed to measure in it as displayed."""

    number: int
    time_s: float
    grey: Grey
    aspect: float  # width over height, before rotation
    orientation: Orientation
    _details: dict[Bars, _Detail] = field(default_factory=dict)  # kept, as a frame is often compared several times

    @classmethod
    def of(cls, frame: Frame, downscaled: DownscaledFrame) -> Self:
        (width, height), orientation = frame.picture.size, frame.picture.orientation
        aspect = height / width if orientation.sideways else width / height
        return cls(frame.index, frame.time_s, np.asarray(cv2.extractChannel(downscaled.small, 1)), aspect, orientation)

    def detail(self, bars: Bars) -> _Detail:
        if bars not in self._details:
            rows, columns = bars
            self._details[bars] = _Detail(self.grey[rows:-rows, columns:-columns])
        return self._details[bars]


class Movement(NamedTuple):
    """How the picture moved, as displayed. Lengths are shares of the frame's mean side, √(width × height)."""

    x: float
    y: float
    zoom: float  # the logarithm of the change in scale
    support: float  # the weighted share of corners that moved this way


def estimate_movement(before: MotionFrame, after: MotionFrame, expected: complex = 0) -> Movement | None:
    """Return the shift and zoom that most of the picture agrees on, or None if it is featureless.

    The search starts from the `expected` shift, x + iy in the units of `Movement`, and reaches about 0.1 from it.
    """
    bars = _find_bars(before.grey, after.grey)
    first = before.detail(bars)
    corners = first.corners
    if len(corners) < MIN_CORNERS:
        return None
    size, to_displayed = np.array(first.pixels.shape[::-1]), _display_axes(before)
    moved, is_found = _track(first, after.detail(bars), (expected / to_displayed).real)
    if is_found.sum() < MIN_CORNERS:
        return Movement(0, 0, 0, support=0)
    start, end = ((points[is_found] - size / 2) @ to_displayed for points in (corners, moved))
    places = corners / size
    weights = _vote_weights(places, before.orientation)
    weights, places = weights[is_found] / weights.sum(), places[is_found]

    agrees = _largest_consensus(start, end, weights)
    is_still = np.abs(end - start) < 2 * TOLERANCE
    left_behind = is_still & ~agrees & (weights == weights.max())  # neither a subject nor a caption
    has_still_background = left_behind.sum() >= MIN_CORNERS and _spread(places[left_behind]) >= MIN_AREA
    if has_still_background or _spread(places[agrees]) < MIN_AREA:
        return Movement(0, 0, 0, support=float(weights[is_still].sum()))
    scale, shift = _fit_similarity(start[agrees], end[agrees])
    return Movement(shift.real, shift.imag, math.log(abs(scale)), float(weights[agrees].sum()))


def _find_bars(one: Grey, two: Grey) -> Bars:
    """Return the size, plus one, of equal bars at opposite sides that are mostly black in both frames."""
    lit = np.ascontiguousarray(cv2.max(one, two)[::2, ::2])
    is_lit = (lit > min(MAX_BLACK_LEVEL, int(lit.min()) + 6)).view(np.uint8)

    def bar(axis: int) -> int:
        counts = cv2.reduce(is_lit, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
        is_picture = counts > counts.max() / 4
        return min(2 * int((is_picture | is_picture[::-1]).argmax()), int(0.7 * len(counts))) + 1

    return bar(1), bar(0)


def _find_corners(detail: Grey) -> NDArray[np.float32]:
    """Return the x and y of the strongest corner in each cell of the grid that has one."""
    strength = cv2.cornerMinEigenVal(cv2.pyrDown(detail), 3)[2:-2, 2:-2]
    height, width = len(strength) // GRID, strength.shape[1] // GRID
    top, left = len(strength) % GRID // 2, strength.shape[1] % GRID // 2
    grid = strength[top : top + GRID * height, left : left + GRID * width]
    cells = grid.reshape(GRID, height, GRID, width).swapaxes(1, 2).reshape(GRID * GRID, -1)
    (row, column), (y, x) = np.divmod(np.arange(GRID * GRID), GRID), np.divmod(cells.argmax(1), width)
    corners = 2 * np.stack([2 + left + column * width + x, 2 + top + row * height + y], 1, dtype=np.float32)
    return np.asarray(corners[cells.max(1) > MIN_CORNER_STRENGTH])


def _track(
    first: _Detail, second: _Detail, shift: NDArray[np.float64]
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Follow corners by pyramidal Lucas–Kanade. Return where they went, and whether each still looks the same."""
    window, criteria = (_WINDOW, _WINDOW), (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.05)
    guesses, flags = first.corners + shift.astype(np.float32), cv2.OPTFLOW_USE_INITIAL_FLOW
    moved, status, errors = cv2.calcOpticalFlowPyrLK(
        first.pixels, second.pixels, first.corners, guesses, None, None, window, _PYRAMID_LEVELS, criteria, flags
    )
    errors = np.where(status, errors, np.inf).ravel()  # OpenCV leaves a lost corner's error unset
    return np.asarray(moved, np.float32), errors < MAX_PATCH_ERROR * first.contrast + 0.5


def _display_axes(frame: MotionFrame) -> Points:
    """Return a stored pixel's step to the right and its step down, as displayed and in units of `Movement`."""
    height, width = frame.grey.shape
    stretch, mirror = math.sqrt(frame.aspect), -1 if frame.orientation.mirrored else 1
    turn = cmath.rect(1, math.radians(frame.orientation.clockwise_deg))
    return np.array([turn * mirror * stretch / width, turn * 1j / stretch / height])


def _vote_weights(places: NDArray[np.float64], orientation: Orientation) -> NDArray[np.float64]:
    """Weigh corners at x and y in 0–1: less in the middle, where subjects are, and at the foot, where captions are."""
    shown = (places - 0.5) @ [-1 if orientation.mirrored else 1, 1j] * 1j ** (orientation.clockwise_deg / 90)
    return np.where((np.abs(shown.real) < 0.25) & (shown.imag > -0.3) | (shown.imag > 0.2), 0.4, 1.0)


def _spread(places: NDArray[np.float64]) -> float:
    """Return the share of the picture inside the box around these places."""
    return float(np.ptp(places, axis=0).prod()) if len(places) else 0.0


def _largest_consensus(start: Points, end: Points, weights: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return which corners agree with the best of the movements that pairs of them propose (RANSAC)."""
    one = (_PAIRS[0] * len(start)).astype(int)
    two = (one + 1 + (_PAIRS[1] * (len(start) - 1)).astype(int)) % len(start)
    scales = (end[one] - end[two]) / (start[one] - start[two])
    predicted = end[one, None] + scales[:, None] * (start - start[one, None])
    errors = np.abs(predicted - end) / (TOLERANCE + PARALLAX_TOLERANCE * np.abs(end - start))
    return np.asarray(errors[np.argmin(np.minimum(errors, 1) @ weights)] < 1)


def _fit_similarity(start: Points, end: Points) -> tuple[complex, complex]:
    """Fit end = scale × start + shift by least squares. The scale's angle is the camera's roll."""
    centred = start - start.mean()
    scale = complex(np.vdot(centred, end) / np.vdot(centred, centred))
    return scale, complex(end.mean() - scale * start.mean())
