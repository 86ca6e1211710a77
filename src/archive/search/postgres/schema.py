"""The index's tables, which have a schema to themselves, and the checks of their version and archive.

Users' text is `bytea`, which can hold NUL, and sorts by code point whatever the database's collation.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

from archive.errors import StoreError, UnsafeOperation
from archive.search.backend import INDEX_VERSION, IndexLost, IndexOutdated
from archive.search.filters import FILTER_FIELDS
from archive.search.postgres.server import Connection, Server, reason

SHOT_BITS = 24  # the column `shot` is the video's number, then the shot's own in these low bits
MIN_PGVECTOR = (0, 8)  # the first whose index scans can go on past `ef_search`

MARKER = "shotscribe_index"
TEXT_TABLES = ("videos", "video_attributes", "shots", "documents", "totals")
TABLES = (MARKER, *TEXT_TABLES, "vectors")

DEFINITIONS = f"""
CREATE TABLE {MARKER} (version integer NOT NULL, root bytea NOT NULL, built boolean NOT NULL DEFAULT false);
CREATE TABLE videos (
    video integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, key bytea NOT NULL UNIQUE, nfc_key bytea NOT NULL,
    stamp bytea NOT NULL, shot_count integer NOT NULL, duration_s float8 NOT NULL, summary bytea NOT NULL
);
CREATE INDEX videos_by_nfc_key ON videos (nfc_key);
CREATE TABLE video_attributes (video integer, string bytea, PRIMARY KEY (video, string));
CREATE INDEX video_attributes_by_string ON video_attributes (string);
CREATE TABLE shots (
    shot bigint PRIMARY KEY, video integer NOT NULL, doubt float8,
    {", ".join(f'"{name}" bytea' for name in FILTER_FIELDS)}, terms tsvector NOT NULL, line bytea NOT NULL
) WITH (toast_tuple_target = 8160);  -- compressed terms would be unpacked again for each word of a query
CREATE INDEX shots_by_video ON shots (video);
CREATE INDEX shots_by_terms ON shots USING gin (terms);
CREATE INDEX shots_by_doubt ON shots (doubt) WHERE doubt IS NOT NULL;
{"".join(f'CREATE INDEX shots_by_{name} ON shots ("{name}");' for name in FILTER_FIELDS)}
CREATE TABLE documents (
    shot bigint PRIMARY KEY, id bytea NOT NULL, document_digest bytea NOT NULL, vectors_digest bytea NOT NULL,
    document bytea NOT NULL
);
CREATE INDEX documents_by_id ON documents (id);
CREATE TABLE vectors (
    shot bigint, keyframe integer, encoder text NOT NULL, embedding halfvec NOT NULL, PRIMARY KEY (shot, keyframe)
);
CREATE INDEX vectors_by_encoder ON vectors (encoder);
CREATE TABLE totals (kind text COLLATE "C", name text COLLATE "C", total bigint NOT NULL, PRIMARY KEY (kind, name))
    WITH (fillfactor = 70);
"""

# These last for one transaction. Compiling a query of many words would take longer than running it.
_SETTINGS = """
SELECT set_config('jit', 'off', true), set_config('work_mem', greatest(setting::int, 65536)::text, true),
    set_config('search_path', concat_ws(', ', quote_ident(%(schema)s), (
        SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'vector'
    )), true),
    ARRAY(SELECT name FROM unnest(%(tables)s::text[]) name WHERE to_regclass(format('%%I.%%I', %(schema)s, name)) > 0)
