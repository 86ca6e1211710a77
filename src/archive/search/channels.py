"""A shot as one line of tagged terms, such as `c_dog s_hello`, which is all that a backend needs to match.

The tag names the channel that a term came by, and for a concept also its grade. So a backend knows nothing of fields,
and reads no more postings than those of the channels asked for.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from archive.search.documents import Document, Label
from archive.search.words import terms

CAPTION, CORRECTION, NOTE, TAG, SPEECH, SPEECH_AFTER, SCREEN = "c", "e", "n", "t", "s", "a", "o"
STATED = (CORRECTION, NOTE, TAG, SPEECH, SCREEN)  # what people wrote or said, as against what a model saw

# Each grade's channel, and the least score or prominence that earns it.
LIKELIHOODS = {"l0": 0.0, "l1": 0.15, "l2": 0.35, "l3": 0.65}
PROMINENCES = {f"p{tenths}": (tenths + 0.5) / 10 for tenths in range(3, 9)}  # settings seldom reach 0.35
LIKELY = 0.15  # a concept below this is mostly a look-alike, whose prominence is that of something else

BREAK = "_"  # no phrase runs across it

Phrase = tuple[str, ...]  # tagged terms in a row


class Passage(NamedTuple):
    field: str
    channel: str
    text: str


def tagged(channel: str, words: Iterable[str]) -> Phrase:
    return tuple([f"{channel}_{word}" for word in words])


def joined(words: Iterable[str]) -> tuple[str]:
    """A subject's name is one term, so that a hot dog is not taken for a dog."""
    return ("".join(words),)


def passages(document: Document) -> Iterator[Passage]:
    """In the order in which they explain a hit."""
    if document.corrected:
        yield Passage("correction", CORRECTION, document.caption)
    yield from (Passage("tags", TAG, tag) for tag in document.tags)
    yield Passage("note", NOTE, document.note)
    yield Passage("screen_text", SCREEN, " ".join(document.screen_text))  # a title runs on from line to line
    yield Passage("speech", SPEECH, document.speech)
    if not document.corrected:
        yield from (Passage("caption", CAPTION, text) for text in (document.caption, *document.other_captions))
    for concept in document.concepts:
        yield from (Passage("concepts", channel, concept.label) for channel in _grades(concept))


def line(document: Document) -> str:
    parts: list[str] = []
    for passage in passages(document):
        if passage.text:
            words = terms(passage.text)
            parts += tagged(passage.channel, joined(words) if passage.channel in PROMINENCES else words)
            parts += tagged(SPEECH_AFTER, terms(document.speech_after)) if passage.channel == SPEECH else ()
            parts.append(BREAK)
    return " ".join(parts)


def _grades(concept: Label) -> Iterator[str]:
    prominence = concept.prominence if concept.score >= LIKELY else 0
    for grades, value in ((LIKELIHOODS, concept.score), (PROMINENCES, prominence)):
        for channel, least in reversed(grades.items()):
            if value >= least:
                yield channel
                break
