"""An inverted index: for each term, the shots that have it and its positions in them.

Ranking needs every shot that has a word, and a common word is in a quarter of them. SQLite's FTS5 gives those a row at
a time, which takes over a second a query in a million shots. Here a term's occurrences in a block of shots are one
array, which numpy reads whole.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, count, groupby

import numpy as np
from numpy.typing import NDArray

from archive.search.channels import PHRASE_BREAK, Phrase

POSITION_BITS = 18  # an occurrence is a shot's row, and then the term's position in these low bits
BLOCK_BITS = 32 - POSITION_BITS  # so within a block of rows it fits 32 bits
LAST_POSITION = (1 << POSITION_BITS) - 2  # later terms share it, so they match as words but not in phrases

Integers = NDArray[np.int64]
Occurrences = NDArray[np.uint32]  # in one block, sorted
STORED = np.dtype("<u4")


class Postings:
    """Finds terms and phrases, within one transaction."""

    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql
        self._sizes: dict[str, int] = {}

    def rows(self, phrases: Iterable[Phrase]) -> Integers:
        """Return the rows of the shots that contain any of the phrases, once for each occurrence."""
        found: Integers = np.concatenate([np.zeros(0, np.int64), *map(self._starts, phrases)])
        found >>= POSITION_BITS
        return found

    def _starts(self, phrase: Phrase) -> Integers:
        """Return the occurrences with which a phrase begins. The rarest term goes first, as it may rule out all."""
        if len(phrase) == 1:
            return self._occurrences(phrase[0])
        first, *others = sorted(range(len(phrase)), key=lambda place: self._size(phrase[place]))
        starts = self._occurrences(phrase[first]) - first
        for place in others:
            if not len(starts):
                break
            found = self._occurrences(phrase[place])
            starts = starts[found.take(found.searchsorted(starts + place), mode="clip") == starts + place]
        return starts

    def _size(self, term: str) -> int:
        if term not in self._sizes:
            summing = "SELECT total(length(occurrences)) FROM postings WHERE term = ?"
            self._sizes[term] = self._sql.execute(summing, [term]).fetchone()[0]
        return self._sizes[term]

    def _occurrences(self, term: str) -> Integers:
        stored = self._sql.execute("SELECT block, occurrences FROM postings WHERE term = ? ORDER BY block", [term])
        blocks, blobs = list(zip(*stored, strict=True)) or ((), ())
        found = np.repeat(np.array(blocks, np.int64) << 32, [len(blob) // STORED.itemsize for blob in blobs])
        found += np.frombuffer(b"".join(blobs), STORED)
        return found


def remove_postings(sql: sqlite3.Connection, rows: Collection[int]) -> None:
    """Remove every occurrence in these shots. It reads their blocks, and writes only the terms that they had."""
    for block, own_rows in groupby(sorted(rows), key=_block):
        removed = np.zeros(1 << BLOCK_BITS, bool)
        removed[np.fromiter(own_rows, np.int64) - (block << BLOCK_BITS)] = True
        stored = sql.execute("SELECT term, occurrences FROM postings WHERE block = ?", [block]).fetchall()
        ends = np.cumsum([len(blob) // STORED.itemsize for _, blob in stored])
        rows_in_block = np.frombuffer(b"".join(blob for _, blob in stored), STORED) >> POSITION_BITS
        for place in np.unique(ends.searchsorted(np.flatnonzero(removed[rows_in_block]), side="right")):
            term, blob = stored[place]
            occurrences = np.frombuffer(blob, STORED)
            _store(sql, term, block, occurrences[~removed[occurrences >> POSITION_BITS]])


def add_postings(sql: sqlite3.Connection, lines: Mapping[int, str]) -> None:
    """Add the terms of shots that have none. `lines` holds each one's `term_line` by row."""
    for block, rows in groupby(sorted(lines), key=_block):
        for term, added in _invert({row - (block << BLOCK_BITS): lines[row].split() for row in rows}):
            reading = sql.execute("SELECT occurrences FROM postings WHERE term = ? AND block = ?", [term, block])
            for (blob,) in reading.fetchall():
                added = np.sort(np.frombuffer(blob + added.tobytes(), STORED), kind="stable")
            _store(sql, term, block, added)


def _invert(terms_by_row: Mapping[int, list[str]]) -> Iterator[tuple[str, Occurrences]]:
    """Yield each term of some shots of one block with its occurrences."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    terms = np.fromiter(map(numbers.__getitem__, chain.from_iterable(terms_by_row.values())), np.int32)
    lengths = np.array([len(each) for each in terms_by_row.values()])
    positions = np.arange(len(terms)) - np.repeat(lengths.cumsum() - lengths, lengths)
    occurrences = np.repeat(list(terms_by_row), lengths) << POSITION_BITS | np.minimum(positions, LAST_POSITION)
    by_term = occurrences.astype(STORED)[np.argsort(terms, kind="stable")]
    ends = [0, *np.bincount(terms).cumsum().tolist()]
    return ((term, by_term[ends[n] : ends[n + 1]]) for term, n in numbers.items() if term != PHRASE_BREAK)


def _store(sql: sqlite3.Connection, term: str, block: int, occurrences: Occurrences) -> None:
    if len(occurrences):
        replacing = "ON CONFLICT (term, block) DO UPDATE SET occurrences = excluded.occurrences"
        sql.execute(f"INSERT INTO postings VALUES (?, ?, ?) {replacing}", [term, block, occurrences.tobytes()])
    else:
        sql.execute("DELETE FROM postings WHERE term = ? AND block = ?", [term, block])


def _block(row: int) -> int:
    return row >> BLOCK_BITS