FROM (SELECT pg_size_bytes(current_setting('work_mem')) / 1024) AS work_mem (setting)
"""


class Schema:
    """Makes the tables, and opens transactions on them once they are known to be of this version."""

    def __init__(self, server: Server, root: str) -> None:
        self.server, self.name, self._root = server, server.address.schema, root

    @contextmanager
    def transaction(self, *, writing: bool = False) -> Iterator[Connection]:
        """Yield a connection whose table names are this schema's. Raises `IndexLost` unless all are current."""
        with self.server.transaction(writing=writing) as sql:
            version = self._enter(sql, writing)
            if version != INDEX_VERSION:
                lost = IndexLost if version is None else IndexOutdated
                raise lost(f"{self.server.address} is missing or of an earlier version: run `shotscribe index`")
            yield sql

    def ensure(self) -> None:
        """Create the tables, replacing any of an earlier version or of an incomplete set."""
        with self.server.transaction(writing=True) as sql:
            if self._enter(sql, writing=True) == INDEX_VERSION:
                return
        with self.server.transaction(writing=True) as sql:
            sql.execute("SELECT pg_advisory_xact_lock(%s)", [lock_number("schemas")])
            self._ensure_pgvector(sql)
            if self._enter(sql, writing=True) == INDEX_VERSION:
                return
            if not sql.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [self.name]).fetchone():
                self._create_schema(sql)  # IF NOT EXISTS would need the privilege in any case
            sql.execute(f"DROP TABLE IF EXISTS {self.qualified(*TABLES)}")
            sql.execute(DEFINITIONS)
            sql.execute(f"INSERT INTO {MARKER} VALUES (%s, %s)", [INDEX_VERSION, to_bytes(self._root)])

    def qualified(self, *names: str) -> str:
        return ", ".join(f'"{self.name}".{name}' for name in names)

    def _enter(self, sql: Connection, writing: bool) -> int | None:
        """Set the search path, and return the index's version, or None if any of it is missing.

        Raises `UnsafeOperation` for tables that aren't ours to use.
        """
        ((*_, tables),) = sql.execute(_SETTINGS, {"schema": self.name, "tables": list(TABLES)})
        if not tables:
            return None
        address = self.server.address
        advice = f"Name another schema, as in {address.database}?schema=other"
        if MARKER not in tables:
            raise UnsafeOperation(f"{address} has tables that `shotscribe index` didn't make. {advice}")
        for version, root in sql.execute(f"SELECT version, root FROM {MARKER}"):
            if version > INDEX_VERSION:
                raise UnsafeOperation(f"the index {address} was made by a later release. {advice}")
            if writing and root != to_bytes(self._root):
                raise UnsafeOperation(f"the index {address} is of {to_text(root)}, not of {self._root}. {advice}")
            if version < INDEX_VERSION or len(tables) == len(TABLES):
                return int(version)
        return None

    def _create_schema(self, sql: Connection) -> None:
        try:
            sql.execute(f'CREATE SCHEMA "{self.name}"')
        except psycopg.errors.InsufficientPrivilege as error:
            raise StoreError(
                f"can't make {self.server.address}: {reason(error)}. Have the database's owner run "
                f'CREATE SCHEMA "{self.name}" AUTHORIZATION "{sql.info.user}"'
            ) from error

    def _ensure_pgvector(self, sql: Connection) -> None:
        database = self.server.address.database
        if (encoding := sql.info.parameter_status("server_encoding")) != "UTF8":
            raise StoreError(f"{database} is in {encoding}. The index needs a database made with ENCODING 'UTF8'")
        try:
            sql.execute("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
        except psycopg.Error as error:
            raise StoreError(
                f"can't add pgvector to {database}: {reason(error)}. Install pgvector on the server, and have a "
                "superuser run CREATE EXTENSION vector in that database"
            ) from error
        ((version,),) = sql.execute("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
        if tuple(map(int, version.split(".")[:2])) < MIN_PGVECTOR:
            raise StoreError(
                f"{database} has pgvector {version}. Install 0.8 or later, and run ALTER EXTENSION vector UPDATE"
            )


def lock_number(*names: str) -> int:
    """Return the number of an advisory lock. Its high half keeps it apart from other programs' locks."""
    return zlib.crc32(b"shotscribe") << 31 ^ zlib.crc32(to_bytes("\0".join(names)))


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def to_text(stored: bytes) -> str:
    return stored.decode(errors="surrogatepass")
