"""Tokenises text into case-folded, stemmed terms, in the same way for shots, queries and all backends."""

import re
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import regex
import Stemmer
from icu4py.breakers import WordBreaker

from archive.search.stop_words import ENGLISH_STOP_WORDS

MAX_TERM_CHARACTERS = 48
MIN_COMPOUND_LETTERS = 8
MIN_PART_LETTERS = 4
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
# Those among them that have an alphabet, so that only a dictionary can tell where a word ends.
_DICTIONARY_RUN = regex.compile(r"(?V1)[[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&[\p{L}\p{M}]]+")
_LETTER, _DIGIT = rf"[\p{{L}}--{_UNSPACED}]", rf"[\p{{N}}--{_UNSPACED}]"
_TOKEN = regex.compile(
    rf"(?V1)(?<unspaced>\p{{Hangul_Syllable_Type=L}}\X|{_UNSPACED}[\p{{M}}ﾞﾟ]*)"
    rf"|\d{{1,3}}(?:,\d{{3}})+(?!\d)|(?:\p{{Latin}}\.)+\p{{Latin}}(?!{_LETTER})"  # 1,000 and U.S.
    rf"|{_DIGIT}+(?:['’]?[sS](?!{_LETTER}))?"  # apart from letters, so that SCENE12 is "scene 12"
    rf"|(?:[oO]['’])?{_LETTER}[{_LETTER}\p{{M}}\u00ad\u200c\u200d]*(?:['’][sStT](?!{_LETTER}))?"
    r"|[\p{Extended_Pictographic}--[©®™]]"
)
_PIECE = re.compile(r"\S+")
# Accents, and the vowel points of Arabic and Hebrew. The marks of Indic scripts and of kana are part of the spelling.
_IGNORED_MARKS = regex.compile(
    r"(?V1)[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\ufe00-\ufe0f]|['’]s$|[^\p{L}\p{N}\p{M}\p{So}]"
)
_ACCENTS = regex.compile(r"[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"})
_SPELLED_OUT = {"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"}
_UMLAUTS = str.maketrans(_SPELLED_OUT | {letter.upper(): pair.title() for letter, pair in _SPELLED_OUT.items()})

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()


class Token(NamedTuple):
    """A term, and its start and end in the text in code points."""

    term: str
    start: int
    end: int
    stop: bool
    unspaced: bool  # one character of a script without spaces


def tokens(text: str) -> Iterator[Token]:
    """Yield a text's tokens. In a script without spaces, each letter with its marks is one."""
    for found in _TOKEN.finditer(text):
        term, stop = _term(found[0])
        if term:
            yield Token(term, found.start(), found.end(), stop, found.lastgroup == "unspaced")


def terms(text: str) -> list[str]:
    """Return the terms of `tokens`, faster."""
    return [term for piece in text.split() for term in _piece_terms(piece)]


def first_terms(text: str, count: int) -> str:
    """Return the start of a text, to the end of its first `count` terms."""
    end = 0
    for piece in _PIECE.finditer(text):
        if ends := _piece_ends(piece[0])[:count]:
            end, count = piece.start() + ends[-1], count - len(ends)
        if not count:
            break
    return text[:end]


def split_words(text: str) -> list[list[Token]]:
    """Group a text's tokens into words. One has several if it is Thai, Lao, Khmer or Burmese, or like SCENE12."""
    inside_word: set[int] = set()
    for run in _DICTIONARY_RUN.finditer(text):
        boundaries = set(accumulate(map(len, WordBreaker(run[0], "und")), initial=run.start()))
        inside_word.update(set(range(run.start(), run.end())) - boundaries)
    words: list[list[Token]] = []
    for token in tokens(text):
        if words and _continues(text, words[-1][-1], token, inside_word):
            words[-1].append(token)
        else:
            words.append([token])
    return words


def _continues(text: str, before: Token, token: Token, inside_word: set[int]) -> bool:
    """Return whether a token belongs to the word of the one before it."""
    if before.unspaced or token.unspaced:
        return before.unspaced and token.start in inside_word
    return before.end == token.start and text[token.start - 1 : token.start + 1].isalnum()


def fold_name(name: str) -> str:
    """Return a file's name or path in lower case and without accents, whether they were composed or not."""
    if name.isascii():
        return name.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", name).casefold())
    return unicodedata.normalize("NFC", bare.translate(_PLAIN_LETTERS))


def spell_out_umlauts(text: str) -> str:
    """Write Müller as Mueller, and Århus as Aarhus."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_UMLAUTS)


def compound_parts(text: str) -> list[str]:
    """Return the terms of the beginnings and ends of a text's long words, such as "Brücke" of "Rheinbrücke"."""
    return [part for piece in text.split() if len(piece) >= MIN_COMPOUND_LETTERS for part in _piece_parts(piece)]


def needs_dictionary(text: str) -> bool:
    """Return whether the text has any Thai, Lao, Khmer or Burmese letter."""
    return not text.isascii() and _DICTIONARY_RUN.search(text) is not None


def dictionary_term(letters: Sequence[str]) -> str:
    """Return the one term for a whole Thai, Lao, Khmer or Burmese word. The `w` sets it apart from a letter's term."""
    return f"w{''.join(letters)}"[:MAX_TERM_CHARACTERS]


def dictionary_terms(text: str) -> list[str]:
    """Return a `dictionary_term` for each Thai, Lao, Khmer or Burmese word of the text."""
    words = split_words(text) if needs_dictionary(text) else []
    return [dictionary_term([token.term for token in word]) for word in words if needs_dictionary(word[0].term)]


@lru_cache(1 << 16)
def _piece_terms(piece: str) -> tuple[str, ...]:
    """Return the terms of a piece without spaces. Most pieces recur, so they are cached."""
    return tuple(token.term for token in tokens(piece))


@lru_cache(1 << 16)
def _piece_ends(piece: str) -> tuple[int, ...]:
    return tuple(token.end for token in tokens(piece))


@lru_cache(1 << 16)
def _piece_parts(piece: str) -> tuple[str, ...]:
    words = [unicodedata.normalize("NFC", piece[token.start : token.end]) for token in tokens(piece)]
    parts = [part for word in words for part in _word_parts(word)]
    return tuple(dict.fromkeys(_term(spelling)[0] for part in parts for spelling in (part, spell_out_umlauts(part))))


def _word_parts(word: str) -> Iterator[str]:
    """Yield whatever could be the first or last word of a compound. No dictionary knows names, so none is asked.

    A word in lower case, which is no German noun, gives only its longer ends. So "transport" isn't found by "port".
    """
    if not (MIN_COMPOUND_LETTERS <= len(word) <= MAX_TERM_CHARACTERS and word.isalpha()):
        return
    min_letters = MIN_PART_LETTERS + word.islower()
    last_cut = min(len(word) - min_letters, len(_term(word)[0]) - 3)  # "king" is no part of "speaking"
    for cut in range(3, last_cut + 1):
        yield word[cut:]
        if cut >= MIN_PART_LETTERS and not word.islower():
            yield word[:cut]


@lru_cache(1 << 16)
def _term(word: str) -> tuple[str, bool]:
    """Return a word's term, and whether it is a stop word."""
    bare = _IGNORED_MARKS.sub("", unicodedata.normalize("NFKD", word).casefold()).translate(_PLAIN_LETTERS)
    bare = unicodedata.normalize("NFC", bare)[:MAX_TERM_CHARACTERS]
    with _stemming:
        return _stemmer.stemWord(PLURALS.get(bare, bare)), bare in ENGLISH_STOP_WORDS
