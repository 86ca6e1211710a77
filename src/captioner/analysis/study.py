"""The whole study: every statistic for every set of captions, on the same images."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

from captioner.analysis.inputs.corpus import CaptionSet, Corpus
from captioner.analysis.language.grammar import SentenceStatistics
from captioner.analysis.measures import referrals
from captioner.analysis.measures.importance import measure
from captioner.analysis.measures.intervals import LEAST_IMAGES, Estimate, mean
from captioner.analysis.measures.maps import METRICS, SentenceMaps
from captioner.analysis.measures.precedence import Precedence, precedence
from captioner.analysis.measures.ranking import Ranking, rank
from captioner.analysis.measures.referrals import Description, Descriptions, Place, Usage
from captioner.analysis.reading import Reader
from captioner.evaluation.scores import Difference, Scores, paired_differences
from captioner.progress import tracked

FORMAT_VERSION = 1
CATEGORIES_BY_ORDER = 2  # Fig. 4 also plots two categories alone

MapScores = dict[str, list[list[float]]]  # for each metric and image, each sentence's score


@dataclass(frozen=True)
class Findings:
    """Of one set of captions."""

    name: str
    kind: str
    stand_in: bool
    sentences: int
    sentence_statistics: SentenceStatistics | None
    probabilities: dict[str, Estimate]
    by_order: list[Place]
    by_category_and_order: dict[str, list[Place]]
    named_first: Precedence
    maps: dict[str, Estimate]
    maps_less_first_set: dict[str, Difference] | None
    referral_by_noun_order: list[float]
    object_count_correlation: float | None
    synonyms_per_category: float | None
    categories: list[Usage]


class Study:
    def __init__(
        self, corpus: Corpus, mapping: Path | None = None, *, active_only: bool = False, meteor: bool = True
    ) -> None:
        reader = Reader(corpus)
        reader.parse(required=active_only)
        self.reading = reader.read(mapping)
        self.corpus = reader.active_only() if active_only else corpus
        self.notes = [*corpus.notes, *reader.notes]
        self._contents = measure(self.corpus.scenes)
        self.categories = referrals.category_statistics(self._contents, corpus.categories)
        self.descriptions = [self._descriptions(captions) for captions in self.corpus.sets]
        self.weights = [place.attention.value or 0 for place in referrals.by_order(self.descriptions[0])]
        self._map_scores = self._score_maps()
        self.sets = [self._findings(number, reader.statistics(captions)) for number, captions in enumerate(corpus.sets)]
        self.ranking = self._rank(corpus, meteor)

    def document(self) -> dict[str, Any]:
        """The first set's main figures stand at the top, as plain numbers."""
        first = self.sets[0]
        return {
            "format_version": FORMAT_VERSION,
            "images": len(self.corpus.scenes),
            "stand_ins": self.corpus.stand_ins,
            **{name: estimate.value for name, estimate in first.probabilities.items()},
            "attention_by_order": [place.attention.value for place in first.by_order],
            "size_by_order": [place.size.value for place in first.by_order],
            "sentence_statistics": asdict(first.sentence_statistics) if first.sentence_statistics else None,
            "sets": list(map(asdict, self.sets)),
            "ranking": asdict(self.ranking),
            "categories": list(map(asdict, self.categories)),
            "mapping": list(map(asdict, self.reading.mapping)),
            "notes": self.notes,
        }

    def _descriptions(self, captions: CaptionSet) -> Descriptions:
        return [
            [Description(self.reading.nouns[sentence], contents) for sentence in sentences]
            for sentences, contents in zip(captions.sentences, self._contents, strict=True)
        ]

    def _score_maps(self) -> list[MapScores]:
        scores: list[MapScores] = [{metric: [] for metric in METRICS} for _ in self.descriptions]
        for image, scene in enumerate(tracked(self.corpus.scenes, "Maps")):
            maps = SentenceMaps(scene, self.weights)
            for own, descriptions in zip(scores, self.descriptions, strict=True):
                for metric in METRICS:
                    own[metric].append([maps.scores(tuple(one.referred))[metric] for one in descriptions[image]])
        return scores

    def _findings(self, number: int, statistics: SentenceStatistics | None) -> Findings:
        captions, descriptions = self.corpus.sets[number], self.descriptions[number]
        usages = referrals.usages(sentences := _flat(descriptions))
        commonest = referrals.usages(_flat(self.descriptions[0]))[:CATEGORIES_BY_ORDER]
        return Findings(
            name=captions.name,
            kind=captions.kind,
            stand_in=captions.stand_in,
            sentences=len(sentences),
            sentence_statistics=statistics,
            probabilities=referrals.probabilities(descriptions, len(self.corpus.categories)),
            by_order=referrals.by_order(descriptions),
            by_category_and_order={usage.name: referrals.by_order(descriptions, usage.name) for usage in commonest},
            named_first=precedence(descriptions, self.reading.person),
            maps={metric: mean(scores) for metric, scores in self._map_scores[number].items()},
            maps_less_first_set=self._less_first_set(number),
            referral_by_noun_order=referrals.referral_by_noun_order(sentences),
            object_count_correlation=referrals.pearson(referrals.object_counts(descriptions)),
            synonyms_per_category=fmean(len(usage.nouns) for usage in usages) if usages else None,
            categories=usages,
        )

    def _less_first_set(self, number: int) -> dict[str, Difference] | None:
        def by_image(scores: MapScores) -> Scores:
            return Scores({}, {metric: list(map(fmean, images)) for metric, images in scores.items()})

        if number == 0 or len(self.corpus.scenes) < LEAST_IMAGES:
            return None
        return paired_differences(by_image(self._map_scores[number]), by_image(self._map_scores[0]))

    def _rank(self, whole: Corpus, meteor: bool) -> Ranking:
        """Table 3. Captions are scored against the first set, if people wrote it, before any sentence is left out."""
        references, machines = whole.sets[0], [captions for captions in whole.sets if captions.kind == "machine"]
        aucs = {one.name: one.maps["AUC"].value or 0 for one in self.sets if one.kind == "machine"}
        if not machines or references.kind != "human":
            return rank(aucs, {})
        if not find_spec("pycocoevalcap"):
            self.notes.append("There are no caption metrics. In the project's folder, run: pip install '.[train]'")
            return rank(aucs, {})
        from captioner.evaluation.caption_metrics import score_captions

        said = {captions.name: [own[0] for own in captions.sentences] for captions in machines}
        scores = {name: score_captions(texts, references.sentences, meteor=meteor) for name, texts in said.items()}
        return rank(aucs, {name: own.overall for name, own in scores.items()})


def _flat(descriptions: Descriptions) -> Sequence[Description]:
    return [description for own in descriptions for description in own]
