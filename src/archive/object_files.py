"""Opens a stored object as a file, without downloading it."""

import io
from typing import TYPE_CHECKING

from archive.stores.base import CHUNK_BYTES, Entry, Store

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


def open_object(store: Store, entry: Entry) -> io.BufferedReader:
    """Open one version of a stored object as a seekable file that reads it by ranges."""
    return io.BufferedReader(_RangeReader(store, entry), CHUNK_BYTES)


class _RangeReader(io.RawIOBase):
    def __init__(self, store: Store, entry: Entry) -> None:
        self._store, self._entry, self._position = store, entry, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max((0, self._position, self._entry.size)[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        start, end = self._position, min(self._position + len(view), self._entry.size)
        if start >= end:
            return 0
        data = b"".join(self._store.stream(self._entry.key, start, end, version=self._entry.version))
        view[: len(data)] = data
        self._position += len(data)
        return len(data)
