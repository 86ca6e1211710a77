"""The shot network, defined once for two array libraries: torch trains it and numpy runs it.

Time is the first axis, and any batch axes follow it. Nothing is padded, so each step returns fewer frames.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from ingest.shots.features import HISTOGRAMS, LAGS, PAIR_FEATURES, Array, FrameFeatures, distance

SPANS = LAGS[:-1]  # a frame is compared with those this far before and after, and they with each other
DILATIONS = (1, 2, 4, 8, 16, 1)
COMPARE_RADIUS = max(SPANS)
CLASSIFY_RADIUS = sum(DILATIONS)
CONTEXT_RADIUS = COMPARE_RADIUS + CLASSIFY_RADIUS  # frames on either side that affect one frame's scores

LAYERS = {  # inputs and outputs
    "cell1": (3 + len(SPANS) * (3 * PAIR_FEATURES + 3), 96),
    "cell2": (96, 48),
    "frame": (2 * 48 + len(SPANS) * 3 * HISTOGRAMS, 96),
    **{f"time{n}": (3 * 96, 160) for n in range(len(DILATIONS))},
    **{f"mix{n}": (160, 96) for n in range(len(DILATIONS))},
    "scores": (96, 3),
}


@dataclass(frozen=True)
class Network:
    """The shot network's weights and forward pass. `xp` is numpy or torch."""

    weights: Mapping[str, Array]
    xp: ModuleType = np

    def __call__(self, features: FrameFeatures) -> Array:
        """Return logits, (T − 2·CONTEXT_RADIUS) 3: first frame after a cut, gradual transition, matte."""
        return self.classify(self.compare(features))

    def compare(self, features: FrameFeatures) -> Array:
        """Embed each frame: apply one small network to every cell, and pool by mean and maximum."""
        xp, count = self.xp, len(features.own) - 2 * COMPARE_RADIUS

        def at(values: Array, offset: int) -> Array:
            return values[COMPARE_RADIUS + offset : COMPARE_RADIUS + offset + count]

        distances, contrast = distance(features, xp), features.own[..., 2]
        cells, whole, shapes = [at(features.own, 0)], [], []
        for n, span in enumerate(SPANS):
            sides = ((n, 0), (n, span), (n + 1, span))  # before, after and across
            cells += [at(features.pairs[..., lag, :], offset) for lag, offset in sides]
            whole += [at(features.whole[..., lag, :], offset) for lag, offset in sides]
            before, after, across = (at(distances[..., lag], offset) for lag, offset in sides)
            # Twice the cosine between successive changes: 2 in a dissolve, near 0 under motion, −2 for a flash.
            shapes.append((across - before - after) / (before * after) ** 0.5)
            shapes += [xp.tanh((at(contrast, side) - at(contrast, 0)) * 4) * 2 for side in (-span, span)]
        hidden = xp.concatenate([*cells, xp.stack(shapes, -1).clip(-2, 2)], -1)
        hidden = self._dense("cell2", self._dense("cell1", hidden).clip(0))
        return self._dense("frame", xp.concatenate([hidden.clip(0).mean(-2), xp.amax(hidden, -2), *whole], -1))

    def classify(self, hidden: Array) -> Array:
        """Turn frame embeddings into logits with residual, dilated convolutions along time."""
        for n, step in enumerate(DILATIONS):
            level = self._rms_norm(hidden)
            taps = self.xp.concatenate([level[: -2 * step], level[step:-step], level[2 * step :]], -1)
            hidden = hidden[step:-step] + self._dense(f"mix{n}", self._dense(f"time{n}", taps).clip(0))
        return self._dense("scores", self._rms_norm(hidden))

    def _dense(self, name: str, values: Array) -> Array:
        rows = values.reshape(-1, values.shape[-1]) @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]
        return rows.reshape(*values.shape[:-1], -1)

    def _rms_norm(self, hidden: Array) -> Array:
        return hidden / ((hidden * hidden).mean(-1)[..., None] + 1e-6) ** 0.5
