"""Intervals from resampling whole images, since the sentences about one image are not independent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2000
LEAST_IMAGES = 10  # resampling fewer gives intervals that are far too narrow

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    value: float | None  # None where there is nothing to count
    low: float | None  # 95%
    high: float | None
    count: int


def mean(values: Sequence[Sequence[float]]) -> Estimate:
    """Of all values, which come as a list for each image."""
    return estimate([(len(own), sum(own)) for own in values], lambda count, total: total / count)


def estimate(sums: Sequence[Sequence[float]], formula: Callable[..., Floats]) -> Estimate:
    """`sums` has a row for each image, which begins with its count. `formula` takes the columns' totals."""
    table = np.array(sums, dtype=float)
    count, table = int(table[:, 0].sum()), table[table[:, 0] > 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        if not np.isfinite(value := float(formula(*table.sum(axis=0)))):
            return Estimate(None, None, None, count)
        if len(table) < LEAST_IMAGES:
            return Estimate(value, None, None, count)
        resampled = formula(*(_times_drawn(len(table)) @ table).T)
    low, high = np.percentile(resampled[np.isfinite(resampled)], [2.5, 97.5]).tolist()
    return Estimate(value, low, high, count)


@lru_cache(maxsize=2)
def _times_drawn(images: int) -> NDArray[np.uint8]:
    generator = np.random.default_rng(0)
    draws = (generator.integers(images, size=images) for _ in range(RESAMPLES))
    return np.array([np.bincount(drawn, minlength=images).astype(np.uint8) for drawn in draws])
