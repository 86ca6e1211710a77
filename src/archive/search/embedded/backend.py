"""The `Backend` of the embedded index. Words and vectors share a file, so one transaction covers both."""

import json
import logging
import sqlite3
import threading
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from archive.catalogue.conditions import LAST_CHARACTER
from archive.errors import StoreError
from archive.search.backend import INDEX_VERSION, MAX_COUNTED_STRINGS, IndexedShot, IndexedVideo, IndexLost, SearchPlan
from archive.search.channels import Phrase
from archive.search.documents import Document
from archive.search.embedded.database import Database
from archive.search.embedded.scoring import Scorer
from archive.search.embedded.shot_table import ShotTable
from archive.search.embedded.writing import Writer
from archive.search.results import IndexCounts, VideoSummary
from archive.search.review import ReviewPlan
from archive.stores.names import compose

_NOT_EXCLUDED = "nfc_key NOT IN (SELECT value FROM json_each(?))"
_TIE_BREAKERS = "nfc_key, key, row - first_row + 1"
_SHOTS = "SELECT document, encoder, matrix FROM shots JOIN arrays USING (video) LEFT JOIN vectors USING (row)"

logger = logging.getLogger(__name__)


class EmbeddedBackend:
    """A `Backend` in one SQLite file."""

    def __init__(self, path: Path) -> None:
        self._database = Database(path, INDEX_VERSION)
        self._table: ShotTable | None = None
        self._loading = threading.Lock()
        self._database.ensure()

    def stamps(self) -> dict[str, str]:
        with self._database.transaction() as sql:
            return dict(sql.execute("SELECT key, stamp FROM videos"))

    def stamp(self, key: str) -> str | None:
        with self._database.transaction() as sql:
            return next((stamp for (stamp,) in sql.execute("SELECT stamp FROM videos WHERE key = ?", [key])), None)

    def write(self, videos: Sequence[IndexedVideo], removed_keys: Sequence[str]) -> dict[str, str]:
        with self._database.transaction(writing=True) as sql:
            writer = Writer(sql)
            for key in removed_keys:
                writer.remove(key)
            for video in videos:
                writer.write(video)
            writer.finish()
        return {}

    def amend(self, key: str, expected_stamp: str, stamp: str, documents: Sequence[Document]) -> bool:
        with self._database.transaction(writing=True) as sql:
            found = sql.execute("SELECT first_row FROM videos WHERE key = ? AND stamp = ?", [key, expected_stamp])
            for (first_row,) in found.fetchall():
                sql.execute("UPDATE videos SET stamp = ? WHERE key = ?", [stamp, key])
                writer = Writer(sql)
                writer.write_documents(first_row, documents)
                writer.finish()
                return True
        return False

    def erase(self, key: str) -> None:
        self.write([], [key])
        with self._database.transaction(writing=True) as sql:
            sql.execute("UPDATE state SET erasures = NULL")  # should the purge fail, the next update tries again
        self._purge(None)

    def finish_update(self, erasures: Callable[[], str]) -> None:
        """Purge the file after any new erasure, as that may be of a video that had left the index already."""
        with self._database.transaction() as sql:
            ((removal, purged_for),) = sql.execute("SELECT removal, erasures FROM state")
        try:
            if (removal or purged_for is None) and (current := erasures()) != purged_for:
                self._purge(current)
        except IndexLost:
            raise
        except StoreError as error:  # a full disk needn't stop searches
            logger.warning("can't purge the search index", extra={"reason": str(error)})

    def mark_built(self) -> None:
        if not self.is_built():
            with self._database.transaction(writing=True) as sql:
                sql.execute("UPDATE state SET built = TRUE")

    def is_built(self) -> bool:
        try:
            with self._database.transaction() as sql:
                return bool(sql.execute("SELECT built FROM state").fetchall()[0][0])
        except IndexLost:
            return False

    def document_frequencies(self, groups: Sequence[Sequence[Phrase]]) -> tuple[int, list[int]]:
        with self._database.transaction() as sql:
            scorer = Scorer(sql, table := self._shot_table(sql))
            return table.shots, [int(np.count_nonzero(scorer.containing(group))) for group in groups]

    def encoders(self) -> set[str]:
        with self._database.transaction() as sql:
            return self._shot_table(sql).encoders

    def top_hits(self, plan: SearchPlan, limit: int) -> list[tuple[float, IndexedShot]]:
        with self._database.transaction() as sql:
            table = self._shot_table(sql)
            scores = Scorer(sql, table).scores(plan)
            return [
                (float(scores[row]), _shot(*sql.execute(f"{_SHOTS} WHERE row = ?", [row]).fetchall()[0]))
                for row in table.best(scores, limit).tolist()
            ]

    def count_attributes(self, plan: SearchPlan, prefixes: Sequence[str]) -> dict[str, int]:
        with self._database.transaction() as sql:
            scorer = Scorer(sql, self._shot_table(sql))
            counts = [each for each in scorer.count_attributes(scorer.scores(plan) > 0, prefixes) if each[1]]
        return dict(sorted(counts, key=lambda each: (-each[1], each[0]))[:MAX_COUNTED_STRINGS])

    def shot_by_id(self, shot_id: str) -> IndexedShot | None:
        with self._database.transaction() as sql:
            return next((_shot(*found) for found in sql.execute(f"{_SHOTS} WHERE id = ?", [shot_id])), None)

    def most_uncertain(self, plan: ReviewPlan, limit: int, offset: int) -> list[Document]:
        tests = ["doubt IS NOT NULL", "nfc_key >= ? AND nfc_key < ?", _NOT_EXCLUDED]
        values: list[object] = [plan.prefix, plan.prefix + LAST_CHARACTER, json.dumps(list(plan.excluded_keys))]
        for condition in plan.filters:
            ranges = " OR ".join(["string BETWEEN ? AND ?"] * len(condition.ranges))
            tests.append(f"video IN (SELECT video FROM video_attributes WHERE {ranges})")
            values += [bound for bounds in condition.ranges for bound in bounds]
        if after := plan.after:
            tests.append(f"doubt <= ? AND (doubt < ? OR ({_TIE_BREAKERS}) > (?, ?, ?))")
            values += [after.doubt, after.doubt, compose(after.key), after.key, after.number]
        with self._database.transaction() as sql:
            rows = sql.execute(
                f"SELECT row FROM shots CROSS JOIN videos ON video = first_row WHERE {' AND '.join(tests)} "
                f"ORDER BY doubt DESC, {_TIE_BREAKERS} LIMIT ? OFFSET ?",
                [*values, limit, offset],
            ).fetchall()
            return [_shot(*sql.execute(f"{_SHOTS} WHERE row = ?", row).fetchall()[0]).document for row in rows]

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

    def _purge(self, erasures: str | None) -> None:
        """Rewrite the file if removed videos may have left text in it, and record which erasures that covers."""
        with self._database.transaction() as sql:
            ((removal,),) = sql.execute("SELECT removal FROM state")
        if removal:
            self._database.rewrite()
        with self._database.transaction(writing=True) as sql:
            sql.execute("UPDATE state SET removal = nullif(removal, ?), erasures = ?", [removal, erasures])

    def _shot_table(self, sql: sqlite3.Connection) -> ShotTable:
        with self._loading:
            self._table = ShotTable.current(sql, self._table)
            return self._table


def _shot(stored: bytes, encoder: str, matrix: bytes | None) -> IndexedShot:
    document = Document.model_validate_json(zlib.decompress(stored))
    if matrix is None:
        return IndexedShot(document)
    return IndexedShot(document, encoder, np.frombuffer(matrix, np.int8).reshape(len(document.keyframes), -1))
