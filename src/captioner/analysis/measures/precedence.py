"""A test of the paper's first finding, that people mention salient objects before others.

Fig. 4 compares different sentences, and an object that is named alone often fills its picture. Here the first and
second object of one sentence are compared, with controls for what else makes an object both named and looked at.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from captioner.analysis.measures.importance import Importance
from captioner.analysis.measures.intervals import Estimate, Floats, estimate, mean
from captioner.analysis.measures.referrals import Descriptions

SIMILAR_SIZE = 2  # the larger area is at most this many times the smaller

Pair = tuple[Importance, Importance]


@dataclass(frozen=True)
class Precedence:
    """All but the first are the first object's attention less the second's."""

    more_attended_first: Estimate  # the share of sentences, where a tie counts half
    advantage: Estimate
    at_equal_size: Estimate
    similar_sizes: Estimate
    beyond_size_and_place: Estimate
    without_people: Estimate
    without_people_at_equal_size: Estimate


def precedence(descriptions: Descriptions, person: str | None) -> Precedence:
    """`person` is the category of people, who draw the eye and are also the usual subject of a sentence."""
    pairs, things = _pairs(descriptions), _pairs(descriptions, without=person)
    similar = [[pair for pair in own if _similar(*pair)] for own in pairs]
    with_chance = [[pair for pair in own if pair[0].chance is not None] for own in pairs]
    return Precedence(
        more_attended_first=mean([[(np.sign(a.attention - b.attention) + 1) / 2 for a, b in own] for own in pairs]),
        advantage=_mean_gap(pairs),
        at_equal_size=_at_equal_size(pairs),
        similar_sizes=_mean_gap(similar),
        beyond_size_and_place=_mean_gap(with_chance, lambda one: one.attention - (one.chance or 0)),
        without_people=_mean_gap(things),
        without_people_at_equal_size=_at_equal_size(things),
    )


def _pairs(descriptions: Descriptions, without: str | None = None) -> list[list[Pair]]:
    named = ([list(one.referred.items())[:2] for one in own] for own in descriptions)
    return [[(two[0][1], two[1][1]) for two in own if len(two) == 2 and without not in dict(two)] for own in named]


def _similar(first: Importance, second: Importance) -> bool:
    return max(first.size, second.size) <= SIMILAR_SIZE * min(first.size, second.size)


def _mean_gap(
    pairs: Sequence[Sequence[Pair]], measure: Callable[[Importance], float] = lambda one: one.attention
) -> Estimate:
    return mean([[measure(first) - measure(second) for first, second in own] for own in pairs])


def _at_equal_size(pairs: Sequence[Sequence[Pair]]) -> Estimate:
    """Fits a line to the gap in attention, y, against the gap in the square root of size, x, and reads it at 0."""
    gaps = ([(sqrt(a.size) - sqrt(b.size), a.attention - b.attention) for a, b in own] for own in pairs)
    sums = [np.reshape([(1, x, y, x * x, x * y) for x, y in own], (-1, 5)).sum(axis=0).tolist() for own in gaps]
    return estimate(sums, _intercept)


def _intercept(count: Floats, x: Floats, y: Floats, xx: Floats, xy: Floats) -> Floats:
    spread = count * xx - x * x
    fitted = np.where(spread > 1e-9 * count * xx, (y * xx - x * xy) / spread, np.nan)
    return np.where(xx == 0, y / count, fitted)  # where all sizes are equal, there is nothing to fit
