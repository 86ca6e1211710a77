"""The shot network, defined once for two array libraries: torch trains it and numpy runs it.

`describe` looks at each tiny frame alone, `compare` measures how each cell of the frame differs from earlier and
later frames, and `classify` reads those measures along time. Only likeness between frames reaches the last two,
never what is pictured, so what is learnt on composed edits carries over to real ones.

Shapes: B sequences, T frames, 24 cells. Nothing is padded in time, so each step returns fewer frames than it takes.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

Array = Any  # a numpy array or a torch tensor

WIDTH, HEIGHT = 48, 32
CELL = 8
CELLS = (WIDTH // CELL) * (HEIGHT // CELL)
LAGS = (1, 2, 4, 8, 16)
DILATIONS = (1, 2, 4, 8, 16, 1)
COMPARE_REACH = max(LAGS)
CLASSIFY_REACH = sum(DILATIONS)
REACH = COMPARE_REACH + CLASSIFY_REACH  # frames on either side that bear on one frame's scores
CUT, GRADUAL, MATTE = range(3)  # the scores: first frame after a cut; inside a transition; a fade's flat colour
GIST_HEADS = 4

LAYERS = {  # inputs and outputs; a convolution's inputs are a 4×4 patch
    "conv1": (16 * 3, 16),
    "conv2": (16 * 16, 32),
    "conv3": (16 * 32, 48),
    "look": (48, 32),
    "gist": (16 + 32 + 48, GIST_HEADS * 24),
    "cell1": (3 + len(LAGS) * (3 * 5 + 3), 64),
    "cell2": (64, 48),
    "frame": (2 * 48 + len(LAGS) * 3 * GIST_HEADS, 128),
    **{f"time{n}": (3 * 128, 128) for n in range(len(DILATIONS))},
    **{f"mix{n}": (128, 128) for n in range(len(DILATIONS))},
    "scores": (128, 3),
}


class Description(NamedTuple):
    colour: Array  # B T 24 3: each cell's mean
    detail: Array  # B T 24 192: its pixels less that mean
    energy: Array  # B T 24: their mean square
    look: Array  # B T 24 32: a learnt unit vector for each cell
    gist: Array  # B T 4 24: learnt unit vectors for the whole frame


class _Pair(NamedTuple):
    distance: Array  # B T 24: mean square difference of the cells' detail
    cells: Array  # B T 24 5
    gist: Array  # B T 4


def convolve_numpy(images: Array, weight: Array) -> Array:
    """A 4×4 convolution with stride 2 and one pixel of zero padding, on N H W C."""
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1), (0, 0)))
    patches = np.lib.stride_tricks.sliding_window_view(padded, (4, 4), axis=(1, 2))[:, ::2, ::2]
    rows = patches.transpose(0, 1, 2, 4, 5, 3).reshape(-1, len(weight))
    return (rows @ weight).reshape(*patches.shape[:3], -1)


@dataclass(frozen=True)
class Network:
    weights: Mapping[str, Array]
    xp: ModuleType = np
    convolve: Callable[[Array, Array], Array] = convolve_numpy

    def __call__(self, frames: Array) -> Array:
        """B T H W 3 in 0–1 → logits B (T − 2·REACH) 3."""
        return self.classify(self.compare(self.describe(frames)))

    def describe(self, frames: Array) -> Description:
        batch = frames.shape[:2]
        planes = self.xp.moveaxis(frames.reshape(*batch, HEIGHT // CELL, CELL, WIDTH // CELL, CELL, 3), (3, 5), (5, 6))
        cells = planes.reshape(*batch, CELLS, 3, CELL * CELL)
        colour = cells.mean(-1)
        detail = (cells - colour[..., None]).reshape(*batch, CELLS, -1)
        look, gist = self._encode(frames.reshape(-1, HEIGHT * WIDTH * 3))
        return Description(
            colour,
            detail,
            self._dot(detail, detail) / detail.shape[-1],
            self._unit(look.reshape(*batch, CELLS, -1)),
            self._unit(gist.reshape(*batch, GIST_HEADS, -1)),
        )

    def compare(self, seen: Description) -> Array:
        """→ B (T − 2·COMPARE_REACH) 128."""
        count = seen.energy.shape[1] - 2 * COMPARE_REACH

        def at(values: Array, offset: int) -> Array:
            return values[:, COMPARE_REACH + offset : COMPARE_REACH + offset + count]

        pairs = {lag: self._pair(seen, lag) for lag in (*LAGS, 2 * max(LAGS))}
        brightness, contrast = seen.colour.mean(-1), self._log(seen.energy)
        measures = [at(brightness, 0) * 4 - 2, at(self._log(brightness**2), 0), at(contrast, 0)]
        cells, gists = [], []
        for lag in LAGS:
            sides = ((pairs[lag], -lag), (pairs[lag], 0), (pairs[2 * lag], -lag))  # before, after and across
            cells += [at(pair.cells, offset) for pair, offset in sides]
            gists += [at(pair.gist, offset) for pair, offset in sides]
            before, after, across = (at(pair.distance, offset) for pair, offset in sides)
            # The cosine between successive changes: 1 in a dissolve, near 0 under motion, −1 for a flash.
            measures.append((across - before - after) / (2 * (before * after + 1e-11) ** 0.5))
            measures += [(at(contrast, side) - at(contrast, 0)) * 4 for side in (-lag, lag)]
        hidden = self.xp.concatenate([self.xp.stack(measures, -1), *cells], -1)
        hidden = self._dense("cell2", self._dense("cell1", hidden).clip(0)).clip(0)
        return self._dense("frame", self.xp.concatenate([hidden.mean(2), self.xp.amax(hidden, 2), *gists], -1))

    def classify(self, hidden: Array) -> Array:
        """→ logits B (T − 2·CLASSIFY_REACH) 3."""
        for n, step in enumerate(DILATIONS):
            level = self._level(hidden)
            taps = self.xp.concatenate([level[:, : -2 * step], level[:, step:-step], level[:, 2 * step :]], -1)
            hidden = hidden[:, step:-step] + self._dense(f"mix{n}", self._dense(f"time{n}", taps).clip(0))
        return self._dense("scores", self._level(hidden))

    def _encode(self, pixels: Array) -> tuple[Array, Array]:
        centred = pixels - pixels.mean(-1)[:, None]
        spread = (self._dot(centred, centred) / pixels.shape[-1] + 1e-4) ** 0.5  # so dark scenes look like any other
        hidden = (centred / spread[:, None]).reshape(-1, HEIGHT, WIDTH, 3)
        pooled = []
        for name in ("conv1", "conv2", "conv3"):
            hidden = (self.convolve(hidden, self.weights[f"{name}.weight"]) + self.weights[f"{name}.bias"]).clip(0)
            pooled.append(hidden.mean(1).mean(1))
        return self._dense("look", hidden), self._dense("gist", self.xp.concatenate(pooled, -1))

    def _pair(self, seen: Description, lag: int) -> _Pair:
        """Frame t against frame t + lag."""
        one = Description(*(part[:, :-lag] for part in seen))
        two = Description(*(part[:, lag:] for part in seen))
        shared = self._dot(one.detail, two.detail) / one.detail.shape[-1]
        distance = (one.energy + two.energy - 2 * shared).clip(0)
        shift = one.colour - two.colour
        matches = one.look @ two.look.swapaxes(-1, -2)  # every cell against every cell, which forgives motion
        best = (self.xp.amax(matches, -1) + self.xp.amax(matches, -2)) / 2
        cells = [
            self._log(distance),
            self._log(self._dot(shift, shift)),
            self._unlikeness((shared + 1e-5) / ((one.energy + 1e-5) * (two.energy + 1e-5)) ** 0.5),
            self._unlikeness(self._dot(one.look, two.look)),
            self._unlikeness(best),
        ]
        return _Pair(distance, self.xp.stack(cells, -1), self._unlikeness(self._dot(one.gist, two.gist)))

    def _dense(self, name: str, values: Array) -> Array:
        rows = values.reshape(-1, values.shape[-1]) @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]
        return rows.reshape(*values.shape[:-1], -1)

    def _dot(self, one: Array, two: Array) -> Array:
        return self.xp.linalg.vecdot(one, two)

    def _unit(self, vectors: Array) -> Array:
        return vectors / (self._dot(vectors, vectors)[..., None] + 1e-6) ** 0.5

    def _level(self, hidden: Array) -> Array:
        return self._unit(hidden) * hidden.shape[-1] ** 0.5

    def _log(self, power: Array) -> Array:
        return self.xp.log(power + 4e-6) / 3 + 2.5

    def _unlikeness(self, cosine: Array) -> Array:
        return self.xp.log((1 - cosine).clip(0) + 0.01) / 1.5 + 1.5
