"""Bootstrap intervals that resample whole images, since the sentences about one image aren't independent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from captioner.evaluation.scores import bootstrap_interval

RESAMPLES = 2000
MIN_IMAGES = 10  # resampling fewer gives intervals that are far too narrow

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """A statistic, its 95% interval, and the number of cases that it rests on."""

    value: float | None  # None where there is nothing to count
    low: float | None  # 95%
    high: float | None
    count: int


def mean(values: Sequence[Sequence[float]]) -> Estimate:
    """Estimate the mean of all values, which come as a list for each image."""
    return estimate([(len(group), sum(group)) for group in values], lambda count, total: total / count)


def estimate(sums: Sequence[Sequence[float]], formula: Callable[..., Floats]) -> Estimate:
    """Estimate `formula(*column totals)`. `sums` has a row for each image, which begins with its count of cases."""
    table = np.array(sums, dtype=float)
    count, table = int(table[:, 0].sum()), table[table[:, 0] > 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        if not np.isfinite(value := float(formula(*table.sum(axis=0)))):
            return Estimate(None, None, None, count)
        if len(table) < MIN_IMAGES:
            return Estimate(value, None, None, count)
        low, high = bootstrap_interval(list(table.T), lambda *columns, axis: formula(*np.sum(columns, axis)), RESAMPLES)
    return Estimate(value, low, high, count)
