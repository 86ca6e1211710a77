"""Writes videos to the embedded index, changing only the shots that differ from those that it has."""

import sqlite3
import zlib
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from archive.search.backend import IndexedVideo
from archive.search.channels import term_line
from archive.search.documents import Document
from archive.search.embedded.neighbours import encode
from archive.search.embedded.postings import add_postings, remove_postings
from archive.search.embedded.shot_table import NUMBER, SEGMENT_BITS
from archive.search.filters import FILTER_FIELDS, attribute_strings
from archive.stores.names import compose


class Arrays(NamedTuple):
    """What `Segment` loads of a video."""

    encoder: str
    attributes: bytes  # for each shot, the id of each field's string, or 0
    counts: bytes  # of each shot's vectors
    codes: bytes


class Writer:
    """Makes changes within one transaction. They are complete once `finish` has been called."""

    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql
        self._outdated_rows: list[int] = []
        self._lines: dict[int, str] = {}
        self._string_id = cache(self._find_string_id)

    def remove(self, key: str) -> None:
        for first_row, shots in self._find(key):
            self._delete(first_row, shots)
            self._sql.execute("UPDATE state SET removal = randomblob(8)")

    def write(self, video: IndexedVideo) -> None:
        first_row = self._place(video)
        facts = [video.key, compose(video.key), video.stamp, len(video.entries), video.summary.duration_s]
        summary = video.summary.model_dump_json()
        self._sql.execute("REPLACE INTO videos VALUES (?, ?, ?, ?, ?, ?, ?)", [first_row, *facts, summary])
        self._sql.execute("DELETE FROM video_attributes WHERE video = ?", [first_row])
        self._sql.executemany("INSERT INTO video_attributes VALUES (?, ?)", ((first_row, s) for s in video.attributes))
        self.write_documents(first_row, (entry.document for entry in video.entries))
        self._write_vectors(video, first_row)
        self._write_arrays(video, first_row)

    def write_documents(self, first_row: int, documents: Iterable[Document]) -> None:
        for shot in documents:
            row, text = first_row + shot.number - 1, shot.model_dump_json().encode()
            if stored := self._sql.execute("SELECT document FROM shots WHERE row = ?", [row]).fetchone():
                if zlib.decompress(stored[0]) == text:
                    continue
                self._outdated_rows.append(row)
            self._lines[row] = term_line(shot)
            values = [row, first_row, shot.id, shot.doubt, zlib.compress(text, level=1)]
            self._sql.execute("REPLACE INTO shots VALUES (?, ?, ?, ?, ?)", values)

    def finish(self) -> None:
        remove_postings(self._sql, self._outdated_rows)
        add_postings(self._sql, self._lines)

    def _place(self, video: IndexedVideo) -> int:
        """Return a video's first row. It keeps its rows unless its number of shots has changed."""
        for first_row, shots in self._find(video.key):
            if shots == len(video.entries):
                return first_row
            self._delete(first_row, shots)
        last = self._sql.execute("SELECT first_row + max(shots, 1) FROM videos ORDER BY first_row DESC LIMIT 1")
        return next((end for (end,) in last), 0)

    def _write_vectors(self, video: IndexedVideo, first_row: int) -> None:
        rows = [first_row, first_row + len(video.entries)]
        stored = dict(self._sql.execute("SELECT row, matrix FROM vectors WHERE row >= ? AND row < ?", rows))
        matrices = {row: each.vectors.tobytes() for row, each in enumerate(video.entries, first_row) if each.encoder}
        self._sql.executemany("DELETE FROM vectors WHERE row = ?", ([row] for row in stored.keys() - matrices.keys()))
        changed = ((row, first_row, matrix) for row, matrix in matrices.items() if matrix != stored.get(row))
        self._sql.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", changed)

    def _write_arrays(self, video: IndexedVideo, first_row: int) -> None:
        strings = (attribute_strings(entry.document) for entry in video.entries)
        ids = [self._string_id(own[name]) if name in own else 0 for own in strings for name in FILTER_FIELDS]
        counts = np.array([len(entry.vectors) for entry in video.entries], NUMBER)
        vectors = [entry.vectors for entry in video.entries if entry.encoder]
        codes = encode(np.concatenate(vectors)).tobytes() if vectors else b""
        arrays = Arrays(video.encoder, np.array(ids, NUMBER).tobytes(), counts.tobytes(), codes)
        stored = self._sql.execute(f"SELECT {', '.join(Arrays._fields)} FROM arrays WHERE video = ?", [first_row])
        if stored.fetchall() != [arrays]:
            self._sql.execute("REPLACE INTO arrays VALUES (?, ?, ?, ?, ?)", [first_row, *arrays])
            self._revise_segment(first_row)

    def _delete(self, first_row: int, shots: int) -> None:
        for table in ("shots", "vectors"):
            self._sql.execute(f"DELETE FROM {table} WHERE row >= ? AND row < ?", [first_row, first_row + shots])
        for table, column in (("video_attributes", "video"), ("arrays", "video"), ("videos", "first_row")):
            self._sql.execute(f"DELETE FROM {table} WHERE {column} = ?", [first_row])
        self._outdated_rows += range(first_row, first_row + shots)
        self._revise_segment(first_row)

    def _revise_segment(self, first_row: int) -> None:
        self._sql.execute("REPLACE INTO segments VALUES (?, randomblob(8))", [first_row >> SEGMENT_BITS])

    def _find(self, key: str) -> list[tuple[int, int]]:
        return self._sql.execute("SELECT first_row, shots FROM videos WHERE key = ?", [key]).fetchall()

    def _find_string_id(self, string: str) -> int:
        self._sql.execute("INSERT OR IGNORE INTO strings (string) VALUES (?)", [string])
        return int(self._sql.execute("SELECT id FROM strings WHERE string = ?", [string]).fetchone()[0])
