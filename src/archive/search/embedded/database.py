"""The embedded index's SQLite file. It can be rebuilt from the archive, so a damaged file is replaced."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from archive.errors import StoreError
from archive.search.backend import IndexLost

BUSY_TIMEOUT_S = 120
# SQLITE_ERROR is a missing table, as our statements don't vary.
CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)

SCHEMA = """
CREATE TABLE state (built INTEGER NOT NULL, removal BLOB, erasures TEXT);
INSERT INTO state VALUES (FALSE, NULL, NULL);
CREATE TABLE videos (
    first_row INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, nfc_key TEXT NOT NULL, stamp TEXT NOT NULL,
    shots INTEGER NOT NULL, duration_s REAL NOT NULL, summary TEXT NOT NULL
);
CREATE TABLE video_attributes (video INTEGER NOT NULL, string TEXT NOT NULL, PRIMARY KEY (video, string)) WITHOUT ROWID;
CREATE INDEX video_attributes_by_string ON video_attributes (string);
CREATE TABLE shots (
    row INTEGER PRIMARY KEY, video INTEGER NOT NULL, id TEXT NOT NULL, doubt REAL, document BLOB NOT NULL
);
CREATE INDEX shots_by_id ON shots (id);
CREATE INDEX shots_by_doubt ON shots (doubt DESC, video) WHERE doubt IS NOT NULL;
CREATE TABLE vectors (row INTEGER PRIMARY KEY, video INTEGER NOT NULL, matrix BLOB NOT NULL);
CREATE TABLE postings (term TEXT NOT NULL, block INTEGER NOT NULL, occurrences BLOB NOT NULL, UNIQUE (term, block));
CREATE INDEX postings_by_block ON postings (block);
CREATE TABLE strings (id INTEGER PRIMARY KEY, string TEXT NOT NULL UNIQUE);
CREATE TABLE arrays (
    video INTEGER PRIMARY KEY, encoder TEXT NOT NULL, attributes BLOB NOT NULL, counts BLOB NOT NULL,
    codes BLOB NOT NULL
);
CREATE TABLE segments (number INTEGER PRIMARY KEY, revision BLOB NOT NULL);
"""


class Database:
    """Opens the file with a new connection for each use, so threads share nothing and notice a replaced file."""

    def __init__(self, path: Path, version: int) -> None:
        self.path = path.absolute()
        self._version = version

    def ensure(self) -> None:
        """Make the file, unless there is one of this version."""
        with self._lock():
            if self._is_current():
                return
            self._remove()
            with self._translate_errors(), closing(sqlite3.connect(self.path, timeout=BUSY_TIMEOUT_S)) as connection:
                connection.execute("PRAGMA journal_mode = WAL")
                connection.executescript(f"BEGIN; {SCHEMA} PRAGMA user_version = {self._version}; COMMIT;")

    @contextmanager
    def transaction(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """Yield a connection in a transaction. A missing or damaged file is replaced, and raises `IndexLost`."""
        if not self._is_current():
            self.ensure()
            raise IndexLost(f"the index in {self.path} was missing, damaged or of another version")
        with self._connection() as connection, connection:
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield connection

    def rewrite(self) -> None:
        """Write the file afresh and empty its log. Even `secure_delete` leaves some deleted text in unused space."""
        with self._connection() as sql:
            sql.execute("VACUUM")
            is_busy, _, _ = sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0]
        if is_busy:
            raise StoreError(f"{self.path} is in use, so it still holds removed text. Its next update tries again")

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with self._translate_errors():
            try:
                with closing(self._connect()) as connection:
                    yield connection
            except (sqlite3.DatabaseError, ValueError, LookupError, TypeError, zlib.error) as error:
                if not _is_corruption(error):
                    raise
                with self._lock():
                    self._remove()
                self.ensure()
                raise IndexLost(f"the index in {self.path} was damaged ({error})") from error

    def _is_current(self) -> bool:
        with self._translate_errors():
            try:
                with closing(self._connect()) as connection:
                    return bool(connection.execute("PRAGMA user_version").fetchone()[0] == self._version)
            except sqlite3.DatabaseError as error:
                if _is_corruption(error) or not self.path.exists():
                    return False
                raise

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(f"{self.path.as_uri()}?mode=rw", uri=True, timeout=BUSY_TIMEOUT_S, isolation_level=None)

    def _remove(self) -> None:
        for suffix in ("-wal", "-shm", ""):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    @contextmanager
    def _lock(self) -> Iterator[None]:
        with self._translate_errors(), FileLock(f"{self.path}.lock", timeout=BUSY_TIMEOUT_S):
            yield

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(
                f"can't keep the search index in {self.path.parent}: {error}. SHOTSCRIBE_CACHE names another folder"
            ) from error


def _is_corruption(error: Exception) -> bool:
    """Return whether an error means a damaged file. One with no SQLite code comes from bad stored data, so it does."""
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in CORRUPTION_CODES
