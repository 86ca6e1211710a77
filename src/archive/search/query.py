"""What is asked, and how its text is read. No text is an error."""

import re
from dataclasses import dataclass

import regex

from archive.errors import InvalidInput
from archive.search import channels
from archive.search.words import Token, tokens

QUERY_CHARACTERS = 1000
QUERY_TERMS = 32
DEEPEST = 10_000  # OpenSearch's own limit on offset + limit

FIELDS: dict[str, tuple[str, ...]] = {
    "caption": (channels.CAPTION, channels.CORRECTION),
    "speech": (channels.SPEECH,),
    "screen_text": (channels.SCREEN,),
    "concepts": tuple(channels.LIKELIHOODS),
    "edits": (channels.CORRECTION, channels.NOTE, channels.TAG),
    "picture": (),
}

_QUOTES = '"“”„‟«»「」『』＂'
_QUOTED = re.compile(f"[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]")

Words = tuple[str, ...]  # terms in a row


@dataclass(frozen=True)
class Query:
    text: str = ""
    prefix: str = ""  # of the video's key
    fields: tuple[str, ...] = ()  # none: all
    subject: bool = False
    like: str | None = None  # a shot's id
    limit: int = 20
    offset: int = 0

    def __post_init__(self) -> None:
        if unknown := [name for name in self.fields if name not in FIELDS]:
            raise InvalidInput(f"{unknown[0]!r} is no field to search; choose from {', '.join(FIELDS)}")
        if self.limit < 0 or self.offset < 0:
            raise InvalidInput("a search's limit and offset can't be negative")

    def searches(self, field: str) -> bool:
        return not self.fields or field in self.fields

    def channels(self) -> set[str]:
        return {channel for field, members in FIELDS.items() if self.searches(field) for channel in members}


@dataclass(frozen=True)
class Reading:
    words: list[Words]  # each adds to a shot's score
    quoted: list[Words]  # each must be there
    whole: Words  # all of it, which is better still found in a row; empty if the words or the quotes say as much
    sentence: str  # for the sentence encoder; empty if it could make nothing of it


def read(text: str) -> Reading:
    text = text.strip()[:QUERY_CHARACTERS]
    found = list(tokens(text))[:QUERY_TERMS]
    quoted = [
        phrase
        for quote in _QUOTED.finditer(text)
        if (phrase := _terms([token for token in found if quote.start() < token.start < quote.end()]))
    ]
    telling = [token for token in found if not token.stop]
    words, whole = list(dict.fromkeys(_words(telling))), _terms(found)
    if not telling:  # "to be or not to be" is worth finding, but not every "to"
        return Reading([], quoted or ([whole] if whole else []), (), "")
    idiom = len(words) > 1 or len(whole) > 3  # "a dog" is no more than "dog"
    legible = any(regex.search(r"\p{Latin}", token.term) for token in telling)
    sentence = " ".join(regex.sub(rf"[{_QUOTES}\p{{C}}]", " ", text).split()) if legible else ""
    return Reading(words, list(dict.fromkeys(quoted)), whole if idiom and whole not in quoted else (), sentence)


def _words(found: list[Token]) -> list[Words]:
    """Where no spaces mark the words, any few characters in a row may be one: two in Chinese, more in Thai."""
    words: list[Words] = []
    for run in _runs(found):
        size = min(len(run), 2 if regex.search(r"[\p{Han}\p{Hangul}]", "".join(run)) else 3)
        words += [run[start : start + size] for start in range(len(run) - size + 1)]
    return words


def _runs(found: list[Token]) -> list[Words]:
    runs: list[list[Token]] = []
    for token in found:
        if runs and token.unspaced and runs[-1][-1].unspaced and runs[-1][-1].end == token.start:
            runs[-1].append(token)
        else:
            runs.append([token])
    return [_terms(run) for run in runs]


def _terms(found: list[Token]) -> Words:
    return tuple(token.term for token in found)
