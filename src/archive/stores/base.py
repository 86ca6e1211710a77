"""The interface to storage. tests/archive/stores/test_contract.py runs the same tests on every implementation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

CHUNK_BYTES = 1 << 20
MAX_NAME_BYTES = 255  # of one part of a path, on common file systems and on the S3 servers that are built on them


@dataclass(frozen=True, slots=True)
class Entry:
    """An object's metadata, as a listing gives it."""

    key: str
    version: str  # an ETag without quotes, or a file's size and modification time
    size: int  # in bytes
    changed_at: float  # Unix time at which it arrived or last changed, by the store's clock


@dataclass(frozen=True, slots=True)
class Blob:
    """An object's content, with the version that was read."""

    data: bytes
    version: str
    age_s: float  # since the last write, by the store's clock, so that workers' clocks needn't agree


class Store(Protocol):
    """Objects under `/`-separated keys. Any method may raise `StoreError`, or `UnusableObject` for an impossible key.

    No key leads out of the root, by `..` or by a link. Only `list`, `stat` and `fetch`, which workers use to reach a
    video, follow the links that the owner has put in a folder.
    """

    def __hash__(self) -> int:
        """Caches are kept by store."""

    def uri(self, key: str = "") -> str:
        """The object's full address, or without a key the root's."""

    def fits(self, key: str) -> bool:
        """Whether the key is short enough that this store is certain to take it. Makes no request."""

    def list(self, prefix: str = "", *, skip: "Store | None" = None) -> Iterator[Entry]:
        """List the objects whose keys start with `prefix`, in no set order, except those inside the store `skip`."""

    def stat(self, key: str) -> Entry | None:
        """The object's metadata, or None if it is absent."""

    def read(self, key: str) -> Blob | None:
        """The whole object, or None if it is absent."""

    def write(self, key: str, data: bytes) -> None:
        """Create or replace the object. Readers see the old object or the new one, never a part."""

    def compare_and_swap(self, key: str, data: bytes, *, expected: str | None) -> str:
        """Write only if the object is at version `expected` (None: absent), else raise `Conflict`. Returns the new one.

        A write whose answer was lost is sent again and conflicts with itself, so read the object after a conflict.
        S3's versions hash the content, so two writes must differ to be told apart.
        """

    def add(self, key: str, file: Path) -> None:
        """Copy in a local file of any size. It appears whole, or raises `Conflict` if the key is taken."""

    def stream(self, key: str, start: int = 0, end: int | None = None, *, version: str = "") -> Iterator[bytes]:
        """Read the bytes `[start:end]`, a chunk at a time.

        Raises `Conflict` before the first chunk is asked for, if the object is absent or not at a given `version`.
        """

    def local_path(self, key: str) -> Path | None:
        """The absolute path that the object has on this machine, or None for a remote store, which needs `stream`.

        No store hands out a signed URL, because one stops working when the session that signed it ends.
        """

    def delete(self, key: str) -> None:
        """Delete the object. An absent one is no error."""

    def count_old_versions(self, prefix: str) -> int:
        """How many replaced or deleted objects a versioned bucket still holds under keys that start with `prefix`."""

    def fetch(self, entry: Entry, folder: Path, check: Callable[[], None] = ...) -> Path:
        """Give a local, read-only file with this version of the object. Any download goes into `folder`.

        Raises `Conflict` if the version is gone, and `OSError` if the local disk can't take the file. `check` is called
        often, and can cancel by raising.
        """

    def is_settled(self, entry: Entry, quiet_s: float) -> bool:
        """Whether the object is complete. A file counts as complete once it is unchanged for `quiet_s` seconds."""


def has_short_names(path: str) -> bool:
    """Whether each `/`-separated part of the path is within `MAX_NAME_BYTES`."""
    return all(len(name) <= MAX_NAME_BYTES for name in path.encode(errors="surrogateescape").split(b"/"))
