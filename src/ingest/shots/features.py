"""Compute the shot network's input: how each tiny frame differs from earlier ones, in numpy or torch.

Nothing here is learnt. The network sees only these differences, never what is pictured, so what it learns on
synthetic edits carries over to real ones. Shapes: T frames, each a grid of 24 cells.
"""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

Array = Any  # a numpy array or a torch tensor

WIDTH, HEIGHT = 48, 32
CELL = 8
ROWS, COLUMNS = HEIGHT // CELL, WIDTH // CELL
LAGS = (1, 2, 4, 8, 16, 32)
PAIR_FEATURES, HISTOGRAMS = 6, 4
_BINS = 12
_PATCH = 6  # pixels of the half-size frame: a cell and a rim around it


class FrameFeatures(NamedTuple):
    """The network's input for T frames."""

    own: Array  # T 24 3: a cell's brightness, its logarithm, and its contrast
    pairs: Array  # T 24 lags 6: the cell against the frame `lag` earlier
    whole: Array  # T lags 4: the same for the whole frame's histograms


class _FrameDescriptors(NamedTuple):
    """What is kept of each frame in order to compare later frames with it."""

    colour: Array  # T 24 3: each cell's mean
    detail: Array  # T 24 192: its pixels less that mean
    energy: Array  # T 24: their mean square
    patches: Array  # T 273 36: the patch at every position, as a unit vector
    cell_histograms: Array  # T 24 48, as square roots, so that a dot product is the Bhattacharyya coefficient
    histograms: Array  # T 4 12


