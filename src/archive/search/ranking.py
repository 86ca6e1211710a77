"""Turns a parsed query's words into weighted clauses and bonuses, with the numbers of `weights`."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from archive.search import weights
from archive.search.backend import Backend, Bonus, Clause
from archive.search.channels import (
    CAPTION,
    CAPTION_CHANNELS,
    CORRECTION,
    DESCRIPTION,
    PART_CHANNELS,
    PROMINENCE_CHANNELS,
    SCORE_CHANNELS,
    SPEECH,
    SPEECH_AFTER,
    TAG,
    TEXT_CHANNELS,
    TITLE,
    UNSURE_CAPTION,
    Phrase,
    join_terms,
    tag_terms,
)
from archive.search.documents import MAX_FOLLOWING_TERMS
from archive.search.query import ParsedQuery, Query, Terms
from archive.search.words import dictionary_term, needs_dictionary

NEGLIGIBLE_WEIGHT = 0.001
MIN_TITLE_DIGITS = 4  # a shorter number in a file name counts only with the query's other words
MODEL_CHANNELS = (*CAPTION_CHANNELS, *SCORE_CHANNELS)


@dataclass(frozen=True)
class WordStatistics:
    """How many shots contain one word of a query, by the kind of text."""

    spellings: list[Terms]  # as typed, and with any umlauts spelled out
    shots: int
    in_captions: int
    in_concepts: int
    in_text: int  # in any of TEXT_CHANNELS
    in_compounds: int  # there, as a part of a longer word

    @property
    def terms(self) -> Terms:
        return self.spellings[0]

    @property
    def from_model(self) -> int:
        return max(self.in_captions, self.in_concepts)

    @property
    def idf(self) -> float:
        """BM25's inverse document frequency. A word that is nowhere counts as if it were in one shot."""
        containing = min(max(self.from_model + self.in_text, 1), self.shots)
        return math.log(1 + (self.shots - containing + 0.5) / (containing + 0.5))

    @property
    def novelty(self) -> float:
        """How rarely the model uses the word: 1 for never, as with a name, and near 0 for often."""
        rare_count = 3 + self.shots / 1000
        return rare_count / (rare_count + self.from_model)


def weigh_words(query: Query, parsed: ParsedQuery, backend: Backend) -> tuple[list[Clause], list[Bonus]]:
    """Return the clauses for the query's words, quoted phrases, whole text and subject, and its bonuses."""
    allowed = query.channels()
    words = _word_statistics(parsed, backend) if parsed.words else []
    found = list(_word_clauses(words, allowed)) if words else []
    if query.subject and allowed and words and not query.searches("concepts"):  # or prominence alone would make a hit
        anywhere = (phrase for word in words for phrase in _phrases(word.spellings, allowed))
        found.append(Clause(dict.fromkeys(anywhere, NEGLIGIBLE_WEIGHT), required=True))
    if allowed:
        found += [Clause(_phrase_weights(parsed.spellings(each), allowed), required=True) for each in parsed.quoted]
    if parsed.whole:
        found.append(Clause(_phrase_weights(parsed.spellings(parsed.whole), allowed & _channels_with_all(words))))
    if query.subject:
        found += _subject_clauses(words, parsed.whole)
    return [clause for clause in found if clause.weights or clause.required], _bonuses(words, allowed)


def _phrases(spellings: list[Terms], channels: Iterable[str]) -> list[Phrase]:
    return [tag_terms(channel, spelling) for channel in channels for spelling in spellings]


def _word_statistics(parsed: ParsedQuery, backend: Backend) -> list[WordStatistics]:
    """Count the query's words. Another language's stop word is left out, unless the model uses it or it is alone."""
    kinds = (CAPTION_CHANNELS, SCORE_CHANNELS, TEXT_CHANNELS, PART_CHANNELS.values())
    spellings = [parsed.spellings(word) for word in parsed.words]
    shots, counts = backend.document_frequencies([_phrases(each, kind) for each in spellings for kind in kinds])
    words = [
        WordStatistics(each, shots, *counts[place * len(kinds) : (place + 1) * len(kinds)])
        for place, each in enumerate(spellings)
    ]
    return [word for word in words if word.from_model or word.terms not in parsed.foreign_stop_words] or words


def _word_clauses(words: list[WordStatistics], allowed: set[str]) -> Iterator[Clause]:
    """Yield two clauses a word: one for concepts, which are separate evidence, and one for the best of the texts."""
    total = sum(word.idf for word in words)
    # One odd word in a description of a picture is no name, and a chance mention of it should count for little.
    name_share = sum(word.idf * word.novelty for word in words) / total / max(word.novelty for word in words)
    captions = {CAPTION: weights.CAPTION_WEIGHT, UNSURE_CAPTION: weights.UNSURE_CAPTION_WEIGHT}
    concepts = dict(zip(SCORE_CHANNELS, weights.CONCEPT_WEIGHTS, strict=True))
    for word in words:
        texts = _text_weights(word, weights.TEXT_WEIGHT + weights.NAME_WEIGHT * word.novelty * name_share, allowed)
        texts |= {channel: weight for channel, weight in captions.items() if word.in_captions and channel in allowed}
        shown = {channel: weight for channel, weight in concepts.items() if word.in_concepts and channel in allowed}
        for by_channel in (texts, shown):
            yield _word_clause(word, {channel: weight * word.idf / total for channel, weight in by_channel.items()})


