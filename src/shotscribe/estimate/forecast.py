"""Scales the trials up to the archive, and says how far off the result may be.

A video costs a fixed amount, plus its length times the rate that was measured for its format.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean, variance
from typing import NamedTuple

from shotscribe.estimate.survey import Sample, Survey
from shotscribe.estimate.trials import Trial

# Standard deviations of a cost's logarithm. They are assumptions, which the first one's measurements soon outweigh.
WITHIN_FORMAT, WITHIN_FORMAT_TRIALS = 0.4, 2  # among excerpts of one format, and how many trials that is worth
UNTRIED_FORMAT = 0.8
TIMING = 0.1  # between two runs on one machine
STORAGE = 0.05
INDEX = 0.15  # copies of a few sidecars have fewer distinct words than an archive
DEVIATIONS = 2  # on either side

Format = tuple[str, int, int]


class Costs(NamedTuple):
    """One kind of cost. Each function gives a trial's, by stage."""

    whole: Callable[[Trial], Mapping[str, float]]
    fixed: Callable[[Trial], Mapping[str, float]]  # what it would have cost with next to no length
    noise: float
    per_byte: float = 0  # of the video's file


class Range(NamedTuple):
    low: float
    likely: float
    high: float


@dataclass(frozen=True)
class Forecast:
    footage_s: float
    machine_s: Range
    annotation_bytes: Range
    index_bytes: Range

    @classmethod
    def of_nothing(cls) -> "Forecast":
        return cls(0, *[Range(0, 0, 0)] * 3)


def forecast(
    survey: Survey, fixed: Trial, trials: list[Trial], index_bytes_per_shot: float, transfer_s_per_byte: float
) -> Forecast:
    """`fixed` is the trial of an excerpt of next to no length."""
    samples = [sample for sample in survey.samples if sample.duration_s]
    indexed_by = "concepts" if "concepts" in survey.stages else "shots"  # vectors are most of an index

    time = Costs(lambda trial: trial.seconds, lambda _: fixed.seconds, TIMING, transfer_s_per_byte)
    storage = Costs(
        lambda trial: trial.bytes,
        lambda trial: {stage: size / trial.keyframes for stage, size in trial.bytes.items()},
        STORAGE,
    )
    index = Costs(
        lambda trial: {indexed_by: trial.shots * index_bytes_per_shot},
        lambda _: {indexed_by: index_bytes_per_shot},
        INDEX,
    )
    footage_s = sum(sample.weight * sample.duration_s for sample in samples)
    return Forecast(footage_s, *(_total(samples, trials, costs) for costs in (time, storage, index)))


def _total(samples: list[Sample], trials: list[Trial], costs: Costs) -> Range:
    tried: dict[Format, list[Trial]] = defaultdict(list)
    for trial in trials:
        tried[trial.sample.format].append(trial)
    by_format: dict[Format, float] = defaultdict(float)
    footage_s: dict[Format, float] = defaultdict(float)
    drawn = []  # what each sample adds that was drawn by chance
    for sample in samples:
        alike = tried.get(sample.format) or tried[min(tried, key=lambda other: _distance(sample.format, other))]
        cost = sum(_cost(sample.duration_s, stage, alike, costs) for stage in sample.stages)
        cost = sample.weight * (cost + costs.per_byte * sample.entry.size * ("shots" in sample.stages))
        by_format[sample.format] += cost
        footage_s[sample.format] += sample.weight * sample.duration_s
        drawn += [cost] if sample.weight > 1 else []
    if not (total := sum(by_format.values())):
        return Range(0, 0, 0)

    spread, untried = _variance_within_formats(list(tried.values()), costs), 0.0
    error = (costs.noise * total) ** 2 + (len(drawn) * variance(drawn) if drawn[1:] else 0)
    for name, cost in by_format.items():
        if alike := tried.get(name, []):
            unseen = max(1 - sum(trial.footage_s for trial in alike) / footage_s[name], 0)
            error += cost**2 * spread * unseen / len(alike)
        else:
            untried += cost
    factor = math.exp(DEVIATIONS * math.sqrt(error + (UNTRIED_FORMAT * untried) ** 2) / total)
    return Range(total / factor, total, total * factor)


def _cost(duration_s: float, stage: str, trials: list[Trial], costs: Costs) -> float:
    """Read one stage's cost off the line from the fixed cost through the trials' mean."""
    mean = fmean(costs.whole(trial).get(stage, 0) for trial in trials)
    mean_s = fmean(trial.footage_s for trial in trials)
    start = min(fmean(costs.fixed(trial).get(stage, 0) for trial in trials), mean)
    return start + (mean - start) * duration_s / mean_s


def _variance_within_formats(groups: list[list[Trial]], costs: Costs) -> float:
    """Return the variance of the trials' costs, as shares of what is forecast for them."""
    squares, freedom = WITHIN_FORMAT**2 * WITHIN_FORMAT_TRIALS, WITHIN_FORMAT_TRIALS
    for trials in groups:
        freedom += len(trials) - 1
        for trial in trials:
            if expected := sum(_cost(trial.footage_s, stage, trials, costs) for stage in costs.whole(trial)):
                squares += (sum(costs.whole(trial).values()) / expected - 1) ** 2
    return squares / freedom


def _distance(one: Format, other: Format) -> float:
    """How unlike two formats are. Twice the pixels count as much as another codec, or as 16 times the bit rate."""
    return (one[0] != other[0]) + abs(one[1] - other[1]) + abs(one[2] - other[2]) / 2
