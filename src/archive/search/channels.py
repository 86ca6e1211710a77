"""Flattens a shot into one line of tagged terms, such as `c_dog s_hello`, which is all that a backend matches.

A term's tag is its channel: the kind of text that it came from and, for a concept, its grade of score or prominence. So
a backend needs no notion of fields, and reads only the postings of the channels that a query asks for.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from archive.search.documents import Document
from archive.search.words import compound_parts, dictionary_terms, spell_out_umlauts, terms

CAPTION, UNSURE_CAPTION, CORRECTION, NOTE, TAG = "c", "u", "e", "n", "t"
SPEECH, SPEECH_AFTER, SCREEN, LABEL, TITLE, DESCRIPTION = "s", "a", "o", "b", "f", "d"
CAPTION_CHANNELS = (CAPTION, UNSURE_CAPTION)
# Text that people wrote or said, or that a plugin added, as against the caption model's guesses.
TEXT_CHANNELS = (CORRECTION, NOTE, TAG, SPEECH, SCREEN, LABEL, TITLE, DESCRIPTION)
# For each of those, the channel of the beginnings and ends of its long words.
PART_CHANNELS = {channel: f"{channel}x" for channel in TEXT_CHANNELS}

# Each grade's channel, and the minimum score or prominence that earns it.
SCORE_CHANNELS = {"l0": 0.0, "l1": 0.15, "l2": 0.35, "l3": 0.65}
PROMINENCE_CHANNELS = {f"p{tenths}": (tenths + 0.5) / 10 for tenths in range(3, 9)}  # settings seldom reach 0.35
MIN_SUBJECT_SCORE = 0.15  # a concept below this is mostly a look-alike, whose prominence is that of something else
_MIN_SCORES, _MIN_PROMINENCES = list(SCORE_CHANNELS.values()), list(PROMINENCE_CHANNELS.values())

PHRASE_BREAK = "_"  # ends a passage, so that no phrase matches across two
_SHARED_FIELDS = {"concepts", "title", "file_name"}  # short texts that recur from shot to shot

Phrase = tuple[str, ...]  # tagged terms in a row


class Passage(NamedTuple):
    """One text of a shot, with the field that a match reports and the channel that its terms are tagged with."""

    field: str
    channel: str
    text: str


def tag_terms(channel: str, words: Iterable[str]) -> Phrase:
    """Prefix each term with the channel's tag."""
    return tuple([f"{channel}_{word}" for word in words])


def join_terms(words: Iterable[str]) -> tuple[str]:
    """Join a concept's terms into one, so that the subject "hot dog" doesn't match "dog"."""
    return ("".join(words),)


def passages(document: Document) -> Iterator[Passage]:
    """Yield a shot's searchable texts, in the order in which matches are listed."""
    if document.corrected:
        yield Passage("correction", CORRECTION, document.caption)
    yield from (Passage("tags", TAG, tag) for tag in document.tags)
    yield from (Passage("labels", LABEL, text) for text in document.labels)
    yield Passage("note", NOTE, document.note)
    yield Passage("screen_text", SCREEN, " ".join(document.screen_text))  # a title runs on from line to line
    yield Passage("speech", SPEECH, document.speech)
    yield from (Passage("title", TITLE, text) for text in (document.title, *document.other_titles))
    yield from (Passage("description", DESCRIPTION, text) for text in document.descriptions)
    yield Passage("file_name", TITLE, document.key)
    for text in document.other_captions if document.corrected else (document.caption, *document.other_captions):
        is_unsure = document.corrected or text in document.unsure_captions
        yield Passage("caption", UNSURE_CAPTION if is_unsure else CAPTION, text)
    for concept in document.concepts:
        prominence = concept.prominence if concept.score >= MIN_SUBJECT_SCORE else 0
        grades = bisect_right(_MIN_SCORES, concept.score), bisect_right(_MIN_PROMINENCES, prominence)
        yield from _concept_passages(concept.label, grades)


def term_line(document: Document) -> str:
    """Return all of a shot's tagged terms, separated by spaces."""
    lines = (
        (_shared_line if passage.field in _SHARED_FIELDS else _line)(passage, _following(document, passage))
        for passage in passages(document)
        if passage.text
    )
    return " ".join(lines)


def passage_phrases(document: Document, passage: Passage) -> list[Phrase]:
    """Return a passage's tagged terms, and again with its umlauts spelled out if it has any."""
    return _phrases(passage, _following(document, passage))


def _following(document: Document, passage: Passage) -> str:
    """Return the text that a passage runs on into. For speech, that is the words after the shot."""
    return document.speech_after if passage.channel == SPEECH else ""


def _line(passage: Passage, following: str) -> str:
    line = [term for phrase in _phrases(passage, following) for term in (*phrase, PHRASE_BREAK)]
    if passage.channel in TEXT_CHANNELS:
        line += tag_terms(passage.channel, dictionary_terms(passage.text))
        line += tag_terms(PART_CHANNELS[passage.channel], compound_parts(passage.text))
    return " ".join(line)


_shared_line = lru_cache(1 << 14)(_line)


def _phrases(passage: Passage, following: str) -> list[Phrase]:
    phrases = []
    texts = passage.text, following
    for own, after in dict.fromkeys([texts, tuple(map(spell_out_umlauts, texts))]):
        words = join_terms(terms(own)) if passage.channel in PROMINENCE_CHANNELS else terms(own)
        phrases.append(tag_terms(passage.channel, words) + tag_terms(SPEECH_AFTER, terms(after)))
    return phrases


@lru_cache(1 << 14)
def _concept_passages(label: str, grades: tuple[int, int]) -> list[Passage]:
    """Return a concept's passages for its grades of score and of prominence. Grades count from 1, and 0 earns none."""
    kinds = zip((SCORE_CHANNELS, PROMINENCE_CHANNELS), grades, strict=True)
    return [Passage("concepts", list(channels)[grade - 1], label) for channels, grade in kinds if grade]
