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
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

from archive.errors import Conflict, Forbidden, StoreError, UnusableObject
from archive.stores.base import CHUNK_BYTES, Blob, Entry, Store, has_short_names
from archive.stores.names import from_os, key_to_name, name_to_key, to_os

LOCK_FILES = 64  # shared among all keys, because a lock file can never safely be deleted
LOCK_TIMEOUT_S = 5
LOCK_POLL_S = 0.005  # a lock is held only for a rename
MAX_PATH_BYTES = 4095
STALE_FILE_AGE_S = 3600
_NOT_FOUND_ERRORS = (FileNotFoundError, NotADirectoryError, IsADirectoryError)

logger = logging.getLogger(__name__)


class FolderStore:
    """The files below `root`. `Store` describes the methods.

    Locks and temporary files go in the subfolder `housekeeping`. With `escape_names`, a file of any name has a key that
    is valid text: see `names`. Without it, a file's name is exactly its key, as it would be in a bucket.
    """

    def __init__(self, root: Path, housekeeping: str = ".shotscribe", *, escape_names: bool = True) -> None:
        self.root = root.resolve()
        self._housekeeping = self.root / housekeeping
        self._escape_names = escape_names
        self._cleaned_at = 0.0

    def uri(self, key: str = "") -> str:
        return (self.root / self._to_name(key)).as_uri()

    def fits(self, key: str) -> bool:
        name = self._to_name(key)
        return has_short_names(name) and len(os.fsencode(self.root / name)) <= MAX_PATH_BYTES

    def list(self, prefix: str = "", *, skip: Store | None = None) -> Iterator[Entry]:
        folder = prefix[: prefix.rfind("/") + 1]
        if not self.fits(folder):
            return
        excluded = {self._housekeeping} | ({skip.root} if isinstance(skip, FolderStore) else set())

        def has_prefix(name: str) -> bool:
            return self._to_key(name).startswith(prefix)

        with self._translating_errors(folder):
            start = self._path(folder.removesuffix("/")) if folder else self.root
            for name, status in _walk(start, self._to_name(folder), excluded, has_prefix):
                yield _entry(self._to_key(name), status)

    def stat(self, key: str) -> Entry | None:
        with self._translating_errors(key), suppress(*_NOT_FOUND_ERRORS):
            status = self._path(key).stat()
            return _entry(key, status) if stat.S_ISREG(status.st_mode) else None
        return None

    def read(self, key: str) -> Blob | None:
        with self._translating_errors(key), suppress(*_NOT_FOUND_ERRORS), self._path_in_root(key).open("rb") as file:
            status = os.fstat(file.fileno())
            return Blob(file.read(), _entry(key, status).version, time.time() - status.st_mtime)
        return None

    def write(self, key: str, data: bytes) -> None:
        with self._translating_errors(key), self._temporary_file(data) as temporary, self._lock(key):
            _replace(temporary, self._path_in_root(key))

    def compare_and_swap(self, key: str, data: bytes, *, expected: str | None) -> str:
        with self._translating_errors(key), self._temporary_file(data) as temporary, self._lock(key):
            current = self.read(key)  # opening, unlike stat, gets past NFS's attribute cache
            if (current.version if current else None) != expected:
                raise Conflict(f"{self.uri(key)} was changed by somebody else")
            return _entry(key, _replace(temporary, self._path(key))).version

    def add(self, key: str, file: Path) -> None:
        with self._translating_errors(key):
            path = self._path_in_root(key)
            temporary = path.with_name(f".{uuid.uuid4().hex}.part")  # beside it, since that folder may be another disk
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                _raise_if_exists(path)
                shutil.copyfile(file, temporary)
                with temporary.open("rb+") as copy:
                    os.fsync(copy.fileno())
                self._rename_exclusive(key, temporary, path)
            except (FileExistsError, NotADirectoryError) as error:
                raise Conflict(f"the name {key} is taken") from error
            finally:
                with suppress(*_NOT_FOUND_ERRORS):
                    temporary.unlink()

    def stream(self, key: str, start: int = 0, end: int | None = None, *, version: str = "") -> Iterator[bytes]:
        with self._translating_errors(key):
            path, entry = self._path_in_root(key), self.stat(key)
            if entry is None or version not in ("", entry.version):
                raise Conflict(f"{self.uri(key)} was replaced or deleted")
        return self._chunks(entry, path, start, entry.size if end is None else min(end, entry.size))

    def local_path(self, key: str) -> Path | None:
        return self._path_in_root(key)

    def delete(self, key: str) -> None:
        with self._translating_errors(key), self._lock(key), suppress(*_NOT_FOUND_ERRORS):
            self._path_in_root(key).unlink()
        with suppress(OSError):  # ends at the first folder that still holds something
            for folder in Path(self._to_name(key)).parents[:-1]:
                (self.root / folder).rmdir()

    def count_old_versions(self, prefix: str) -> int:
        return 0

    def fetch(self, entry: Entry, folder: Path, check: Callable[[], None] = lambda: None) -> Path:
        current = self.stat(entry.key)
        if current is None or current.version != entry.version:
            raise Conflict(f"{self.uri(entry.key)} was replaced or deleted")
        if not os.access(self._path(entry.key), os.R_OK):
            raise UnusableObject("this user has no permission to read the file")
        return self._path(entry.key)

    def is_settled(self, entry: Entry, quiet_s: float) -> bool:
        return abs(time.time() - entry.changed_at) >= quiet_s  # a file server's clock may be ahead

    def _to_key(self, name: str) -> str:
        return name_to_key(from_os(name)) if self._escape_names else from_os(name)

    def _to_name(self, key: str) -> str:
        return to_os(key_to_name(key) if self._escape_names else key)

    def _path(self, key: str) -> Path:
        if "\0" in key or {"", ".", ".."} & set(key.split("/")):
            raise UnusableObject(f"{key!r} can't be a path in a folder: one of its parts is empty, '.' or '..'")
        name = self._to_name(key)
        if self._to_key(name) != key:
            raise UnusableObject(f"{key!r} is no file's key: that file would have the key {self._to_key(name)!r}")
        return self.root / name

    def _path_in_root(self, key: str) -> Path:
        """Like `_path`, but refuses a path that a link leads out of the root."""
        path = self._path(key)
        if not Path(os.path.realpath(path)).is_relative_to(self.root):
            raise UnusableObject(
                f"{key} lies behind a link that leads out of its root. Mount that folder there instead"
            )
        return path

    def _chunks(self, entry: Entry, path: Path, start: int, end: int) -> Iterator[bytes]:
        with self._translating_errors(entry.key), path.open("rb") as file:
            for offset in range(start, end, CHUNK_BYTES):
                chunk = os.pread(file.fileno(), min(CHUNK_BYTES, end - offset), offset)
                if _entry(entry.key, os.fstat(file.fileno())).version != entry.version:
                    raise Conflict(f"{self.uri(entry.key)} changed while it was read")
                yield chunk

    def _rename_exclusive(self, key: str, temporary: Path, path: Path) -> None:
        try:
            path.hardlink_to(temporary)  # unlike a rename, it never replaces
        except OSError:  # SMB and exFAT have no hard links
            _raise_if_exists(path)
            with self._lock(key):
                _raise_if_exists(path)
                temporary.rename(path)

    def _lock(self, key: str) -> AbstractContextManager[object]:
        number = zlib.crc32(os.fsencode(to_os(key))) % LOCK_FILES
        return FileLock(self._housekeeping / "locks" / str(number)).acquire(LOCK_TIMEOUT_S, LOCK_POLL_S)

    @contextmanager
    def _temporary_file(self, data: bytes) -> Iterator[Path]:
        """Write the data to a synced temporary file on the same file system, which no listing shows."""
        temporary = self._housekeeping / "drafts" / uuid.uuid4().hex
        temporary.parent.mkdir(parents=True, exist_ok=True)
        self._remove_stale_files(temporary.parent)
        try:
            with temporary.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            yield temporary
        finally:
            temporary.unlink(missing_ok=True)

    def _remove_stale_files(self, folder: Path) -> None:
        """Remove the temporary files that killed writers left behind, at most once an hour."""
        cutoff = time.time() - STALE_FILE_AGE_S
        if self._cleaned_at < cutoff:
            self._cleaned_at = time.time()
            for temporary in folder.iterdir():
                with suppress(FileNotFoundError):
                    if temporary.stat().st_mtime < cutoff:
                        temporary.unlink()

    @contextmanager
    def _translating_errors(self, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                raise UnusableObject(f"the name {key} is too long for this file system") from error
            fault = Forbidden if isinstance(error, PermissionError) else StoreError
            raise fault(f"{self.root / key}: {error.strerror or error}") from error


def _entry(key: str, status: os.stat_result) -> Entry:
    # ctime, because copying tools set mtime back to the original's.
    return Entry(key, f"{status.st_size}-{status.st_mtime_ns}", status.st_size, status.st_ctime)


def _walk(
    folder: Path, prefix: str, excluded: set[Path], is_wanted: Callable[[str], bool] = lambda name: True
) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the relative path and status of each file in or below the folder's wanted children.

    Follows links, except into an `excluded` folder or in a circle.
    """
    real = folder.resolve()
    if real in excluded:
        return
    with suppress(*_NOT_FOUND_ERRORS), os.scandir(folder) as children:
        for child in (child for child in children if is_wanted(prefix + child.name)):
            try:
                if child.is_dir():
                    yield from _walk(Path(child.path), f"{prefix}{child.name}/", excluded | {real})
                elif child.is_file():
                    yield prefix + child.name, child.stat()
            except OSError as error:  # such as lost+found, a link to itself, or a file deleted this instant
                if error.errno not in (errno.EACCES, errno.EPERM, errno.ELOOP, errno.ENOENT):
                    raise
                if error.errno != errno.ENOENT:
                    _warn_once(child.path, error.strerror)


@cache
def _warn_once(path: str, reason: str) -> None:
    logger.warning("passing over what can't be listed", extra={"path": path, "reason": reason})


def _raise_if_exists(path: Path) -> None:
    if os.path.lexists(path):
        raise FileExistsError


def _replace(temporary: Path, path: Path) -> os.stat_result:
    """Rename the temporary file to `path`, creating its folders, and return its status."""
    _make_newer_than(path, temporary)
    status = temporary.stat()
    while True:
        with suppress(FileNotFoundError):  # a delete took the empty folder away between these two steps
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary.replace(path)
            return status
        temporary.stat()  # raises if it is the temporary file that has gone


def _make_newer_than(path: Path, temporary: Path) -> None:
    """Make the temporary file newer than `path`, however coarse the clock, so that no version is ever repeated."""
    with suppress(*_NOT_FOUND_ERRORS):
        previous_ns, step_ns = path.stat().st_mtime_ns, 1000
        while temporary.stat().st_mtime_ns <= previous_ns:
            os.utime(temporary, ns=(previous_ns + step_ns, previous_ns + step_ns))
            step_ns *= 2
