"""Statistics of which objects sentences mention (the paper's "referrals"): Table 1, and Figs. 2 to 4."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import StatisticsError, correlation, fmean

from captioner.analysis.measures.importance import ObjectImportance, ObjectsByCategory
from captioner.analysis.measures.intervals import Estimate, estimate, mean

MAX_NOUN_POSITIONS = 10


@dataclass(frozen=True)
class ParsedSentence:
    """One sentence's nouns, with the objects in its image."""

    nouns: Sequence[tuple[str, str | None]]  # in order, each with its category
    objects: ObjectsByCategory

    @cached_property
    def described(self) -> list[str]:
        """The mentioned categories, in order. As in section 5, "a man and a boy" counts `person` once."""
        return list(dict.fromkeys(category for _, category in self.nouns if category is not None))

    @cached_property
    def referred(self) -> dict[str, ObjectImportance]:
        """The described categories that the image holds, in referral order."""
        return {name: self.objects[name].together for name in self.described if name in self.objects}


SentencesByImage = Sequence[Sequence[ParsedSentence]]  # for each image


@dataclass(frozen=True)
class MentionOrderStatistics:
    """The mean attention and size of the objects mentioned at one position."""

    order: int  # from 1
    attention: Estimate
    size: Estimate


@dataclass(frozen=True)
class CategoryStatistics:
    """A category's mean attention and size, and the share of images that hold it."""

    name: str
    instances: int
    attention: float | None
    size: float | None
    p_in_image: float


@dataclass(frozen=True)
class CategoryUsage:
    """The nouns that one set of captions uses for a category, and the share of sentences that do."""

    name: str
    nouns: Sequence[str]
    p_in_description: float


def probabilities(descriptions: SentencesByImage, categories: int) -> dict[str, Estimate]:
    """Table 1. Each pair of a sentence and a category is one case: described (d), fixated (f), existing (e)."""

    def given(part: Callable[[ParsedSentence], int], whole: Callable[[ParsedSentence], int]) -> Estimate:
        return estimate([(sum(map(whole, group)), sum(map(part, group))) for group in descriptions], lambda n, k: k / n)

    def described_fixated(one: ParsedSentence) -> int:
        return sum(one.objects[name].is_fixated for name in one.referred)

    def fixated(one: ParsedSentence) -> int:
        return sum(present.is_fixated for present in one.objects.values())

    def described_absent(one: ParsedSentence) -> int:
        return len(one.described) - len(one.referred)

    return {
        "p_fixated_given_described": given(described_fixated, lambda one: len(one.referred)),  # p(f|d,e)
        "p_described_given_fixated": given(described_fixated, fixated),  # p(d|f,e)
        "p_described_given_present": given(lambda one: len(one.referred), lambda one: len(one.objects)),  # p(d|e)
        "p_described_given_absent": given(described_absent, lambda one: categories - len(one.objects)),  # p(d|¬e)
        "p_absent_given_described": given(described_absent, lambda one: len(one.described)),
    }


def by_order(descriptions: SentencesByImage, only: str | None = None) -> list[MentionOrderStatistics]:
    """Fig. 4: the mean attention and size of what is referred to first, second and so on; or of `only` there."""
    places: dict[int, list[list[ObjectImportance]]] = defaultdict(lambda: [[] for _ in descriptions])
    for image, group in enumerate(descriptions):
        for description in group:
            for order, (name, importance) in enumerate(description.referred.items(), start=1):
                if only in (None, name):
                    places[order][image].append(importance)
    return [
        MentionOrderStatistics(
            order,
            attention=mean([[one.attention for one in group] for group in images]),
            size=mean([[one.size for one in group] for group in images]),
        )
        for order, images in sorted(places.items())
    ]


def referral_by_noun_order(sentences: Sequence[ParsedSentence]) -> list[float]:
    """Fig. 2: the share of sentences whose first noun, second noun and so on refers to an object in the image."""
    places = range(min(max(len(one.nouns) for one in sentences), MAX_NOUN_POSITIONS))
    return [fmean(n < len(one.nouns) and one.nouns[n][1] in one.objects for one in sentences) for n in places]


def object_counts(descriptions: SentencesByImage) -> list[tuple[int, float]]:
    """Fig. 2: for each image, the categories that it holds, and how many of them a sentence names."""
    return [(len(group[0].objects), fmean(len(one.referred) for one in group)) for group in descriptions]


def pearson(pairs: Iterable[tuple[float, float]]) -> float | None:
    """Return the correlation of the pairs, or None if one side is constant."""
    try:
        return correlation(*zip(*pairs, strict=True))
    except StatisticsError:  # one side is constant
        return None


def category_statistics(objects: Sequence[ObjectsByCategory], categories: Sequence[str]) -> list[CategoryStatistics]:
    """Fig. 3: means "over all the instances of an object class category", the most attended first."""
    rows = []
    for name in categories:
        found = [group[name].instances for group in objects if name in group]
        each = [instance for instances in found for instance in instances]
        attention, size = (
            (fmean(one.attention for one in each), fmean(one.size for one in each)) if each else (None,) * 2
        )
        rows.append(CategoryStatistics(name, len(each), attention, size, len(found) / len(objects)))
    return sorted(rows, key=lambda row: (row.attention is None, -(row.attention or 0)))


def category_usages(sentences: Sequence[ParsedSentence]) -> list[CategoryUsage]:
    """Fig. 2's synonyms and Fig. 3's occurrence in descriptions, the most described category first."""
    nouns, counts = defaultdict(set), defaultdict[str, int](int)
    for description in sentences:
        for noun, category in description.nouns:
            nouns[category].add(noun)
        for name in description.described:
            counts[name] += 1
    rows = [CategoryUsage(name, sorted(nouns[name]), count / len(sentences)) for name, count in counts.items()]
    return sorted(rows, key=lambda row: -row.p_in_description)
