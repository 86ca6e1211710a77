"""Section 3's mapping from nouns to object categories (VOS), and the nouns of a sentence in their order."""

import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from captioner.analysis.language.tagging import TaggedWord, normalise_phrase, singular

LEXICON = tomllib.loads(Path(__file__).with_name("lexicon.toml").read_text("utf-8"))
MAX_PHRASE_WORDS = 4  # words
MIN_SIMILARITY = 0.8  # the paper's 0.18, in word2vec, only made a list for a person to check
TAGS_BEFORE_NOUN = (
    "AT",
    "AJ",
    "CJC",
    "CRD",
    "DPS",
    "PR",
    "PUN",
)  # the tagger sometimes finds a verb there all the same

Embed = Callable[[Sequence[str]], NDArray[np.float32]]


@dataclass(frozen=True)
class NounLink:
    """The category that a noun names, and how that was decided."""

    category: str | None  # None for a noun that names no annotated object
    source: Literal["name", "lexicon", "similarity", "file"] | None = None
    nearest: str | None = None  # the category most like it, as a hint to whoever corrects the mapping
    similarity: float | None = None


NounLinks = Mapping[str, NounLink]


def map_nouns(
    sentences: Sequence[Sequence[TaggedWord]], categories: Sequence[str], corrections: NounLinks, embed: Embed | None
) -> dict[str, NounLink]:
    """Link each noun to a category: by corrections, category names, the lexicon, or else embedding similarity."""
    built_in = _lexicon_links(categories) | _name_links(categories)
    links = built_in | dict(corrections)
    new = sorted({noun for words in sentences for noun in find_nouns(words, links)} - links.keys())
    anchors = {phrase: link.category for phrase, link in built_in.items() if link.category}
    if embed and new and anchors:
        return links | dict(_similarity_links(new, anchors, embed))
    return links | dict.fromkeys(new, NounLink(None))


def find_nouns(words: Sequence[TaggedWord], links: NounLinks) -> Iterator[str]:
    """Yield a sentence's nouns, as `links` spells them or else in the singular.

    The longest known phrase wins, so "hot dog" doesn't yield "dog".
    """
    start = 0
    while start < len(words):
        length, known = _longest_known(words[start : start + MAX_PHRASE_WORDS], links)
        names_object = known is not None and links[known].category is not None
        if length > 1 or _is_noun(words, start, names_object):
            yield known or singular(normalise_phrase(words[start].text))
        start += length


def _longest_known(words: Sequence[TaggedWord], links: NounLinks) -> tuple[int, str | None]:
    for length in range(len(words), 0, -1):
        phrase = " ".join(word.text for word in words[:length]).replace("-", " ")
        for spelling in (phrase, phrase.removesuffix("s")):
            if spelling in links:
                return length, spelling
        if words[length - 1].is_noun and (spelling := singular(phrase)) in links:
            return length, spelling
    return 1, None


def _is_noun(words: Sequence[TaggedWord], place: int, names_object: bool) -> bool:
    word = words[place]
    if word.text in LEXICON["modifiers"] and _precedes_noun(words[place + 1 : place + 3]):
        return False
    if word.is_verb and place > 0 and not words[place - 1].tag.startswith(TAGS_BEFORE_NOUN):
        return False
    return word.text[0].isalnum() and (word.is_noun or names_object)


def _precedes_noun(following: Sequence[TaggedWord]) -> bool:
    """Whether a noun follows, as after `orange` in `orange and white cat`, but not in `baby sleeping`."""
    match following:
        case [TaggedWord(tag="CJC"), second]:
            return second.is_adjective
        case [first, *_]:
            return (first.is_noun or first.is_adjective or first.tag == "UNC") and not first.text.endswith("ing")
    return False


def _name_links(categories: Sequence[str]) -> dict[str, NounLink]:
    singulars = {singular(normalise_phrase(category)): NounLink(category, "name") for category in categories}
    return singulars | {normalise_phrase(category): NounLink(category, "name") for category in categories}


def _lexicon_links(categories: Sequence[str]) -> dict[str, NounLink]:
    """Link the lexicon's words. Those for a category that this data set lacks link to no category."""
    named = _name_links(categories)
    links = dict.fromkeys(LEXICON["unrelated"], NounLink(None, "lexicon"))
    for heading, others in LEXICON["synonyms"].items():
        category = next((named[name].category for name in _phrases(heading) if name in named), None)
        links |= dict.fromkeys(_phrases(f"{heading}, {others}"), NounLink(category, "lexicon"))
    return links


def _phrases(listed: str) -> list[str]:
    return list(filter(None, map(normalise_phrase, listed.split(","))))


def _similarity_links(nouns: Sequence[str], anchors: Mapping[str, str], embed: Embed) -> Iterator[tuple[str, NounLink]]:
    phrases = list(anchors)
    for noun, cosines in zip(nouns, embed(nouns) @ embed(phrases).T, strict=True):
        phrase, similarity = phrases[cosines.argmax()], round(float(cosines.max()), 2)
        is_topic = noun.endswith("ing") or noun in phrase.split()[:-1]  # "skiing" and "tennis" name no object
        if similarity >= MIN_SIMILARITY and not is_topic:
            yield noun, NounLink(anchors[phrase], "similarity", anchors[phrase], similarity)
        else:
            yield noun, NounLink(None, None, anchors[phrase], similarity)
