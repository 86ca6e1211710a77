"""Replaces, amends and removes videos in one transaction, rewriting only the shots and vectors that differ."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence

from archive.search.backend import IndexedShot, IndexedVideo
from archive.search.channels import term_line
from archive.search.documents import Document
from archive.search.filters import FILTER_FIELDS, attribute_strings
from archive.search.postgres.queries import Statements
from archive.search.postgres.schema import SHOT_BITS, lock_number, to_bytes
from archive.search.postgres.server import Connection
from archive.search.postgres.terms import Total, pad, tsvector, word_totals
from archive.search.postgres.vectors import to_halfvec
from archive.stores.names import compose

SHOTS: Total = ("shots", "")
KEYFRAMES = "keyframes"  # the kind of total that is named by an encoder

Row = tuple[object, ...]

# Each table's types for a binary COPY. A `tsvector` or `halfvec` goes as the bytes of its binary form.
_TYPES = {
    "video_attributes": ["int4", "bytea"],
    "shots": ["int8", "int4", "float8", *["bytea"] * len(FILTER_FIELDS), "bytea", "bytea"],
    "documents": ["int8", "bytea", "bytea", "bytea", "bytea"],
    "vectors": ["int8", "int4", "text", "bytea"],
}


def write_videos(sql: Connection, schema: str, videos: Sequence[IndexedVideo], removed_keys: Sequence[str]) -> None:
    _lock_videos(sql, schema, [*removed_keys, *(video.key for video in videos)])
    changes = _Changes(sql)
    for key in removed_keys:
        changes.remove(key)
    for video in videos:
        changes.replace(video)
    changes.apply()


def amend_video(sql: Connection, schema: str, key: str, stamps: tuple[str, str], documents: Sequence[Document]) -> bool:
    """Replace some documents and the first stamp with the second. Return False if the video has another stamp."""
    _lock_videos(sql, schema, [key])
    expected, new = map(to_bytes, stamps)
    statement = "UPDATE videos SET stamp = %s WHERE key = %s AND stamp = %s RETURNING video"
    if found := sql.execute(statement, [new, to_bytes(key), expected]).fetchone():
        changes = _Changes(sql)
        changes.replace_documents(found[0], documents)
        changes.apply()
    return found is not None


def _lock_videos(sql: Connection, schema: str, keys: Iterable[str]) -> None:
    """Writers wait for each other only over the same video, and at the end over the totals.

    Both kinds of lock are taken in sorted order, so there is no deadlock.
    """
    locks = sorted({lock_number(schema, key) for key in keys})
    sql.execute("SELECT pg_advisory_xact_lock(number) FROM unnest(%s::bigint[]) AS number", [locks])


class _Changes:
    """Collects the rows to delete and to add."""

    def __init__(self, sql: Connection) -> None:
        self._sql = sql
        self._rows: dict[str, list[Row]] = {table: [] for table in _TYPES}
        self._stale_shots: list[int] = []
        self._stale_vectors: list[int] = []
        self._totals: Counter[Total] = Counter()

    def remove(self, key: str) -> None:
        for (number,) in self._sql.execute("DELETE FROM videos WHERE key = %s RETURNING video", [to_bytes(key)]):
            self._replace_attributes(number, [])
            self._replace_shots(number, [])

    def replace(self, video: IndexedVideo) -> None:
        facts = [to_bytes(video.stamp), len(video.entries), video.summary.duration_s]
        facts += [video.summary.model_dump_json().encode(), to_bytes(compose(video.key)), to_bytes(video.key)]
        columns, values = "(stamp, shot_count, duration_s, summary, nfc_key", "(%s, %s, %s, %s, %s"
        ((number,),) = (
            self._sql.execute(
                f"UPDATE videos SET {columns}) = {values}) WHERE key = %s RETURNING video", facts
            ).fetchall()
            or self._sql.execute(
                f"INSERT INTO videos {columns}, key) VALUES {values}, %s) RETURNING video", facts
            ).fetchall()
        )
        self._replace_attributes(number, video.attributes)
        self._replace_shots(number, video.entries)

    def replace_documents(self, video: int, documents: Sequence[Document]) -> None:
        by_shot = {video << SHOT_BITS | document.number: document for document in documents}
        sql = Statements(self._sql)
        stored = sql.run(f"SELECT shot, vectors_digest FROM documents WHERE shot = ANY ({sql.numbers(by_shot)})")
        for shot, vectors_digest in stored:
            self._stale_shots.append(shot)
            self._add_shot(shot, by_shot[shot], by_shot[shot].model_dump_json().encode(), vectors_digest)

    def apply(self) -> None:
        self._delete_stale_rows()
        with self._sql.cursor() as cursor:
            for table in (table for table, rows in self._rows.items() if rows):
                with cursor.copy(f"COPY {table} FROM STDIN (FORMAT BINARY)") as copy:
                    copy.set_types(_TYPES[table])
                    for row in self._rows[table]:
                        copy.write_row(row)
        self._sql.execute(  # each search would have to read all of GIN's list of new entries
            "SELECT gin_clean_pending_list(oid) FROM pg_class "
            "WHERE oid = 'shots_by_terms'::regclass AND pg_has_role(relowner, 'USAGE')"
        )
        self._add_totals()

    def _replace_attributes(self, video: int, attributes: Iterable[str]) -> None:
        stored = {
            string for (string,) in self._sql.execute("SELECT string FROM video_attributes WHERE video = %s", [video])
        }
        if (wanted := set(map(to_bytes, attributes))) != stored:
            self._sql.execute("DELETE FROM video_attributes WHERE video = %s", [video])
            self._rows["video_attributes"] += [(video, string) for string in wanted]

    def _replace_shots(self, video: int, entries: Sequence[IndexedShot]) -> None:
        found = self._sql.execute(
            "SELECT shot, document_digest, vectors_digest FROM documents WHERE shot >= %s AND shot < %s",
            [video << SHOT_BITS, (video + 1) << SHOT_BITS],
        )
        stored = {shot: digests for shot, *digests in found}
        for entry in entries:
            shot, text = video << SHOT_BITS | entry.document.number, entry.document.model_dump_json().encode()
            digests = [_digest(text), _digest(entry.encoder.encode() + entry.vectors.tobytes())]
            old = stored.pop(shot, None)
            if old != digests:
                self._stale_shots += [shot] if old else []
                self._add_shot(shot, entry.document, text, digests[1])
            if not old or old[1] != digests[1]:
                self._stale_vectors += [shot] if old else []
                self._add_vectors(shot, entry)
        self._stale_shots += stored
        self._stale_vectors += stored

    def _add_shot(self, shot: int, document: Document, text: bytes, vectors_digest: bytes) -> None:
        """`text` is the document as JSON."""
        line = term_line(document)
        strings = {name: to_bytes(string) for name, string in attribute_strings(document).items()}
        attributes = map(strings.get, FILTER_FIELDS)
        self._rows["shots"].append((shot, shot >> SHOT_BITS, document.doubt, *attributes, tsvector(line), pad(line)))
        stored = zlib.compress(text, level=1)
        self._rows["documents"].append((shot, to_bytes(document.id), _digest(text), vectors_digest, stored))
        self._totals.update([SHOTS, *word_totals(line)])

    def _add_vectors(self, shot: int, entry: IndexedShot) -> None:
        for keyframe, vector in enumerate(entry.vectors if entry.encoder else ()):
            self._rows["vectors"].append((shot, keyframe, entry.encoder, to_halfvec(vector)))
            self._totals[KEYFRAMES, entry.encoder] += 1

    def _delete_stale_rows(self) -> None:
        sql = Statements(self._sql)
        if self._stale_shots:
            is_stale = f"shot = ANY ({sql.numbers(self._stale_shots)})"
            self._sql.execute(f"DELETE FROM documents WHERE {is_stale}", sql.values)
            for (line,) in sql.run(f"DELETE FROM shots WHERE {is_stale} RETURNING line"):
                self._totals.subtract([SHOTS, *word_totals(line.decode())])
        if self._stale_vectors:
            deleted = sql.run(
                f"DELETE FROM vectors WHERE shot = ANY ({sql.numbers(self._stale_vectors)}) RETURNING encoder"
            )
            self._totals.subtract((KEYFRAMES, encoder) for (encoder,) in deleted)

    def _add_totals(self) -> None:
        if changed := sorted((*name, change) for name, change in self._totals.items() if change):
            ((emptied,),) = self._sql.execute(
                "WITH added AS ("
                "  INSERT INTO totals SELECT * FROM unnest(%b::text[], %b::text[], %b::bigint[])"
                "  ON CONFLICT (kind, name) DO UPDATE SET total = totals.total + excluded.total RETURNING ctid, total"
                ") SELECT array_agg(ctid)::text FROM added WHERE total = 0",
                list(map(list, zip(*changed, strict=True))),
            )
            self._sql.execute("DELETE FROM totals WHERE ctid = ANY (%s::tid[])", [emptied])


def _digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=12).digest()
