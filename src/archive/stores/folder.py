"""A folder as a store. A file lock and an atomic rename give it S3's conditional writes."""

import errno
import logging
import os
import shutil
import stat
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

from archive.errors import Conflict, Forbidden, StoreError, Unusable
from archive.stores.base import CHUNK_BYTES, Blob, Entry, Store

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
        with self._faults(key), suppress(*_MISSING), self._inside(key).open("rb") as file:
            status = os.fstat(file.fileno())
            return Blob(file.read(), _entry(key, status).version, time.time() - status.st_mtime)
        return None

    def write(self, key: str, data: bytes) -> None:
        with self._faults(key), self._draft(data) as draft, self._lock(key):
            _move_in(draft, self._inside(key))

    def swap(self, key: str, data: bytes, *, expected: str | None) -> None:
        with self._faults(key), self._draft(data) as draft, self._lock(key):
            current = self.read(key)  # opening, unlike stat, gets past NFS's attribute cache
            if (current.version if current else None) != expected:
                raise Conflict(f"{self.uri(key)} was changed by somebody else")
            _move_in(draft, self._path(key))

    def add(self, key: str, file: Path) -> None:
        with self._faults(key):
            path = self._inside(key)
            draft = path.with_name(f".{uuid.uuid4().hex}.part")  # beside it, since that folder may be another disk
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                _refuse_taken(path)
                shutil.copyfile(file, draft)
                with draft.open("rb+") as copy:
                    os.fsync(copy.fileno())
                self._move_in_new(key, draft, path)
            except (FileExistsError, NotADirectoryError) as error:
                raise Conflict(f"the name {key} is taken") from error
            finally:
                with suppress(*_MISSING):
                    draft.unlink()

    def stream(self, key: str, start: int = 0, end: int | None = None, *, version: str = "") -> Iterator[bytes]:
        with self._faults(key):
            path, entry = self._inside(key), self.stat(key)
            if entry is None or version not in ("", entry.version):
                raise Conflict(f"{self.uri(key)} was replaced or deleted")
        return self._chunks(entry, path, start, entry.size if end is None else min(end, entry.size))

    def source(self, key: str) -> str:
        return str(self._inside(key))

    def delete(self, key: str) -> None:
        with self._faults(key), self._lock(key), suppress(*_MISSING):
            self._inside(key).unlink()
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

    def _inside(self, key: str) -> Path:
        path = self._path(key)
        if not Path(os.path.realpath(path)).is_relative_to(self.root):
            raise Unusable(f"{key} lies behind a link that leads out of its root. Mount that folder there instead")
        return path

    def _chunks(self, entry: Entry, path: Path, start: int, end: int) -> Iterator[bytes]:
        with self._faults(entry.key), path.open("rb") as file:
            for offset in range(start, end, CHUNK_BYTES):
                chunk = os.pread(file.fileno(), min(CHUNK_BYTES, end - offset), offset)
                if _entry(entry.key, os.fstat(file.fileno())).version != entry.version:
                    raise Conflict(f"{self.uri(entry.key)} changed while it was read")
                yield chunk

    def _move_in_new(self, key: str, draft: Path, path: Path) -> None:
        try:
            path.hardlink_to(draft)  # unlike a rename, it never replaces
        except OSError:  # SMB and exFAT have no hard links
            _refuse_taken(path)
            with self._lock(key):
                _refuse_taken(path)
                draft.rename(path)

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
            fault = Forbidden if isinstance(error, PermissionError) else StoreError
            raise fault(f"{self.root / key}: {error.strerror or error}") from error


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


def _refuse_taken(path: Path) -> None:
    if os.path.lexists(path):
        raise FileExistsError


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
