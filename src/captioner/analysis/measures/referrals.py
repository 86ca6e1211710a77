"""Which objects sentences refer to: Table 1, and Figs. 2 to 4."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import StatisticsError, correlation, fmean

from captioner.analysis.measures.importance import Contents, Importance
from captioner.analysis.measures.intervals import Estimate, estimate, mean

MOST_NOUN_PLACES = 10


@dataclass(frozen=True)
class Description:
    """One sentence, beside what its image holds."""

    nouns: Sequence[tuple[str, str | None]]  # in order, each with its category
    contents: Contents

    @cached_property
    def described(self) -> list[str]:
        """Section 5: in "a man and a boy", the referral to `person` counts once."""
        return list(dict.fromkeys(category for _, category in self.nouns if category is not None))

    @cached_property
    def referred(self) -> dict[str, Importance]:
        """The described categories that the image holds, in referral order."""
        return {name: self.contents[name].together for name in self.described if name in self.contents}


Descriptions = Sequence[Sequence[Description]]  # for each image


@dataclass(frozen=True)
class Place:
    order: int  # from 1
    attention: Estimate
    size: Estimate


@dataclass(frozen=True)
class Category:
    name: str
    instances: int
    attention: float | None
    size: float | None
    p_in_image: float


@dataclass(frozen=True)
class Usage:
    """What one set of captions makes of a category."""

    name: str
    nouns: Sequence[str]
    p_in_description: float


def probabilities(descriptions: Descriptions, categories: int) -> dict[str, Estimate]:
    """Table 1. Each pair of a sentence and a category is one case: described (d), fixated (f), existing (e)."""

    def given(part: Callable[[Description], int], whole: Callable[[Description], int]) -> Estimate:
        return estimate([(sum(map(whole, own)), sum(map(part, own))) for own in descriptions], lambda n, k: k / n)

    def described_fixated(one: Description) -> int:
        return sum(one.contents[name].is_fixated for name in one.referred)

    def fixated(one: Description) -> int:
        return sum(present.is_fixated for present in one.contents.values())

    def described_absent(one: Description) -> int:
        return len(one.described) - len(one.referred)

    return {
        "p_fixated_given_described": given(described_fixated, lambda one: len(one.referred)),  # p(f|d,e)
        "p_described_given_fixated": given(described_fixated, fixated),  # p(d|f,e)
        "p_described_given_present": given(lambda one: len(one.referred), lambda one: len(one.contents)),  # p(d|e)
        "p_described_given_absent": given(described_absent, lambda one: categories - len(one.contents)),  # p(d|¬e)
        "p_absent_given_described": given(described_absent, lambda one: len(one.described)),
    }


def by_order(descriptions: Descriptions, only: str | None = None) -> list[Place]:
    """Fig. 4: the mean attention and size of what is referred to first, second and so on; or of `only` there."""
    places: dict[int, list[list[Importance]]] = defaultdict(lambda: [[] for _ in descriptions])
    for image, own in enumerate(descriptions):
        for description in own:
            for order, (name, importance) in enumerate(description.referred.items(), start=1):
                if only in (None, name):
                    places[order][image].append(importance)
    return [
        Place(
            order,
            attention=mean([[one.attention for one in own] for own in images]),
            size=mean([[one.size for one in own] for own in images]),
        )
        for order, images in sorted(places.items())
    ]


def referral_by_noun_order(sentences: Sequence[Description]) -> list[float]:
    """Fig. 2: the share of sentences whose first noun, second noun and so on refers to an object in the image."""
    places = range(min(max(len(one.nouns) for one in sentences), MOST_NOUN_PLACES))
    return [fmean(n < len(one.nouns) and one.nouns[n][1] in one.contents for one in sentences) for n in places]


def object_counts(descriptions: Descriptions) -> list[tuple[int, float]]:
    """Fig. 2: for each image, the categories that it holds, and how many of them a sentence names."""
    return [(len(own[0].contents), fmean(len(one.referred) for one in own)) for own in descriptions]


def pearson(pairs: Iterable[tuple[float, float]]) -> float | None:
    try:
        return correlation(*zip(*pairs, strict=True))
    except StatisticsError:  # one side is constant
        return None


def category_statistics(contents: Sequence[Contents], categories: Sequence[str]) -> list[Category]:
    """Fig. 3: means "over all the instances of an object class category", the most attended first."""
    rows = []
    for name in categories:
        found = [own[name].instances for own in contents if name in own]
        each = [instance for instances in found for instance in instances]
        attention, size = (
            (fmean(one.attention for one in each), fmean(one.size for one in each)) if each else (None,) * 2
        )
        rows.append(Category(name, len(each), attention, size, len(found) / len(contents)))
    return sorted(rows, key=lambda row: (row.attention is None, -(row.attention or 0)))


def usages(sentences: Sequence[Description]) -> list[Usage]:
    """Fig. 2's synonyms and Fig. 3's occurrence in descriptions, the most described category first."""
    nouns, counts = defaultdict(set), defaultdict[str, int](int)
    for description in sentences:
        for noun, category in description.nouns:
            nouns[category].add(noun)
        for name in description.described:
            counts[name] += 1
    rows = [Usage(name, sorted(nouns[name]), count / len(sentences)) for name, count in counts.items()]
    return sorted(rows, key=lambda row: -row.p_in_description)
