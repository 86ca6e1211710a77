"""The whole study: every statistic for every set of captions, on the same images."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

from captioner.analysis.inputs.corpus import CaptionSet, Corpus
from captioner.analysis.language.grammar import SentenceStatistics
from captioner.analysis.measures import mentions
from captioner.analysis.measures.importance import measure_objects
from captioner.analysis.measures.intervals import MIN_IMAGES, Estimate, mean
from captioner.analysis.measures.mention_order import MentionOrderEffect, mention_order_effect
from captioner.analysis.measures.mentions import CategoryUsage, MentionOrderStatistics, ParsedSentence, SentencesByImage
from captioner.analysis.measures.ranking import Ranking, rank
from captioner.analysis.measures.sentence_maps import METRICS, SentenceMaps
from captioner.analysis.sentence_parser import SentenceParser
from captioner.evaluation.scores import Difference, Scores, paired_differences
from captioner.progress import with_progress

FORMAT_VERSION = 1
CATEGORIES_BY_ORDER = 2  # Fig. 4 also plots two categories alone

MapScores = dict[str, list[list[float]]]  # for each metric and image, each sentence's score


@dataclass(frozen=True)
class CaptionSetResults:
    """Every statistic of one set of captions. The field names are keys of the JSON output."""

    name: str
    kind: str
    stand_in: bool
    sentences: int
    sentence_statistics: SentenceStatistics | None
    probabilities: dict[str, Estimate]
    by_order: list[MentionOrderStatistics]
    by_category_and_order: dict[str, list[MentionOrderStatistics]]
    named_first: MentionOrderEffect
    maps: dict[str, Estimate]
    maps_less_first_set: dict[str, Difference] | None
    referral_by_noun_order: list[float]
    object_count_correlation: float | None
    synonyms_per_category: float | None
    categories: list[CategoryUsage]


class Study:
    """Computes all results when it is built. `sets` has those of each set of captions."""

    def __init__(
        self, corpus: Corpus, mapping: Path | None = None, *, active_only: bool = False, meteor: bool = True
    ) -> None:
        parser = SentenceParser(corpus)
        parser.check_grammar(required=active_only)
        self.noun_analysis = parser.analyse_nouns(mapping)
        self.corpus = parser.active_only() if active_only else corpus
        self.notes = [*corpus.notes, *parser.notes]
        self._objects = measure_objects(self.corpus.images)
        self.categories = mentions.category_statistics(self._objects, corpus.categories)
        self.descriptions = [self._descriptions(captions) for captions in self.corpus.sets]
        self.weights = [place.attention.value or 0 for place in mentions.by_order(self.descriptions[0])]
        self._map_scores = self._score_maps()
        self.sets = [
            self._set_results(number, parser.statistics(captions)) for number, captions in enumerate(corpus.sets)
        ]
        self.ranking = self._rank(corpus, meteor)

    def document(self) -> dict[str, Any]:
        """Return the JSON output. The first set's main figures are repeated at the top, as plain numbers."""
        first = self.sets[0]
        return {
            "format_version": FORMAT_VERSION,
            "images": len(self.corpus.images),
            "stand_ins": self.corpus.stand_ins,
            **{name: estimate.value for name, estimate in first.probabilities.items()},
            "attention_by_order": [place.attention.value for place in first.by_order],
            "size_by_order": [place.size.value for place in first.by_order],
            "sentence_statistics": asdict(first.sentence_statistics) if first.sentence_statistics else None,
            "sets": list(map(asdict, self.sets)),
            "ranking": asdict(self.ranking),
            "categories": list(map(asdict, self.categories)),
            "mapping": list(map(asdict, self.noun_analysis.mapping)),
            "notes": self.notes,
        }

    def _descriptions(self, captions: CaptionSet) -> SentencesByImage:
        return [
            [ParsedSentence(self.noun_analysis.nouns[sentence], objects) for sentence in sentences]
            for sentences, objects in zip(captions.sentences, self._objects, strict=True)
        ]

    def _score_maps(self) -> list[MapScores]:
        scores: list[MapScores] = [{metric: [] for metric in METRICS} for _ in self.descriptions]
        for image, annotated in enumerate(with_progress(self.corpus.images, "Maps")):
            maps = SentenceMaps(annotated, self.weights)
            for group, descriptions in zip(scores, self.descriptions, strict=True):
                for metric in METRICS:
                    group[metric].append([maps.scores(tuple(one.referred))[metric] for one in descriptions[image]])
        return scores

    def _set_results(self, number: int, statistics: SentenceStatistics | None) -> CaptionSetResults:
        captions, descriptions = self.corpus.sets[number], self.descriptions[number]
        category_usages = mentions.category_usages(sentences := _flatten(descriptions))
        commonest = mentions.category_usages(_flatten(self.descriptions[0]))[:CATEGORIES_BY_ORDER]
        return CaptionSetResults(
            name=captions.name,
            kind=captions.kind,
            stand_in=captions.stand_in,
            sentences=len(sentences),
            sentence_statistics=statistics,
            probabilities=mentions.probabilities(descriptions, len(self.corpus.categories)),
            by_order=mentions.by_order(descriptions),
            by_category_and_order={usage.name: mentions.by_order(descriptions, usage.name) for usage in commonest},
            named_first=mention_order_effect(descriptions, self.noun_analysis.person),
            maps={metric: mean(scores) for metric, scores in self._map_scores[number].items()},
            maps_less_first_set=self._differences_from_first_set(number),
            referral_by_noun_order=mentions.referral_by_noun_order(sentences),
            object_count_correlation=mentions.pearson(mentions.object_counts(descriptions)),
            synonyms_per_category=fmean(len(usage.nouns) for usage in category_usages) if category_usages else None,
            categories=category_usages,
        )

    def _differences_from_first_set(self, number: int) -> dict[str, Difference] | None:
        def by_image(scores: MapScores) -> Scores:
            return Scores({}, {metric: list(map(fmean, images)) for metric, images in scores.items()})

        if number == 0 or len(self.corpus.images) < MIN_IMAGES:
            return None
        return paired_differences(by_image(self._map_scores[number]), by_image(self._map_scores[0]))

    def _rank(self, whole: Corpus, meteor: bool) -> Ranking:
        """Rank the machines (Table 3), against all sentences of the first set if people wrote it."""
        references, machines = whole.sets[0], [captions for captions in whole.sets if captions.kind == "machine"]
        aucs = {one.name: one.maps["AUC"].value or 0 for one in self.sets if one.kind == "machine"}
        if not machines or references.kind != "human":
            return rank(aucs, {})
        if not find_spec("pycocoevalcap"):
            self.notes.append("There are no caption metrics. In the project's folder, run: pip install '.[train]'")
            return rank(aucs, {})
        from captioner.evaluation.caption_metrics import score_captions

        generated = {captions.name: [group[0] for group in captions.sentences] for captions in machines}
        scores = {name: score_captions(texts, references.sentences, meteor=meteor) for name, texts in generated.items()}
        return rank(aucs, {name: group.overall for name, group in scores.items()})


def _flatten(descriptions: SentencesByImage) -> Sequence[ParsedSentence]:
    return [description for group in descriptions for description in group]
