"""Holds a model's scores, and gives bootstrap intervals for the difference between two models."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 10_000
RESAMPLES_PER_BATCH = 100  # bounds memory on a large data set


@dataclass(frozen=True)
class Scores:
    """One model's metrics on one data set."""

    overall: dict[str, float | None]  # None where a metric can't be had
    per_image: dict[str, list[float]] = field(default_factory=dict)  # for metrics that are a mean over images


@dataclass(frozen=True)
class Difference:
    """A mean difference, with its 95% interval."""

    mean: float
    low: float
    high: float


def paired_differences(ours: Scores, theirs: Scores) -> dict[str, Difference]:
    """Return ours minus theirs for each per-image metric. Both are scored on the same resamples."""
    gaps = {metric: np.subtract(values, theirs.per_image[metric]) for metric, values in ours.per_image.items()}
    return {metric: Difference(float(gap.mean()), *bootstrap_interval([gap], np.mean)) for metric, gap in gaps.items()}


def bootstrap_interval(
    columns: Sequence[NDArray[Any]], statistic: Callable[..., Any], resamples: int = RESAMPLES
) -> tuple[float, float]:
    """Return the 95% percentile interval of `statistic(*columns)`, the same on every run.

    Each column has one value for each image, and all are resampled together. A statistic with an `axis` argument is
    called on many resamples at once. Resamples on which it is undefined are left out.
    """
    from scipy import stats  # slow to import, and `captioner --help` imports this module

    if len(columns[0]) == 1:  # SciPy refuses one image, whose only resample is itself
        columns = [column.repeat(2) for column in columns]
    with warnings.catch_warnings(action="ignore", category=stats.DegenerateDataWarning):
        values = stats.bootstrap(
            columns,
            statistic,
            n_resamples=resamples,
            batch=RESAMPLES_PER_BATCH,
            paired=True,
            method="percentile",
            rng=0,
        ).bootstrap_distribution
    low, high = np.percentile(values[np.isfinite(values)], [2.5, 97.5])
    return float(low), float(high)
