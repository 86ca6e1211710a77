"""A search request, and the parser of its text. Any text is a valid query."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import regex

from archive.documents import check_length
from archive.errors import InvalidInput
from archive.search import channels
from archive.search.filters import parse_filters
from archive.search.stop_words import foreign_stop_words
from archive.search.words import Token, needs_dictionary, spell_out_umlauts, split_words, terms

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_QUERY_CHARACTERS = 1000
MAX_QUERY_WORDS = 32
MAX_RESULT_WINDOW = 10_000  # OpenSearch's own limit on offset + limit

FIELDS: dict[str, tuple[str, ...]] = {
    "caption": (*channels.CAPTION_CHANNELS, channels.CORRECTION),
    "speech": (channels.SPEECH,),
    "screen_text": (channels.SCREEN,),
    "concepts": tuple(channels.SCORE_CHANNELS),
    "labels": (channels.LABEL,),
    "edits": (channels.CORRECTION, channels.NOTE, channels.TAG),
    "title": (channels.TITLE,),
    "description": (channels.DESCRIPTION,),
    "picture": (),
}

_QUOTES = '"“”„‟«»「」『』＂'
_QUOTED = re.compile(f"[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]")

Terms = tuple[str, ...]  # terms in a row


def check_fields(names: tuple[str, ...]) -> None:
    """Raise `InvalidInput` unless each name is a field that can be searched."""
    if unknown := [name for name in names if name not in FIELDS]:
        raise InvalidInput(f"{unknown[0]!r} is no field to search; choose from {', '.join(FIELDS)}")


@dataclass(frozen=True)
class Query:
    """The text, filters and page of one search."""

    text: str = ""
    prefix: str = ""  # of the video's key
    fields: tuple[str, ...] = ()  # none: all
    subject: bool = False
    like: str | None = None  # a shot's id
    limit: int = 20
    offset: int = 0
    where: tuple[str, ...] = ()  # filters, such as length>=5
    image: "Image | None" = None  # a still, in RGB and without black bars
    excluded: frozenset[str] = frozenset()  # the keys of videos that count as absent
    folder: str = ""  # whole names anywhere in the video's path, in any case
    still: str = ""  # in place of `image`, what `Index.encode_still` made of it
    browse: bool = False  # list every shot if there is nothing to look for, as a filter alone does

    def __post_init__(self) -> None:
        filters = (self.prefix, self.folder, self.like or "", *self.fields, *self.where)
        check_length("".join(filters), "A search's filters together")
        check_fields(self.fields)
        parse_filters(self.where)
        if bool(self.like) + bool(self.still) + (self.image is not None) > 1:
            raise InvalidInput("search by a shot or by a picture, not by both")
        if self.limit < 0 or self.offset < 0:
            raise InvalidInput("a search's limit and offset can't be negative")

    @property
    def seeks_nothing(self) -> bool:
        """Whether it has no text, shot or picture to look for."""
        return not (self.text.strip() or self.like or self.still) and self.image is None

    def searches(self, name: str) -> bool:
        return not self.fields or name in self.fields

    def channels(self) -> set[str]:
        """Return the channels of the fields that are searched."""
        return {channel for name, members in FIELDS.items() if self.searches(name) for channel in members}


@dataclass(frozen=True)
class ParsedQuery:
    """A query's text as words, quoted phrases and a sentence."""

    words: list[Terms]  # each adds to a shot's score
    quoted: list[Terms]  # each must be there
    whole: Terms  # the whole text as an optional phrase; empty if that would add nothing
    sentence: str  # for the text encoders; empty if the text has only English stop words
    foreign_stop_words: set[Terms] = field(default_factory=set)  # among `words`
    spelled_out: dict[str, str] = field(default_factory=dict)  # for each term that was typed with an umlaut

    def spellings(self, phrase: Terms) -> list[Terms]:
        """Return the terms, and again with their umlauts spelled out if they were typed with any."""
        return list(dict.fromkeys([phrase, tuple(self.spelled_out.get(term, term) for term in phrase)]))


def parse_query(text: str, max_words: int = MAX_QUERY_WORDS) -> ParsedQuery:
    """Parse the first `max_words` words of a query's text."""
    text = text.strip()[:MAX_QUERY_CHARACTERS]
    split = split_words(text)[:max_words]
    found = [token for word in split for token in word]
    quoted = [
        phrase
        for quote in _QUOTED.finditer(text)
        if (phrase := _terms([token for token in found if quote.start() < token.start < quote.end()]))
    ]
    content_words = [word for word in split if not _is_stop_word(word)]
    words, whole = list(dict.fromkeys(_words(content_words))), _terms(found)
    if not content_words:  # "to be or not to be" is worth finding, but not every "to"
        return ParsedQuery([], quoted or ([whole] if whole else []), (), "")
    is_phrase = len(words) > 1 or len(split) > 3  # "a dog" is no more than "dog"
    typed = {text[word[0].start : word[-1].end]: _terms(word) for word in split}
    return ParsedQuery(
        words,
        list(dict.fromkeys(quoted)),
        whole if is_phrase and whole not in quoted else (),
        sentence=" ".join(regex.sub(rf"[{_QUOTES}\p{{C}}]", " ", text).split()),
        foreign_stop_words={typed[word] for word in foreign_stop_words(list(typed))},
        spelled_out={
            token.term: term
            for token in found
            for term in terms(spell_out_umlauts(text[token.start : token.end]))
            if term != token.term
        },
    )


def _is_stop_word(word: list[Token]) -> bool:
    """Return whether a word counts only within a phrase. A bare Thai letter is mostly the remnant of a split name."""
    first = word[0]
    return len(word) == 1 and (first.stop or (len(first.term) == 1 and needs_dictionary(first.term)))


def _words(words: list[list[Token]]) -> list[Terms]:
    """Return the terms to match for each word. Chinese and Korean are matched by twos, and kana by threes."""
    units: list[Terms] = []
    for run in _runs(words):
        text = "".join(run)
        longest = len(run) if needs_dictionary(text) else 2 if regex.search(r"[\p{Han}\p{Hangul}]", text) else 3
        size = min(len(run), longest)
        units += [run[start : start + size] for start in range(len(run) - size + 1)]
    return units


def _runs(words: list[list[Token]]) -> list[Terms]:
    """Join neighbouring Chinese, Japanese and Korean characters, and leave other words as they are."""
    runs: list[list[Token]] = []
    for word in words:
        if runs and _is_cjk(word[0]) and _is_cjk(runs[-1][-1]) and runs[-1][-1].end == word[0].start:
            runs[-1] += word
        else:
            runs.append(list(word))
    return [_terms(run) for run in runs]


def _is_cjk(token: Token) -> bool:
    return token.unspaced and not needs_dictionary(token.term)


def _terms(found: list[Token]) -> Terms:
    return tuple(token.term for token in found)
