"""The embedded backend: words in SQLite's FTS5, and vectors searched exactly by USearch.

Vectors are stored beside the words, so one transaction covers both. A graph index would answer a little sooner, but
take minutes to build, need a file of its own, and miss hits under a prefix.
"""

import json
import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from archive.catalogue.conditions import LAST_CHARACTER
from archive.search.backend import INDEX_VERSION, MAX_COUNTED_STRINGS, IndexedShot, IndexedVideo, SearchPlan
from archive.search.channels import Phrase, term_line
from archive.search.database import Database
from archive.search.documents import Document
from archive.search.filters import attribute_strings
from archive.search.results import IndexCounts, VideoSummary
from archive.search.review import ReviewPlan
from archive.search.shot_table import SHOT_BITS, ShotTable, fts_query, score_shots
from archive.stores.names import compose

_NOT_EXCLUDED = "nfc_key NOT IN (SELECT value FROM json_each(?))"
_TIE_BREAKERS = "nfc_key, json_extract(document, '$.key'), json_extract(document, '$.number')"


class EmbeddedBackend:
    """A `Backend` in one SQLite file."""

    def __init__(self, path: Path) -> None:
        self._database = Database(path, INDEX_VERSION)
        self._shots: ShotTable | None = None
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
            if removed_keys:
                sql.execute("UPDATE state SET unpurged_removal = generation")
        return {}

    def erase(self, key: str) -> None:
        self.write([], [key])
        self._database.purge()

    def finish_update(self) -> None:
        """Purge removed videos. Another machine may have erased them, and it can't reach this file."""
        self._database.purge()

    def document_frequencies(self, groups: Sequence[Sequence[Phrase]]) -> tuple[int, list[int]]:
        with self._database.transaction() as sql:
            counting = "SELECT count(*) FROM lines WHERE lines MATCH ?"
            return len(self._shot_table(sql).rows), [
                sql.execute(counting, [fts_query(g)]).fetchone()[0] for g in groups
            ]

    def encoders(self) -> set[str]:
        with self._database.transaction() as sql:
            return set(self._shot_table(sql).tables)

    def top_hits(self, plan: SearchPlan, limit: int) -> list[tuple[float, IndexedShot]]:
        with self._database.transaction() as sql:
            shots = self._shot_table(sql)
            scores = score_shots(sql, shots, plan)
            hits = np.flatnonzero(scores > 0)
            positions = hits[np.argsort(-scores[hits], kind="stable")[:limit]]
            return [(float(scores[place]), shots.entry(sql, place)) for place in positions]

    def count_attributes(self, plan: SearchPlan, prefixes: Sequence[str]) -> dict[str, int]:
        with self._database.transaction() as sql:
            shots = self._shot_table(sql)
            hits = score_shots(sql, shots, plan) > 0
            counts = [each for prefix in prefixes for each in shots.count_attributes(sql, hits, prefix) if each[1]]
        return dict(sorted(counts, key=lambda each: (-each[1], each[0]))[:MAX_COUNTED_STRINGS])

    def shot_by_id(self, shot_id: str) -> IndexedShot | None:
        with self._database.transaction() as sql:
            shots = self._shot_table(sql)
            return next((shots.entry(sql, place) for place in shots.with_id(sql, shot_id)), None)

    def most_uncertain(self, plan: ReviewPlan, limit: int, offset: int) -> list[Document]:
        tests = ["doubt IS NOT NULL", "nfc_key >= ? AND nfc_key < ?", _NOT_EXCLUDED]
        values: list[object] = [plan.prefix, plan.prefix + LAST_CHARACTER, json.dumps(list(plan.excluded_keys))]
        for condition in plan.filters:
            ranges = " OR ".join(["string BETWEEN ? AND ?"] * len(condition.ranges))
            tests.append(f"row >> {SHOT_BITS} IN (SELECT video FROM video_attributes WHERE {ranges})")
            values += [bound for bounds in condition.ranges for bound in bounds]
        if after := plan.after:
            tests.append(f"doubt <= ? AND (doubt < ? OR ({_TIE_BREAKERS}) > (?, ?, ?))")
            values += [after.doubt, after.doubt, compose(after.key), after.key, after.number]
        with self._database.transaction() as sql:
            found = sql.execute(
                f"SELECT document FROM shots WHERE {' AND '.join(tests)} "
                f"ORDER BY doubt DESC, {_TIE_BREAKERS} LIMIT ? OFFSET ?",
                [*values, limit, offset],
            )
            return [Document.model_validate_json(document) for (document,) in found]

    def summaries(self, keys: Sequence[str]) -> dict[str, VideoSummary]:
        with self._database.transaction() as sql:
            found = (row for key in keys for row in sql.execute("SELECT key, summary FROM videos WHERE key = ?", [key]))
            return {key: VideoSummary.model_validate_json(summary) for key, summary in found}

    def counts(self, excluded_keys: frozenset[str]) -> IndexCounts:
        with self._database.transaction() as sql:
            videos, shots, duration_s = sql.execute(
                f"SELECT count(*), total(shots), total(duration_s) FROM videos WHERE {_NOT_EXCLUDED}",
                [json.dumps(list(excluded_keys))],
            ).fetchone()
        return IndexCounts(videos=videos, shots=shots, duration_s=duration_s)

    def _shot_table(self, sql: sqlite3.Connection) -> ShotTable:
        """Return the vectors in memory, loading them again if the file has changed."""
        generation = sql.execute("SELECT generation FROM state").fetchall()[0][0]
        with self._loading:
            if self._shots is None or self._shots.generation != generation:
                self._shots = ShotTable(sql, generation)
            return self._shots


def _delete(sql: sqlite3.Connection, key: str) -> None:
    for number, shots in sql.execute("SELECT number, shots FROM videos WHERE key = ?", [key]).fetchall():
        rows = [number << SHOT_BITS, (number << SHOT_BITS) + shots - 1]
        sql.execute("DELETE FROM lines WHERE rowid BETWEEN ? AND ?", rows)
        sql.execute("DELETE FROM shots WHERE row BETWEEN ? AND ?", rows)
        sql.execute("DELETE FROM attributes WHERE row BETWEEN ? AND ?", rows)
        sql.execute("DELETE FROM video_attributes WHERE video = ?", [number])
        sql.execute("DELETE FROM vectors WHERE video = ?", [number])
        sql.execute("DELETE FROM videos WHERE number = ?", [number])


def _insert(sql: sqlite3.Connection, video: IndexedVideo, lines: list[str]) -> None:
    facts = [video.key, compose(video.key), video.stamp, len(video.entries), video.summary.duration_s]
    number = sql.execute(
        "INSERT INTO videos VALUES (NULL, ?, ?, ?, ?, ?, ?)", [*facts, video.summary.model_dump_json()]
    ).lastrowid
    assert number is not None
    sql.executemany("INSERT INTO video_attributes VALUES (?, ?)", ((number, string) for string in video.attributes))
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
