"""Reads and changes the JSON files that hold the accounts and the embargoes."""

from collections.abc import Callable
from typing import Generic, TypeVar

from pydantic import BaseModel

from archive.documents import parse_document, retry_on_conflict
from archive.stores.base import Store

Document = TypeVar("Document", bound=BaseModel)


class SharedFile(Generic[Document]):
    """A document that several processes change. Both methods raise `UnusableObject` if it is damaged or newer."""

    def __init__(self, store: Store, path: str, empty: Document) -> None:
        self._store, self._path, self._empty = store, path, empty
        self._parsed = b"", empty

    def read(self) -> Document:
        """Return the document as it is now. It is the same object until the file changes, so don't alter it."""
        return self._read()[0]

    def update(self, change: Callable[[Document], None]) -> None:
        """Let `change` alter a copy of the document, and store it. It runs again if another writer intervenes."""

        def attempt() -> None:
            current, version = self._read()
            change(changed := current.model_copy(deep=True))
            if changed != current:
                self._store.compare_and_swap(self._path, changed.model_dump_json().encode(), expected=version)

        retry_on_conflict(attempt)

    def _read(self) -> tuple[Document, str | None]:
        if (blob := self._store.read(self._path)) is None:
            return self._empty, None
        data, document = self._parsed
        if not data or data != blob.data:
            document = parse_document(type(self._empty), blob.data, self._store.uri(self._path))
            self._parsed = blob.data, document
        return document, blob.version
