"""The one interface to storage. tests/archive/stores/test_contract.py holds every implementation to it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

CHUNK_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    version: str
    size: int
    changed_at: float  # Unix time at which it arrived or last changed, by the store's clock


@dataclass(frozen=True, slots=True)
class Blob:
    data: bytes
    version: str
    age_s: float  # by the store's clock, so that workers' clocks needn't agree


class Store(Protocol):
    """Objects under `/`-separated keys. Any method may raise `StoreError`, or `Unusable` for an impossible key.

    No key leads out of the root, by `..` or by a link. The exception is the way that workers take to a video, through
    `list`, `stat` and `fetch`, which follow the links that the owner has put in a folder.
    """

    def uri(self, key: str = "") -> str:
        """The object's full address, or without a key the root's."""

    def list(self, prefix: str = "", *, skip: "Store | None" = None) -> Iterator[Entry]:
        """Every object whose key starts with `prefix`, in no set order, but for those that lie inside `skip`."""

    def stat(self, key: str) -> Entry | None: ...

    def read(self, key: str) -> Blob | None: ...

    def write(self, key: str, data: bytes) -> None:
        """Readers see the old object or the new one, never a part."""

    def swap(self, key: str, data: bytes, *, expected: str | None) -> None:
        """Write only if the object is at version `expected` (None: absent), else raise `Conflict`.

        A write that landed but lost its answer is sent again and conflicts with itself, so read before concluding.
        S3's versions hash the content: to be told apart, two writes must differ.
        """

    def add(self, key: str, file: Path) -> None:
        """Copy in a local file of any size. It appears whole, or raises `Conflict` if the key is taken."""

    def stream(self, key: str, start: int = 0, end: int | None = None, *, version: str = "") -> Iterator[bytes]:
        """The bytes that a slice `[start:end]` would give, a chunk at a time.

        Raises `Conflict` before the first chunk is asked for, if the object is absent or not at a given `version`.
        """

    def source(self, key: str) -> str:
        """An absolute path or a signed URL, which FFmpeg can open and seek in. The URL is a secret."""

    def delete(self, key: str) -> None:
        """Deleting what isn't there is no error."""

    def fetch(self, entry: Entry, folder: Path, check: Callable[[], None] = ...) -> Path:
        """A local file, never to be written, with this version of the object. Any download goes into `folder`.

        Raises `Conflict` if the version is gone. `check` is called often, and can cancel by raising.
        """

    def is_settled(self, entry: Entry, quiet_s: float) -> bool:
        """False while somebody may still be writing the object."""
