"""The embedded index's shots as positions in arrays, and the scoring of a search plan over them."""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from archive.catalogue.conditions import LAST_CHARACTER, AttributeRange
from archive.search.backend import Clause, IndexedShot, SearchPlan
from archive.search.channels import Phrase
from archive.search.documents import Document
from archive.search.embeddings import Floats
from archive.search.neighbours import Integers, VectorTable

SHOT_BITS = 24  # a shot's row in SQLite is its video's number, then its own in these low bits

Mask = NDArray[np.bool_]  # by position


class ShotTable:
    """Every shot's vectors in memory, by encoder. Positions are ordered by key and time, so a prefix is one slice."""

    def __init__(self, sql: sqlite3.Connection, generation: bytes) -> None:
        self.generation = generation
        videos = sql.execute("SELECT number, nfc_key, shots FROM videos ORDER BY nfc_key, key").fetchall()
        self._keys = [key for _, key, _ in videos]
        numbers, sizes = (np.array([video[column] for video in videos], np.int64) for column in (0, 2))
        self._starts = np.concatenate([[0], sizes.cumsum()])
        self._start_of = np.zeros(numbers.max(initial=0) + 1, np.int64)
        self._start_of[numbers] = self._starts[:-1]
        self.rows = np.repeat((numbers << SHOT_BITS) - self._starts[:-1], sizes) + np.arange(self._starts[-1])
        encoders = sql.execute("SELECT DISTINCT encoder, width FROM vectors").fetchall()
        self.tables = {encoder: self._read_table(sql, encoder, width) for encoder, width in encoders}

    def _read_table(self, sql: sqlite3.Connection, encoder: str, width: int) -> VectorTable:
        counts = np.zeros(len(self.rows), np.int64)
        for number, blob in sql.execute("SELECT video, counts FROM vectors WHERE encoder = ?", [encoder]):
            own_counts = np.frombuffer(blob, np.int32)
            counts[self._start_of[number] : self._start_of[number] + len(own_counts)] = own_counts
        table = VectorTable(counts, width)
        for number, blob in sql.execute("SELECT video, matrix FROM vectors WHERE encoder = ?", [encoder]):
            table.fill(self._start_of[number], np.frombuffer(blob, np.int8).reshape(-1, width))
        return table

    def under(self, prefix: str) -> slice:
        """Return the positions of the shots whose key starts with the prefix."""
        return slice(*(self._starts[bisect_left(self._keys, key)] for key in (prefix, prefix + LAST_CHARACTER)))

    def of_videos(self, keys: frozenset[str]) -> Mask:
        """Mark the shots of the videos that have these composed keys."""
        return np.repeat(np.array([key in keys for key in self._keys], bool), np.diff(self._starts))

    def matching(self, sql: sqlite3.Connection, phrases: Iterable[Phrase]) -> Integers:
        """Return the positions of the shots that contain any of the phrases."""
        found = sql.execute("SELECT group_concat(rowid) FROM lines WHERE lines MATCH ?", [fts_query(phrases)])
        return self._positions(_integers(*found.fetchone()))

    def in_range(self, sql: sqlite3.Connection, bounds: AttributeRange) -> Mask:
        """Mark the shots that have an attribute in the range, of their own or of their video."""
        videos = sql.execute("SELECT group_concat(video) FROM video_attributes WHERE string BETWEEN ? AND ?", bounds)
        marked = np.isin(self.rows >> SHOT_BITS, _integers(*videos.fetchone()))
        shots = sql.execute("SELECT group_concat(row) FROM attributes WHERE string BETWEEN ? AND ?", bounds)
        marked[self._positions(_integers(*shots.fetchone()))] = True
        return marked

    def count_attributes(self, sql: sqlite3.Connection, hits: Mask, prefix: str) -> Iterator[tuple[str, int]]:
        """Yield each attribute string that starts with the prefix, and the number of hits that have it."""
        grouped = "SELECT string, group_concat({}) FROM {} WHERE string BETWEEN ? AND ? GROUP BY string"
        bounds = prefix, prefix + LAST_CHARACTER
        for string, rows in sql.execute(grouped.format("row", "attributes"), bounds):
            yield string, int(hits[self._positions(_integers(rows))].sum())
        by_video = np.bincount(self.rows[hits] >> SHOT_BITS, minlength=len(self._start_of))
        for string, videos in sql.execute(grouped.format("video", "video_attributes"), bounds):
            yield string, int(by_video[_integers(videos)].sum())

    def with_id(self, sql: sqlite3.Connection, shot_id: str) -> Integers:
        found = sql.execute("SELECT group_concat(row) FROM shots WHERE id = ?", [shot_id])
        return self._positions(_integers(*found.fetchone()))

    def entry(self, sql: sqlite3.Connection, place: int) -> IndexedShot:
        found = sql.execute("SELECT document FROM shots WHERE row = ?", [int(self.rows[place])]).fetchall()
        document = Document.model_validate_json(found[0][0])
        for encoder, table in self.tables.items():
            if len(vectors := table.of_shot(place)):
                return IndexedShot(document, encoder, vectors)
        return IndexedShot(document)

    def _positions(self, rows: Integers) -> Integers:
        positions: Integers = self._start_of[rows >> SHOT_BITS] + (rows & ((1 << SHOT_BITS) - 1))
        return positions


def score_shots(sql: sqlite3.Connection, shots: ShotTable, plan: SearchPlan) -> Floats:
    """Return every shot's score under the plan, with 0 for those that it rules out."""
    scores, allowed = np.full(len(shots.rows), plan.lists_all, np.float32), np.zeros(len(shots.rows), bool)
    allowed[shots.under(plan.prefix)] = True
    if plan.excluded_keys:
        allowed &= ~shots.of_videos(plan.excluded_keys)
    for condition in plan.filters:
        allowed &= np.logical_or.reduce([shots.in_range(sql, bounds) for bounds in condition.ranges])
    for clause in plan.clauses:
        clause_scores = _clause_scores(sql, shots, clause)
        scores += clause_scores
        if clause.required:
            allowed &= clause_scores > 0
    for bonus in plan.bonuses:
        matched = np.concatenate([shots.matching(sql, group) for group in bonus.groups])
        scores[np.bincount(matched, minlength=len(scores)) == len(bonus.groups)] += bonus.weight
    for query in plan.vectors:
        if query.encoder in shots.tables:  # an update may have removed its last video since the plan was made
            scores += shots.tables[query.encoder].scores(query, allowed)
    allowed[shots.with_id(sql, plan.excluded_id)] = False
    return scores * allowed


def _clause_scores(sql: sqlite3.Connection, shots: ShotTable, clause: Clause) -> Floats:
    clause_scores = np.zeros(len(shots.rows), np.float32)
    for weight in sorted(set(clause.weights.values())):
        clause_scores[shots.matching(sql, (phrase for phrase, value in clause.weights.items() if value == weight))] = (
            weight
        )
    return clause_scores


def _integers(listing: str | None) -> Integers:
    """Parse what `group_concat` gives. One string is much faster than a tuple a row."""
    return np.fromstring(listing or "", np.int64, sep=",")


def fts_query(phrases: Iterable[Phrase]) -> str:
    """Return an FTS5 query for any of the phrases. Terms have no quotation marks, so they need no escaping."""
    return " OR ".join(f'"{" ".join(phrase)}"' for phrase in phrases)
