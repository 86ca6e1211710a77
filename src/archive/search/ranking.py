"""Turns a parsed query into weighted clauses. Weights are in units of cosine, and were tuned on COCO's val split."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from archive.search.backend import Backend, Clause
from archive.search.channels import (
    CAPTION,
    CORRECTION,
    PROMINENCE_CHANNELS,
    SCORE_CHANNELS,
    SPEECH,
    SPEECH_AFTER,
    TEXT_CHANNELS,
    Phrase,
    join_terms,
    tag_terms,
)
from archive.search.documents import MAX_FOLLOWING_TERMS
from archive.search.query import ParsedQuery, Query, Terms
from archive.search.words import dictionary_term, needs_dictionary

MIN_SIMILARITY = 0.3  # a lower cosine between a query and a picture is noise
MIN_LIKE_SIMILARITY = 0.4  # the same between two pictures

# Each is shared out among the query's words, the rarer taking more.
CAPTION_WEIGHT = 0.03
CONCEPT_WEIGHTS = dict(zip(SCORE_CHANNELS, (0.07, 0.105, 0.13, 0.15), strict=True))
TEXT_WEIGHT = 0.2
NAME_WEIGHT = 0.75  # added for a word that the model seldom uses, as no picture can stand in for a name
PART_OF_WORD_FACTOR = 0.5  # for a Thai, Lao, Khmer or Burmese word that is found only inside a longer one

SUBJECT_WEIGHT = 0.4  # times the prominence
TEXT_PHRASE_WEIGHT = 0.5
CAPTION_PHRASE_WEIGHT = 0.05
NEGLIGIBLE_WEIGHT = 0.001

MODEL_CHANNELS = (CAPTION, *SCORE_CHANNELS)


@dataclass(frozen=True)
class WordStatistics:
    """How many shots contain one word of a query, by the kind of text."""

    terms: Terms
    in_captions: int
    in_concepts: int
    in_text: int  # in any of TEXT_CHANNELS
    shots: int

    @property
    def idf(self) -> float:
        """BM25's inverse document frequency. A word that is nowhere counts as if it were in one shot."""
        containing = min(max(max(self.in_captions, self.in_concepts) + self.in_text, 1), self.shots)
        return math.log(1 + (self.shots - containing + 0.5) / (containing + 0.5))

    @property
    def novelty(self) -> float:
        """How rarely the model uses the word: 1 for never, as with a name, and near 0 for often."""
        rare_count = 3 + self.shots / 1000
        return rare_count / (rare_count + max(self.in_captions, self.in_concepts))


def build_clauses(query: Query, parsed: ParsedQuery, backend: Backend) -> list[Clause]:
    """Return the clauses for the query's words, its quoted phrases, its text as a phrase, and its subject."""
    allowed = query.channels()
    words = _word_statistics(parsed.words, backend)
    found = list(_word_clauses(words, allowed)) if words else []
    if query.subject and allowed and words and not query.searches("concepts"):  # or prominence alone would make a hit
        found.append(
            Clause({tag_terms(c, word.terms): NEGLIGIBLE_WEIGHT for c in allowed for word in words}, required=True)
        )
    if allowed:
        found += [Clause(_phrase_weights(phrase, allowed), required=True) for phrase in parsed.quoted]
    if parsed.whole:
        found.append(Clause(_phrase_weights(parsed.whole, allowed & _channels_with_all(words))))
    if query.subject:
        found += _subject_clauses(words)
    return [clause for clause in found if clause.weights or clause.required]


def _word_statistics(words: list[Terms], backend: Backend) -> list[WordStatistics]:
    kinds = ((CAPTION,), SCORE_CHANNELS, TEXT_CHANNELS)
    shots, counts = backend.document_frequencies(
        [[tag_terms(c, word) for c in kind] for word in words for kind in kinds]
    )
    each = zip(words, counts[0::3], counts[1::3], counts[2::3], strict=True)
    return [
        WordStatistics(word, in_captions, in_concepts, in_text, shots)
        for word, in_captions, in_concepts, in_text in each
    ]


def _word_clauses(words: list[WordStatistics], allowed: set[str]) -> Iterator[Clause]:
    """Yield two clauses a word: one for concepts, which are separate evidence, and one for the best of the texts."""
    total = sum(word.idf for word in words)
    # One odd word in a description of a picture is no name, and a chance mention of it should count for little.
    name_share = sum(word.idf * word.novelty for word in words) / total / max(word.novelty for word in words)
    for word in words:
        said = dict.fromkeys(
            TEXT_CHANNELS if word.in_text else (), TEXT_WEIGHT + NAME_WEIGHT * word.novelty * name_share
        )
        said |= {CAPTION: CAPTION_WEIGHT} if word.in_captions else {}
        share = word.idf / total
        for weights in (said, CONCEPT_WEIGHTS if word.in_concepts else {}):
            yield _word_clause(word.terms, {c: share * weight for c, weight in weights.items() if c in allowed})


def _word_clause(terms: Terms, weights: dict[str, float]) -> Clause:
    """Match one word in each of the weighted channels.

    A word of an unspaced alphabet also matches by its letters, because the dictionary may split a sentence differently
    from the query, or keep a compound whole.
    """
    if not needs_dictionary(terms[0]):
        return Clause({tag_terms(channel, terms): weight for channel, weight in weights.items()})
    by_letters = {tag_terms(channel, terms): PART_OF_WORD_FACTOR * weight for channel, weight in weights.items()}
    whole = {tag_terms(channel, [dictionary_term(terms)]): weight for channel, weight in weights.items()}
    return Clause(by_letters | whole)


def _channels_with_all(words: list[WordStatistics]) -> set[str]:
    """Return the channels that have every word. A phrase search in the others would be slow and find nothing."""
    return {
        *(TEXT_CHANNELS if all(w.in_text for w in words) else ()),
        *([CAPTION] if all(w.in_captions for w in words) else []),
    }


def _phrase_weights(phrase: Terms, allowed: set[str]) -> dict[Phrase, float]:
    """Weight a phrase in each allowed channel, and in each way that a cut can split it in speech."""
    channels = dict.fromkeys(TEXT_CHANNELS, TEXT_PHRASE_WEIGHT) | dict.fromkeys(MODEL_CHANNELS, CAPTION_PHRASE_WEIGHT)
    weights = {tag_terms(channel, phrase): weight for channel, weight in channels.items() if channel in allowed}
    for cut in range(max(len(phrase) - MAX_FOLLOWING_TERMS, 1), len(phrase)) if SPEECH in allowed else ():
        weights[tag_terms(SPEECH, phrase[:cut]) + tag_terms(SPEECH_AFTER, phrase[cut:])] = TEXT_PHRASE_WEIGHT
    return weights


def _subject_clauses(words: list[WordStatistics]) -> list[Clause]:
    """Require a word to be a prominent concept or in a correction. Return nothing if no word is a known concept."""
    grades = PROMINENCE_CHANNELS | {CORRECTION: 0.5}
    labels = [word.terms for word in words if word.in_concepts]
    labels += [join_terms(first + second) for first, second in pairwise(labels)]
    weights = {
        tag_terms(grade, label): SUBJECT_WEIGHT * minimum for label in labels for grade, minimum in grades.items()
    }
    return [Clause(weights, required=True)] if labels else []