def _text_weights(word: WordStatistics, weight: float, allowed: set[str]) -> dict[str, float]:
    """Weight a word in each allowed channel of people's text, whole and as a part of a compound."""
    by_channel = {channel: weight for channel in TEXT_CHANNELS if channel in allowed and channel != TITLE}
    if DESCRIPTION in allowed:
        by_channel[DESCRIPTION] *= weights.DESCRIPTION_FACTOR
    text = "".join(word.terms)
    if TITLE in allowed and not (text.isdigit() and len(text) < MIN_TITLE_DIGITS):
        by_channel[TITLE] = weights.TITLE_FACTOR * weight
    parts = {PART_CHANNELS[channel]: weights.COMPOUND_PART_FACTOR * weight for channel in by_channel}
    return (by_channel if word.in_text else {}) | (parts if word.in_compounds else {})


def _word_clause(word: WordStatistics, by_channel: dict[str, float]) -> Clause:
    """Match one word in each of the weighted channels.

    A word of an unspaced alphabet also matches by its letters, because the dictionary may split a sentence differently
    from the query, or keep a compound whole.
    """
    factors = dict.fromkeys(word.spellings, 1.0)
    if needs_dictionary(word.terms[0]):
        factors = {word.terms: weights.PART_OF_WORD_FACTOR, (dictionary_term(word.terms),): 1.0}
    return Clause(
        {
            tag_terms(channel, terms): factor * weight
            for channel, weight in by_channel.items()
            for terms, factor in factors.items()
        }
    )


def _bonuses(words: list[WordStatistics], allowed: set[str]) -> list[Bonus]:
    """Reward a shot whose correction and tags, or whose video's title and key, hold every word of the query."""
    if not words or not all(word.in_text for word in words):
        return []
    novelty = sum(word.novelty for word in words) / len(words)
    rewards = [({CORRECTION, TAG}, weights.EDITS_BONUS), ({TITLE}, weights.TITLE_BONUS * novelty)]
    return [
        Bonus([_phrases(word.spellings, channels & allowed) for word in words], weight)
        for channels, weight in rewards
        if channels & allowed
    ]


def _channels_with_all(words: list[WordStatistics]) -> set[str]:
    """Return the channels that have every word. A phrase search in the others would be slow and find nothing."""
    return {
        *(TEXT_CHANNELS if all(w.in_text for w in words) else ()),
        *(CAPTION_CHANNELS if all(w.in_captions for w in words) else ()),
    }


def _phrase_weights(spellings: list[Terms], allowed: set[str]) -> dict[Phrase, float]:
    """Weight a phrase in each allowed channel, and in each way that a cut can split it in speech."""
    spoken = _phrases(spellings, allowed.intersection(TEXT_CHANNELS))
    for phrase in spellings if SPEECH in allowed else ():
        cuts = range(max(len(phrase) - MAX_FOLLOWING_TERMS, 1), len(phrase))
        spoken += [tag_terms(SPEECH, phrase[:cut]) + tag_terms(SPEECH_AFTER, phrase[cut:]) for cut in cuts]
    guessed = _phrases(spellings, allowed.intersection(MODEL_CHANNELS))
    described = _phrases(spellings, allowed & {DESCRIPTION})
    return (
        dict.fromkeys(spoken, weights.TEXT_PHRASE_WEIGHT)
        | dict.fromkeys(described, weights.DESCRIPTION_FACTOR * weights.TEXT_PHRASE_WEIGHT)
        | dict.fromkeys(guessed, weights.CAPTION_PHRASE_WEIGHT)
    )


def _subject_clauses(words: list[WordStatistics], whole: Terms) -> list[Clause]:
    """Require a word to be a prominent concept or in a correction. Return nothing if no word is a known concept."""
    grades = PROMINENCE_CHANNELS | {CORRECTION: 0.5}
    labels = [join_terms(word.terms) for word in words if word.in_concepts]
    if not labels:
        return []
    labels += [join_terms(first + second) for first, second in pairwise(labels)]
    labels += [join_terms(whole)] if whole else []
    prominent = {tag_terms(grade, label): minimum for label in labels for grade, minimum in grades.items()}
    return [Clause({phrase: weights.SUBJECT_WEIGHT * each for phrase, each in prominent.items()}, required=True)]