class FeatureExtractor:
    """Computes features a batch of frames at a time. The first frame stands in for those before it."""

    def __init__(self, xp: ModuleType = np) -> None:
        self._xp = xp
        self._history: _FrameDescriptors | None = None
        self._patch_pixels, self._cell_patches, self._far = (xp.asarray(table) for table in _patch_tables())

    def __call__(self, frames: Array) -> FrameFeatures:
        """Return the features of the next frames, which are T H W 3 in 0–1."""
        xp, past = self._xp, max(LAGS)
        now = self._describe(frames)
        history = self._history or _FrameDescriptors(*(part[[0] * past] for part in now))
        seen = _FrameDescriptors(*(xp.concatenate(parts) for parts in zip(history, now, strict=True)))
        self._history = _FrameDescriptors(*(part[-past:] for part in seen))
        sought = self._gather(now.patches, self._cell_patches)
        pairs, whole = [], []
        for lag in LAGS:
            then = _FrameDescriptors(*(part[past - lag : -lag] for part in seen))
            pairs.append(self._pair(then, now, sought))
            whole.append(self._log_dissimilarity(self._dot(then.histograms, now.histograms), floor=3e-4))
        brightness = now.colour.mean(-1)
        own = xp.stack([brightness * 4 - 2, self._log(brightness**2), self._log(now.energy)], -1)
        return FrameFeatures(own, xp.stack(pairs, 2), xp.stack(whole, 1))

    def _describe(self, frames: Array) -> _FrameDescriptors:
        xp, count = self._xp, len(frames)
        planes = xp.moveaxis(frames, -1, 1)
        cells = self._cells(planes, CELL)
        colour = cells.mean(-1)
        detail = (cells - colour[..., None]).reshape(count, ROWS * COLUMNS, -1)
        half = (planes[..., ::2, :] + planes[..., 1::2, :]) / 4
        half = half[..., ::2] + half[..., 1::2]
        grey = (half[:, 0] + 2 * half[:, 1] + half[:, 2]) / 4
        patches = self._gather(grey.reshape(count, -1), self._patch_pixels)
        patches = patches - patches.mean(-1)[..., None] + 0.002  # the constant makes flat patches match each other
        counts = self._histograms(half, grey)
        return _FrameDescriptors(
            colour,
            detail,
            self._dot(detail, detail) / detail.shape[-1],
            patches / self._dot(patches, patches)[..., None] ** 0.5,
            (counts.reshape(count, ROWS * COLUMNS, -1) / HISTOGRAMS) ** 0.5,
            counts.mean(1) ** 0.5,
        )

    def _histograms(self, half: Array, grey: Array) -> Array:
        """Return T 24 4 12 histograms: brightness, and three channels that a change of light leaves alone."""
        xp = self._xp
        centred = grey - grey.mean((1, 2))[:, None, None]
        relative = centred / ((centred**2).mean((1, 2))[:, None, None] + 1e-4) ** 0.5
        red, blue = (half[:, 0] - half[:, 1]) / (grey + 0.08), (half[:, 2] - grey) / (grey + 0.08)
        channels = [grey**0.5, *(0.5 + 0.5 * xp.tanh(values) for values in (relative * 0.6, red * 2, blue * 2))]
        positions = self._cells(xp.stack(channels, 1), CELL // 2) * (_BINS - 1)
        # Each pixel is shared between the two nearest bins.
        lower, pixels = xp.floor(positions).clip(0, _BINS - 2), positions.shape[-1]
        bins = xp.asarray(lower, dtype=xp.int64).reshape(-1, pixels)
        size, upper_share = len(bins) * _BINS, (positions - lower).reshape(-1)
        bins = (bins + xp.arange(0, size, _BINS, device=bins.device)[:, None]).reshape(-1)
        counts = xp.bincount(bins, 1 - upper_share, size) + xp.bincount(bins + 1, upper_share, size)
        return xp.asarray(counts.clip(0) / pixels, dtype=grey.dtype).reshape(*positions.shape[:-1], _BINS)

    def _pair(self, then: _FrameDescriptors, now: _FrameDescriptors, sought: Array) -> Array:
        """Return T 24 6 differences between each cell and the same cell in an earlier frame."""
        xp = self._xp
        shared = self._dot(then.detail, now.detail) / now.detail.shape[-1]
        shift = then.colour - now.colour
        matches = sought @ then.patches.swapaxes(-1, -2)  # T 24 273: block matching, which forgives motion
        features = [
            self._log((then.energy + now.energy - 2 * shared).clip(0)),
            self._log(self._dot(shift, shift)),
            self._log_dissimilarity((shared + 1e-5) / ((then.energy + 1e-5) * (now.energy + 1e-5)) ** 0.5),
            self._log_dissimilarity(self._dot(then.cell_histograms, now.cell_histograms), floor=0.003),
            self._log_dissimilarity(xp.amax(matches, -1)),
            self._log_dissimilarity(xp.amax(matches - self._far, -1)),
        ]
        return xp.stack(features, -1)

    def _cells(self, planes: Array, side: int) -> Array:
        """T C H W → T 24 C side²."""
        grid = planes.reshape(*planes.shape[:2], ROWS, side, COLUMNS, side)
        return self._xp.moveaxis(grid, (2, 4), (1, 2)).reshape(len(planes), ROWS * COLUMNS, -1, side * side)

    def _gather(self, rows: Array, index: Array) -> Array:
        """Select columns. numpy's own indexing would put time innermost in memory, and slow all that follows."""
        return np.take(rows, index, axis=1) if self._xp is np else rows[:, index]

    def _dot(self, one: Array, two: Array) -> Array:
        return self._xp.linalg.vecdot(one, two)

    def _log(self, power: Array) -> Array:
        return self._xp.log(power + 4e-6) / 3 + 2.5

    def _log_dissimilarity(self, cosine: Array, floor: float = 0.01) -> Array:
        return self._xp.log((1 - cosine).clip(0) + floor) / 1.5 + 1.7


def distance(features: FrameFeatures, xp: ModuleType) -> Array:
    """Return the mean square difference of the cells' detail, T 24 lags, by undoing its logarithm."""
    return xp.exp((features.pairs[..., 0] - 2.5) * 3)


def _patch_tables() -> tuple[Array, Array, Array]:
    """Return each patch's pixels, the patch centred on each cell, and a penalty for distant matches."""
    height, width, side = HEIGHT // 2, WIDTH // 2, CELL // 2
    pixels = np.pad(np.arange(height * width).reshape(height, width), 1, mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(pixels, (_PATCH, _PATCH))
    y, x = np.indices(windows.shape[:2]).reshape(2, -1)
    homes = np.flatnonzero((y % side == 0) & (x % side == 0))
    far = np.hypot(y - y[homes, None], x - x[homes, None])
    return windows.reshape(len(y), -1).copy(), homes, (0.012 * far**2).astype(np.float32)
