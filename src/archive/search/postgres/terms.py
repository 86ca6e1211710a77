"""Stores and matches a shot's terms.

GIN indexes the distinct terms, as a `tsvector` without positions, since those stop at 16,383 and at 256 for one term.
A phrase is looked up by its terms, and then sought in the shot's line.
"""

import struct
from collections.abc import Iterable, Sequence

from psycopg.errors import ProgramLimitExceeded

from archive.search.channels import CAPTION_CHANNELS, PART_CHANNELS, SCORE_CHANNELS, TEXT_CHANNELS, Phrase

MAX_LEXEME_CHARACTERS = 200  # a lexeme must be under 2 kB, and a concept's joined terms may be of any length
MAX_TSVECTOR_BYTES = 1_000_000

# Ranking asks how many shots have a word in any channel of one of these kinds. The table `totals` keeps those numbers,
# as counting a common word would read much of the archive.
KINDS = {
    "captions": set(CAPTION_CHANNELS),
    "concepts": set(SCORE_CHANNELS),
    "text": set(TEXT_CHANNELS),
    "parts": set(PART_CHANNELS.values()),
}
_KIND_OF = {channel: kind for kind, channels in KINDS.items() for channel in channels}

Total = tuple[str, str]  # a kind and a name


def pad(line: str) -> bytes:
    """Put a space at each end of a line or a phrase, so that only whole terms match."""
    return f" {line} ".encode()


def tsvector(line: str) -> bytes:
    """Return a line's distinct terms in the binary form of a `tsvector`."""
    lexemes = {term[:MAX_LEXEME_CHARACTERS] for term in line.split()}
    packed = "".join([f"{lexeme}\0\0\0" for lexeme in lexemes]).encode()  # each ends, and has no positions
    if len(packed) > MAX_TSVECTOR_BYTES:  # the server would call this an internal error
        raise ProgramLimitExceeded("one shot has over 1 MB of different words")
    return struct.pack(">i", len(lexemes)) + packed


def tsquery(terms: Iterable[str], operator: str) -> str:
    """Join terms with & or |. They have no quotation marks or backslashes, so they need no escaping."""
    return operator.join(f"'{term[:MAX_LEXEME_CHARACTERS]}'" for term in dict.fromkeys(terms))


def is_one_lexeme(phrase: Phrase) -> bool:
    return len(phrase) == 1 and len(phrase[0]) < MAX_LEXEME_CHARACTERS


def word_totals(line: str) -> set[Total]:
    """Return the totals to which a shot with this line adds one."""
    tagged = (term.partition("_") for term in line.split())
    return {(_KIND_OF[channel], word) for channel, _, word in tagged if channel in _KIND_OF}


def total_for(group: Sequence[Phrase]) -> Total | None:
    """Return the total that counts the shots with any of these phrases, if one does."""
    for kind, word in word_totals(" ".join(group[0])) if group else ():
        if set(group) == {(f"{channel}_{word}",) for channel in KINDS[kind]}:
            return kind, word
    return None
