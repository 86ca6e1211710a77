"""A test of the paper's first finding, that people mention salient objects before others.

Fig. 4 compares different sentences, and an object that is named alone often fills its picture. Here the first and
second object of one sentence are compared, with controls for what else makes an object both named and looked at.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from captioner.analysis.measures.importance import ObjectImportance
from captioner.analysis.measures.intervals import Estimate, Floats, estimate, mean
from captioner.analysis.measures.mentions import SentencesByImage

MAX_SIZE_RATIO = 2  # the larger area is at most this many times the smaller

Pair = tuple[ObjectImportance, ObjectImportance]


@dataclass(frozen=True)
class MentionOrderEffect:
    """Compares a sentence's first two objects. All but the first field are differences in attention."""

    more_attended_first: Estimate  # the share of sentences, where a tie counts half
    advantage: Estimate
    at_equal_size: Estimate
    similar_sizes: Estimate
    beyond_size_and_place: Estimate
    without_people: Estimate
    without_people_at_equal_size: Estimate


def mention_order_effect(descriptions: SentencesByImage, person: str | None) -> MentionOrderEffect:
    """Estimate the effect, with and without each control.

    `person` is the category of people, who draw the eye and are also the usual subject of a sentence.
    """
    pairs, things = _pairs(descriptions), _pairs(descriptions, without=person)
    similar = [[pair for pair in group if _similar(*pair)] for group in pairs]
    with_chance = [[pair for pair in group if pair[0].chance is not None] for group in pairs]
    return MentionOrderEffect(
        more_attended_first=mean([[(np.sign(a.attention - b.attention) + 1) / 2 for a, b in group] for group in pairs]),
        advantage=_mean_difference(pairs),
        at_equal_size=_at_equal_size(pairs),
        similar_sizes=_mean_difference(similar),
        beyond_size_and_place=_mean_difference(with_chance, lambda one: one.attention - (one.chance or 0)),
        without_people=_mean_difference(things),
        without_people_at_equal_size=_at_equal_size(things),
    )


def _pairs(descriptions: SentencesByImage, without: str | None = None) -> list[list[Pair]]:
    named = ([list(one.referred.items())[:2] for one in group] for group in descriptions)
    return [[(two[0][1], two[1][1]) for two in group if len(two) == 2 and without not in dict(two)] for group in named]


def _similar(first: ObjectImportance, second: ObjectImportance) -> bool:
    return max(first.size, second.size) <= MAX_SIZE_RATIO * min(first.size, second.size)


def _mean_difference(
    pairs: Sequence[Sequence[Pair]], measure: Callable[[ObjectImportance], float] = lambda one: one.attention
) -> Estimate:
    return mean([[measure(first) - measure(second) for first, second in group] for group in pairs])


def _at_equal_size(pairs: Sequence[Sequence[Pair]]) -> Estimate:
    """Fits a line to the gap in attention, y, against the gap in the square root of size, x, and reads it at 0."""
    gaps = ([(sqrt(a.size) - sqrt(b.size), a.attention - b.attention) for a, b in group] for group in pairs)
    sums = [np.reshape([(1, x, y, x * x, x * y) for x, y in group], (-1, 5)).sum(axis=0).tolist() for group in gaps]
    return estimate(sums, _intercept)


def _intercept(count: Floats, x: Floats, y: Floats, xx: Floats, xy: Floats) -> Floats:
    spread = count * xx - x * x
    fitted = np.where(spread > 1e-9 * count * xx, (y * xx - x * xy) / spread, np.nan)
    return np.where(xx == 0, y / count, fitted)  # where all sizes are equal, there is nothing to fit
