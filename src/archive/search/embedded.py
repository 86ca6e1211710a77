"""The embedded backend: words in SQLite's FTS5, and vectors searched exactly by USearch.

Vectors are stored beside the words, so one transaction covers both. A graph index would answer a little sooner, but
take minutes to build, need a file of its own, and miss hits under a prefix.
"""

import sqlite3
import threading
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from archive.search.backend import INDEX_VERSION, Clause, IndexedShot, IndexedVideo, SearchPlan
from archive.search.channels import Phrase, term_line
from archive.search.database import Database
from archive.search.documents import Document
from archive.search.embeddings import Floats
from archive.search.filters import LAST_CHARACTER, AttributeRange, attribute_strings
from archive.search.neighbours import Integers, VectorTable
from archive.search.results import IndexCounts, VideoSummary
from archive.stores.names import compose

SHOT_BITS = 24  # a shot's row in SQLite is its video's number, then its own in these low bits


class EmbeddedBackend:
    """A `Backend` in one SQLite file."""

    def __init__(self, path: Path) -> None:
        self._database = Database(path, INDEX_VERSION)
        self._shots: ShotVectors | None = None
        self._loading = threading.Lock()
        self._database.ensure()

    def stamps(self) -> dict[str, str]:
        with self._database.transaction() as sql:
            return dict(sql.execute("SELECT key, stamp FROM videos"))

    def stamp(self, key: str) -> str | None:
        with self._database.transaction() as sql:
            return next((stamp for (stamp,) in sql.execute("SELECT stamp FROM videos WHERE key = ?", [key])), None)

    def write(self, videos: Sequence[IndexedVideo], removed_keys: Sequence[str]) -> dict[str, str]:
        lines = [[term_line(entry.document) for entry in video.entries] for video in videos]  # outside the write lock
        with self._database.transaction(writing=True) as sql:
            for key in [*removed_keys, *(video.key for video in videos)]:
                _delete(sql, key)
            for video, video_lines in zip(videos, lines, strict=True):
                _insert(sql, video, video_lines)
            sql.execute("UPDATE state SET generation = randomblob(8)")
        return {}

    def document_frequencies(self, groups: Sequence[Sequence[Phrase]]) -> tuple[int, list[int]]:
        with self._database.transaction() as sql:
            counting = "SELECT count(*) FROM lines WHERE lines MATCH ?"
            return len(self._shot_vectors(sql).rows), [
                sql.execute(counting, [_fts_query(g)]).fetchone()[0] for g in groups
            ]

    def encoders(self) -> set[str]:
        with self._database.transaction() as sql:
            return set(self._shot_vectors(sql).tables)

    def top_hits(self, plan: SearchPlan, limit: int) -> list[tuple[float, IndexedShot]]:
        with self._database.transaction() as sql:
            shots = self._shot_vectors(sql)
            scores = _scores(sql, shots, plan)
            hits = np.flatnonzero(scores > 0)
            positions = hits[np.argsort(-scores[hits], kind="stable")[:limit]]
            return [(float(scores[place]), shots.entry(sql, place)) for place in positions]

    def shot_by_id(self, shot_id: str) -> IndexedShot | None:
        with self._database.transaction() as sql:
            shots = self._shot_vectors(sql)
            return next((shots.entry(sql, place) for place in shots.with_id(sql, shot_id)), None)

    def most_uncertain(self, prefix: str, limit: int, offset: int) -> list[Document]:
        with self._database.transaction() as sql:
            found = sql.execute(
                "SELECT document FROM shots WHERE doubt IS NOT NULL AND nfc_key >= ? AND nfc_key < ? "
                "ORDER BY doubt DESC, nfc_key, row LIMIT ? OFFSET ?",
                [prefix, prefix + LAST_CHARACTER, limit, offset],
            )
            return [Document.model_validate_json(document) for (document,) in found]

    def summaries(self, keys: Sequence[str]) -> dict[str, VideoSummary]:
        with self._database.transaction() as sql:
            found = (row for key in keys for row in sql.execute("SELECT key, summary FROM videos WHERE key = ?", [key]))
            return {key: VideoSummary.model_validate_json(summary) for key, summary in found}

    def counts(self) -> IndexCounts:
        with self._database.transaction() as sql:
            videos, shots, duration_s = sql.execute(
                "SELECT count(*), total(shots), total(duration_s) FROM videos"
            ).fetchone()
        return IndexCounts(videos=videos, shots=shots, duration_s=duration_s)

    def _shot_vectors(self, sql: sqlite3.Connection) -> "ShotVectors":
        """Return the vectors in memory, loading them again if the file has changed."""
        generation = sql.execute("SELECT generation FROM state").fetchall()[0][0]
        with self._loading:
            if self._shots is None or self._shots.generation != generation:
                self._shots = ShotVectors(sql, generation)
            return self._shots


