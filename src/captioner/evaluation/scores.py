"""Scores of one model on one data set, and whether two models really differ."""

from dataclasses import dataclass, field

import numpy as np

RESAMPLES = 10_000


@dataclass(frozen=True)
class Scores:
    overall: dict[str, float | None]  # None where a metric can't be had
    per_image: dict[str, list[float]] = field(default_factory=dict)  # for metrics that are a mean over images


@dataclass(frozen=True)
class Difference:
    mean: float
    low: float
    high: float


def paired_differences(ours: Scores, theirs: Scores) -> dict[str, Difference]:
    """Ours less theirs, with a 95% bootstrap interval. Both models are scored on each resampled set of images."""
    return {
        metric: _bootstrap(np.subtract(values, theirs.per_image[metric]).tolist())
        for metric, values in ours.per_image.items()
    }


def _bootstrap(differences: list[float]) -> Difference:
    generator, values = np.random.default_rng(0), np.array(differences)
    means = [generator.choice(values, len(values)).mean() for _ in range(RESAMPLES)]
    low, high = np.percentile(means, [2.5, 97.5])
    return Difference(float(values.mean()), float(low), float(high))
