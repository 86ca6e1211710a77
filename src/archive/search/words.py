"""Text becomes terms, in one way for shots and queries and for every backend."""

import threading
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import regex
import Stemmer

TERM_CHARACTERS = 48
STOP_WORDS = frozenset(
    "a an and are as at be been being but by d for from had has have he her his i in into is it its ll m of on onto "  # noqa: SIM905
    "or re she so some than that the their them then there these they this those to ve was we were while with you "
    "your".split()
)
PLURALS = {
    "buses": "bus", "calves": "calf", "children": "child", "feet": "foot", "geese": "goose", "halves": "half",
    "hooves": "hoof", "knives": "knife", "leaves": "leaf", "loaves": "loaf", "men": "man", "mice": "mouse",
    "oxen": "ox", "people": "person", "scarves": "scarf", "shelves": "shelf", "teeth": "tooth", "thieves": "thief",
    "wives": "wife", "wolves": "wolf", "women": "woman",
} | {
    f"{kind}men": f"{kind}man"
    for kind in ("air", "business", "camera", "fire", "fisher", "gentle", "horse", "police", "sea", "snow", "work")
}  # fmt: skip

# Scripts that put no spaces between words, and Korean, which puts none before its particles.
_UNSPACED = r"[[\p{Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&[\p{L}\p{Nl}]]"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_TOKEN = regex.compile(
    rf"(?V1)(?<unspaced>\p{{Hangul_Syllable_Type=L}}\X|{_UNSPACED}[\p{{M}}ﾞﾟ]*)"
    rf"|\d{{1,3}}(?:,\d{{3}})+(?!\d)|(?:\p{{Latin}}\.)+\p{{Latin}}(?!{_LETTER})"  # 1,000 and U.S.
    rf"|(?:[oO]['’])?{_LETTER}[{_LETTER}\p{{M}}\u00ad\u200c\u200d]*(?:['’][sStT](?!{_LETTER}))?"
    r"|[\p{Extended_Pictographic}--[©®™]]"
)
# Accents, and the vowel points of Arabic and Hebrew. The marks of Indic scripts and of kana are part of the spelling.
_OPTIONAL = regex.compile(
    r"(?V1)[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\ufe00-\ufe0f]|['’]s$|[^\p{L}\p{N}\p{M}\p{So}]"
)
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"})

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()


class Token(NamedTuple):
    term: str
    start: int
    end: int
    stop: bool
    unspaced: bool  # one character of a script without spaces


def tokens(text: str) -> Iterator[Token]:
    for found in _TOKEN.finditer(text):
        term, stop = _term(found[0])
        if term:
            yield Token(term, found.start(), found.end(), stop, found.lastgroup == "unspaced")


def terms(text: str) -> list[str]:
    return [term for piece in text.split() for term in _piece_terms(piece)]


@lru_cache(1 << 16)
def _piece_terms(piece: str) -> tuple[str, ...]:
    """Most of what stands between two spaces has been seen before."""
    return tuple(token.term for token in tokens(piece))


@lru_cache(1 << 16)
def _term(word: str) -> tuple[str, bool]:
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFKD", word).casefold()).translate(_PLAIN_LETTERS)
    bare = unicodedata.normalize("NFC", bare)[:TERM_CHARACTERS]
    with _stemming:
        return _stemmer.stemWord(PLURALS.get(bare, bare)), bare in STOP_WORDS