class ShotVectors:
    """Every shot's vectors in memory, by encoder. Positions are ordered by key and time, so a prefix is one slice."""

    def __init__(self, sql: sqlite3.Connection, generation: bytes) -> None:
        self.generation = generation
        videos = sql.execute("SELECT number, key, shots FROM videos").fetchall()
        videos.sort(key=lambda video: (compose(video[1]), video[1]))
        self._keys = [compose(key) for _, key, _ in videos]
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

    def matching(self, sql: sqlite3.Connection, phrases: Iterable[Phrase]) -> Integers:
        """Return the positions of the shots that contain any of the phrases."""
        return self._positions(
            sql.execute("SELECT group_concat(rowid) FROM lines WHERE lines MATCH ?", [_fts_query(phrases)])
        )

    def in_range(self, sql: sqlite3.Connection, bounds: AttributeRange) -> Integers:
        """Return the positions of the shots that have an attribute in the range."""
        return self._positions(
            sql.execute("SELECT group_concat(row) FROM attributes WHERE string BETWEEN ? AND ?", bounds)
        )

    def with_id(self, sql: sqlite3.Connection, shot_id: str) -> Integers:
        return self._positions(sql.execute("SELECT group_concat(row) FROM shots WHERE id = ?", [shot_id]))

    def entry(self, sql: sqlite3.Connection, place: int) -> IndexedShot:
        found = sql.execute("SELECT document FROM shots WHERE row = ?", [int(self.rows[place])]).fetchall()
        document = Document.model_validate_json(found[0][0])
        for encoder, table in self.tables.items():
            if len(vectors := table.of_shot(place)):
                return IndexedShot(document, encoder, vectors)
        return IndexedShot(document)

    def _positions(self, listing: sqlite3.Cursor) -> Integers:
        """Turn a comma-separated string of rows into positions. One string is much faster than a tuple a row."""
        rows = np.fromstring(listing.fetchone()[0] or "", np.int64, sep=",")
        positions: Integers = self._start_of[rows >> SHOT_BITS] + (rows & ((1 << SHOT_BITS) - 1))
        return positions


def _scores(sql: sqlite3.Connection, shots: ShotVectors, plan: SearchPlan) -> Floats:
    """Return every shot's score under the plan, with 0 for those that it rules out."""
    scores, allowed = np.full(len(shots.rows), plan.lists_all, np.float32), np.zeros(len(shots.rows), bool)
    allowed[shots.under(plan.prefix)] = True
    for bounds in plan.ranges:
        allowed &= np.bincount(shots.in_range(sql, bounds), minlength=len(scores)) > 0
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


def _clause_scores(sql: sqlite3.Connection, shots: ShotVectors, clause: Clause) -> Floats:
    clause_scores = np.zeros(len(shots.rows), np.float32)
    for weight in sorted(set(clause.weights.values())):
        clause_scores[shots.matching(sql, (phrase for phrase, value in clause.weights.items() if value == weight))] = (
            weight
        )
    return clause_scores


def _fts_query(phrases: Iterable[Phrase]) -> str:
    """Return an FTS5 query for any of the phrases. Terms have no quotation marks, so they need no escaping."""
    return " OR ".join(f'"{" ".join(phrase)}"' for phrase in phrases)


def _delete(sql: sqlite3.Connection, key: str) -> None:
    for number, shots in sql.execute("SELECT number, shots FROM videos WHERE key = ?", [key]).fetchall():
        rows = [number << SHOT_BITS, (number << SHOT_BITS) + shots - 1]
        sql.execute("DELETE FROM lines WHERE rowid BETWEEN ? AND ?", rows)
        sql.execute("DELETE FROM shots WHERE row BETWEEN ? AND ?", rows)
        sql.execute("DELETE FROM attributes WHERE row BETWEEN ? AND ?", rows)
        sql.execute("DELETE FROM vectors WHERE video = ?", [number])
        sql.execute("DELETE FROM videos WHERE number = ?", [number])


def _insert(sql: sqlite3.Connection, video: IndexedVideo, lines: list[str]) -> None:
    facts = [video.key, video.stamp, len(video.entries), video.summary.duration_s, video.summary.model_dump_json()]
    number = sql.execute("INSERT INTO videos VALUES (NULL, ?, ?, ?, ?, ?)", facts).lastrowid
    assert number is not None
    shots = list(enumerate((entry.document for entry in video.entries), number << SHOT_BITS))
    sql.executemany(
        "INSERT INTO shots VALUES (?, ?, ?, ?, ?)",
        ((row, shot.id, compose(shot.key), shot.doubt, shot.model_dump_json()) for row, shot in shots),
    )
    sql.executemany("INSERT INTO lines (rowid, line) VALUES (?, ?)", enumerate(lines, number << SHOT_BITS))
    attributes = ((row, string) for row, shot in shots for string in attribute_strings(shot))
    sql.executemany("INSERT INTO attributes VALUES (?, ?)", attributes)
    if video.encoder:
        counts = np.array([len(entry.vectors) for entry in video.entries], np.int32)
        matrix = np.concatenate([entry.vectors for entry in video.entries if entry.encoder])
        stored = [number, video.encoder, matrix.shape[1], counts.tobytes(), matrix.tobytes()]
        sql.execute("INSERT INTO vectors VALUES (?, ?, ?, ?, ?)", stored)
