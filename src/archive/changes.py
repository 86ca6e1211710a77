"""The change feed: an ordered record of what has happened to videos, for other systems to follow.

Changes are appended to numbered pages by conditional writes, and a page is begun only when the one before it is closed.
So a change never appears behind a cursor that has been given out. Of a video, the feed holds only the key.
"""

import logging
import re
import threading
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal
from weakref import WeakKeyDictionary

from archive import layout
from archive.documents import parse_document, retry_on_conflict
from archive.errors import InvalidInput, UnusableObject
from archive.library import Archive
from archive.sidecar import Model
from archive.stores.base import Store

PAGE_SIZE = 250  # part of the format: a change's cursor follows from its page and its place there
MAX_LIMIT = 10_000

Kind = Literal["partial", "annotated", "failed", "edited", "erased", "removed"]

logger = logging.getLogger(__name__)
_last_page_written: WeakKeyDictionary[Store, int] = WeakKeyDictionary()  # spares a listing for each change
_appending = threading.Lock()  # a process's own threads would only conflict


class Change(Model):
    id: str
    """Unique, and the same in every delivery of this change."""
    cursor: int
    """Its place in the feed, from 1."""
    kind: str
    """partial (stages are still to come), annotated, failed, edited, erased, or removed (pruned, or left by a rename).

    Later releases may add kinds.
    """
    key: str
    made_at: datetime


class Page(Model):
    schema_version: Literal[1] = 1
    changes: list[Change]


class Changes(Model):
    """A run of the feed, oldest first."""

    changes: list[Change]
    cursor: int
    """Where to go on from."""
    more: bool
    """Whether more changes follow already."""


def record_change(archive: Archive, kind: Kind, key: str) -> None:
    """Append a change to the feed. Call it once the change can be seen. Raises `StoreError` if the store is down."""
    store, change_id = archive.annotations, uuid.uuid4().hex
    number = _last_page_written[store] if store in _last_page_written else max(_page_numbers(store), default=0)

    def append() -> int:
        nonlocal number
        while True:
            try:
                page, version = _read_page(store, number)
            except UnusableObject as error:  # it is left as it is, and counts as closed
                if store.stat(_page_path(number)) is None:
                    raise
                logger.warning("passing over a page of the change feed", extra={"reason": str(error)})
            else:
                if any(change.id == change_id for change in page.changes):  # a write landed, but lost its answer
                    return number
                if len(page.changes) < PAGE_SIZE:
                    break
            number += 1
        cursor = page.changes[-1].cursor + 1 if page.changes else number * PAGE_SIZE + 1
        page.changes.append(Change(id=change_id, cursor=cursor, kind=kind, key=key, made_at=datetime.now(UTC)))
        store.compare_and_swap(_page_path(number), page.model_dump_json().encode(), expected=version)
        return number

    with _appending:
        _last_page_written[store] = retry_on_conflict(append)


def read_changes(
    archive: Archive, cursor: int = 0, limit: int = 1000, *, hides: Callable[[str], bool] | None = None
) -> Changes:
    """Read up to `limit` of the changes after `cursor`, leaving out those of the keys that `hides` picks.

    Raises `InvalidInput` for a cursor that this feed hasn't reached, and `UnusableObject` at a damaged page.
    """
    store = archive.annotations
    numbers = _page_numbers(store)  # listed first, so that each page but the last is closed by the time it is read
    found: list[Change] = []
    position = 0
    for number in range(max((cursor - 1) // PAGE_SIZE, min(numbers, default=0)), max(numbers, default=-1) + 1):
        try:
            page, _ = _read_page(store, number)
        except UnusableObject:
            if position <= cursor:
                raise
            return Changes(changes=found, cursor=position, more=True)
        for change in page.changes:
            if change.cursor > cursor and not (hides and hides(change.key)):
                if len(found) == limit:
                    return Changes(changes=found, cursor=position, more=True)
                found.append(change)
            position = change.cursor
    if position < cursor:
        raise InvalidInput(f"the change feed of {store.uri()} has not reached the cursor {cursor}; start again from 0")
    return Changes(changes=found, cursor=position, more=False)


class FeedFollower:
    """Follows the feed from its present end. While nothing happens, each look is one read and no listing."""

    def __init__(self, archive: Archive) -> None:
        self._store = archive.annotations
        self._number = max(_page_numbers(self._store), default=0)
        self._seen = 0  # changes of that page
        self.new_changes()

    def new_changes(self) -> list[Change]:
        """Return the changes since the last call. Those of a damaged page are lost."""
        found: list[Change] = []
        number, seen = self._number, self._seen
        while True:
            try:
                changes = _read_page(self._store, number)[0].changes
            except UnusableObject:
                if self._store.stat(_page_path(number)) is None:
                    raise
                if self._store.stat(_page_path(number + 1)) is None:  # if it is moved away, writers begin it afresh
                    self._number, self._seen = number, 0
                    return found
            else:
                found += changes[seen:] if len(changes) >= seen else changes  # the page may have been deleted
                if len(changes) < PAGE_SIZE:
                    self._number, self._seen = number, len(changes)
                    return found
            number, seen = number + 1, 0


def _page_path(number: int) -> str:
    return f"{layout.CHANGES}{number:09}.json"


def _page_numbers(store: Store) -> list[int]:
    names = (entry.key.removeprefix(layout.CHANGES) for entry in store.list(layout.CHANGES))
    return [int(name[:9]) for name in names if re.fullmatch(r"[0-9]{9}\.json", name)]


def _read_page(store: Store, number: int) -> tuple[Page, str | None]:
    """Read a page and its version. One that hasn't been begun is empty."""
    path = _page_path(number)
    blob = store.read(path)
    return (parse_document(Page, blob.data, store.uri(path)), blob.version) if blob else (Page(changes=[]), None)
