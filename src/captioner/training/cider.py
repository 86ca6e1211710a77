"""CIDEr-D with fixed word weights. pycocoevalcap derives them anew from each call, which a reward can't afford."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

ORDERS = (1, 2, 3, 4)
LENGTH_DEVIATION = 6.0

Words = Sequence[str]
Ngram = tuple[str, ...]


class TfIdfVector(NamedTuple):
    """A sentence's weighted n-grams."""

    weights: dict[Ngram, float]
    norms: dict[int, float]  # by order
    length: int


class Cider:
    """Scores captions with the document frequencies of one set of references."""

    def __init__(self, references: Sequence[Sequence[Words]]) -> None:
        """`references` holds each image's captions."""
        self._log_images = math.log(len(references))
        self._document_frequency = Counter(
            ngram for captions in references for ngram in {ngram for words in captions for ngram in _ngrams(words)}
        )

    def scores(self, candidates: Iterable[Words], references: Iterable[Words]) -> list[float]:
        """Score several candidates for one image against its references."""
        targets = [self._tf_idf(words) for words in references]
        return [
            10 * sum(_similarity(candidate, target) for target in targets) / len(targets)
            for candidate in map(self._tf_idf, candidates)
        ]

    def _tf_idf(self, words: Words) -> TfIdfVector:
        weights = {
            ngram: count * (self._log_images - math.log(self._document_frequency.get(ngram, 1)))
            for ngram, count in Counter(_ngrams(words)).items()
        }
        norms = {order: math.hypot(*(w for ngram, w in weights.items() if len(ngram) == order)) for order in ORDERS}
        return TfIdfVector(weights, norms, len(words))


def _ngrams(words: Words) -> list[Ngram]:
    return [tuple(words[start : start + order]) for order in ORDERS for start in range(len(words) - order + 1)]


def _similarity(candidate: TfIdfVector, target: TfIdfVector) -> float:
    cosines = sum(
        min(weight, theirs) * theirs / (candidate.norms[len(ngram)] * target.norms[len(ngram)])
        for ngram, weight in candidate.weights.items()
        if (theirs := target.weights.get(ngram))
    )
    return cosines / len(ORDERS) * math.exp(-((candidate.length - target.length) ** 2) / (2 * LENGTH_DEVIATION**2))
