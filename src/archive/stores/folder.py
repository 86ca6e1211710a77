"""A folder as a store. A file lock and an atomic rename give it S3's conditional writes."""

import errno
import logging
import os
import stat
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

from archive.errors import Conflict, StoreError, Unusable
from archive.stores.base import Blob, Entry, Store

LOCK_FILES = 64  # shared among all keys, because a lock file can never safely be deleted
LOCK_TIMEOUT_S = 5
ABANDONED_DRAFT_S = 3600
_MISSING = (FileNotFoundError, NotADirectoryError, IsADirectoryError)

logger = logging.getLogger(__name__)


class FolderStore:
    def __init__(self, root: Path, housekeeping: str = ".shotscribe") -> None:
        self.root = root.resolve()
        self._housekeeping = self.root / housekeeping
        self._swept_at = 0.0

    def uri(self, key: str = "") -> str:
        return (self.root / key).as_uri()

    def list(self, prefix: str = "", *, skip: Store | None = None) -> Iterator[Entry]:
        folder = prefix[: prefix.rfind("/") + 1]
        closed = {self._housekeeping} | ({skip.root} if isinstance(skip, FolderStore) else set())
        with self._faults(folder):
            start = self._path(folder.removesuffix("/")) if folder else self.root
            yield from (entry for entry in _walk(start, folder, closed) if entry.key.startswith(prefix))

    def stat(self, key: str) -> Entry | None:
        with self._faults(key), suppress(*_MISSING):
            status = self._path(key).stat()
            return _entry(key, status) if stat.S_ISREG(status.st_mode) else None
        return None

    def read(self, key: str) -> Blob | None:
        with self._faults(key), suppress(*_MISSING), self._path(key).open("rb") as file:
            status = os.fstat(file.fileno())
            return Blob(file.read(), _entry(key, status).version, time.time() - status.st_mtime)
        return None

    def write(self, key: str, data: bytes) -> None:
        with self._faults(key), self._draft(data) as draft, self._lock(key):
            _move_in(draft, self._path(key))

    def swap(self, key: str, data: bytes, *, expected: str | None) -> None:
        with self._faults(key), self._draft(data) as draft, self._lock(key):
            current = self.read(key)  # opening, unlike stat, gets past NFS's attribute cache
            if (current.version if current else None) != expected:
                raise Conflict(f"{self.uri(key)} was changed by somebody else")
            _move_in(draft, self._path(key))

    def delete(self, key: str) -> None:
        with self._faults(key), self._lock(key), suppress(*_MISSING):
            self._path(key).unlink()
        with suppress(OSError):  # ends at the first folder that still holds something
            for folder in Path(key).parents[:-1]:
                (self.root / folder).rmdir()

    def fetch(self, entry: Entry, folder: Path, check: Callable[[], None] = lambda: None) -> Path:
        current = self.stat(entry.key)
        if current is None or current.version != entry.version:
            raise Conflict(f"{self.uri(entry.key)} was replaced or deleted")
        if not os.access(self._path(entry.key), os.R_OK):
            raise Unusable("this user has no permission to read the file")
        return self._path(entry.key)

    def is_settled(self, entry: Entry, quiet_s: float) -> bool:
        return abs(time.time() - entry.changed_at) >= quiet_s  # a file server's clock may be ahead

    def _path(self, key: str) -> Path:
        if "\0" in key or {"", ".", ".."} & set(key.split("/")):
            raise Unusable(f"{key!r} can't be a path in a folder: one of its parts is empty, '.' or '..'")
        return self.root / key

    def _lock(self, key: str) -> FileLock:
        number = zlib.crc32(os.fsencode(key)) % LOCK_FILES
        return FileLock(self._housekeeping / "locks" / str(number), timeout=LOCK_TIMEOUT_S)

    @contextmanager
    def _draft(self, data: bytes) -> Iterator[Path]:
        """The data, safe on the same file system but out of every reader's sight."""
        draft = self._housekeeping / "drafts" / uuid.uuid4().hex
        draft.parent.mkdir(parents=True, exist_ok=True)
        self._sweep(draft.parent)
        try:
            with draft.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            yield draft
        finally:
            draft.unlink(missing_ok=True)

    def _sweep(self, drafts: Path) -> None:
        """Remove what killed writers left behind."""
        long_ago = time.time() - ABANDONED_DRAFT_S
        if self._swept_at < long_ago:
            self._swept_at = time.time()
            for draft in drafts.iterdir():
                with suppress(FileNotFoundError):
                    if draft.stat().st_mtime < long_ago:
                        draft.unlink()

    @contextmanager
    def _faults(self, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                raise Unusable(f"the name {key} is too long for this file system") from error
            raise StoreError(f"{self.root / key}: {error.strerror or error}") from error


def _entry(key: str, status: os.stat_result) -> Entry:
    # ctime, because copying tools set mtime back to the original's.
    return Entry(key, f"{status.st_size}-{status.st_mtime_ns}", status.st_size, status.st_ctime)


def _walk(folder: Path, prefix: str, closed: set[Path]) -> Iterator[Entry]:
    """Follows links, except into a `closed` folder or back to one that the walk is inside."""
    real = folder.resolve()
    if real in closed:
        return
    with suppress(*_MISSING), os.scandir(folder) as children:
        for child in children:
            try:
                if child.is_dir():
                    yield from _walk(Path(child.path), f"{prefix}{child.name}/", closed | {real})
                elif child.is_file():
                    yield _entry(prefix + child.name, child.stat())
            except OSError as error:  # such as lost+found, a link to itself, or a file deleted this instant
                if error.errno not in (errno.EACCES, errno.EPERM, errno.ELOOP, errno.ENOENT):
                    raise
                if error.errno != errno.ENOENT:
                    _warn_once(child.path, error.strerror)


@cache
def _warn_once(path: str, reason: str) -> None:
    logger.warning("passing over what can't be listed", extra={"path": path, "reason": reason})


def _move_in(draft: Path, path: Path) -> None:
    _outdate(path, draft)
    while True:
        with suppress(FileNotFoundError):  # a delete took the empty folder away between these two steps
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(path)
            return
        draft.stat()  # unless it's the draft that has gone


def _outdate(path: Path, draft: Path) -> None:
    """Make the draft strictly newer, however coarse the file system's clock, so that no version comes round again."""
    with suppress(*_MISSING):
        previous_ns, step_ns = path.stat().st_mtime_ns, 1000
        while draft.stat().st_mtime_ns <= previous_ns:
            os.utime(draft, ns=(previous_ns + step_ns, previous_ns + step_ns))
            step_ns *= 2
