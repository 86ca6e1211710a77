"""The shot network, defined once for two array libraries: torch trains it and numpy runs it.

Time is the first axis, and any batch axes follow it. Nothing is padded, so each step returns fewer frames.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from ingest.shots.measures import HISTOGRAMS, LAGS, PAIR_MEASURES, Array, Measures, distance

SPANS = LAGS[:-1]  # a frame is compared with those this far before and after, and they with each other
DILATIONS = (1, 2, 4, 8, 16, 1)
COMPARE_REACH = max(SPANS)
CLASSIFY_REACH = sum(DILATIONS)
REACH = COMPARE_REACH + CLASSIFY_REACH  # measured frames on either side that bear on one frame's scores

LAYERS = {  # inputs and outputs
    "cell1": (3 + len(SPANS) * (3 * PAIR_MEASURES + 3), 96),
    "cell2": (96, 48),
    "frame": (2 * 48 + len(SPANS) * 3 * HISTOGRAMS, 96),
    **{f"time{n}": (3 * 96, 160) for n in range(len(DILATIONS))},
    **{f"mix{n}": (160, 96) for n in range(len(DILATIONS))},
    "scores": (96, 3),
}


@dataclass(frozen=True)
class Network:
    weights: Mapping[str, Array]
    xp: ModuleType = np

    def __call__(self, measures: Measures) -> Array:
        """(T − 2·REACH) 3 logits: first frame after a cut; inside a gradual transition; a fade's flat colour."""
        return self.classify(self.compare(measures))

    def compare(self, measures: Measures) -> Array:
        """One small network judges every cell, and its mean and extreme over the cells describe the frame."""
        xp, count = self.xp, len(measures.own) - 2 * COMPARE_REACH

        def at(values: Array, offset: int) -> Array:
            return values[COMPARE_REACH + offset : COMPARE_REACH + offset + count]

        distances, contrast = distance(measures, xp), measures.own[..., 2]
        cells, whole, shapes = [at(measures.own, 0)], [], []
        for n, span in enumerate(SPANS):
            sides = ((n, 0), (n, span), (n + 1, span))  # before, after and across
            cells += [at(measures.pairs[..., lag, :], offset) for lag, offset in sides]
            whole += [at(measures.whole[..., lag, :], offset) for lag, offset in sides]
            before, after, across = (at(distances[..., lag], offset) for lag, offset in sides)
            # Twice the cosine between successive changes: 2 in a dissolve, near 0 under motion, −2 for a flash.
            shapes.append((across - before - after) / (before * after) ** 0.5)
            shapes += [xp.tanh((at(contrast, side) - at(contrast, 0)) * 4) * 2 for side in (-span, span)]
        hidden = xp.concatenate([*cells, xp.stack(shapes, -1).clip(-2, 2)], -1)
        hidden = self._dense("cell2", self._dense("cell1", hidden).clip(0))
        return self._dense("frame", xp.concatenate([hidden.clip(0).mean(-2), xp.amax(hidden, -2), *whole], -1))

    def classify(self, hidden: Array) -> Array:
        """Residual convolutions along time, ever more dilated."""
        for n, step in enumerate(DILATIONS):
            level = self._level(hidden)
            taps = self.xp.concatenate([level[: -2 * step], level[step:-step], level[2 * step :]], -1)
            hidden = hidden[step:-step] + self._dense(f"mix{n}", self._dense(f"time{n}", taps).clip(0))
        return self._dense("scores", self._level(hidden))

    def _dense(self, name: str, values: Array) -> Array:
        rows = values.reshape(-1, values.shape[-1]) @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]
        return rows.reshape(*values.shape[:-1], -1)

    def _level(self, hidden: Array) -> Array:
        return hidden / ((hidden * hidden).mean(-1)[..., None] + 1e-6) ** 0.5
