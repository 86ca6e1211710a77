"""The list of all videos and their states, held in memory so that the library page needn't ask the store."""

import re
from collections import Counter
from dataclasses import dataclass

from archive.access import HiddenVideos
from archive.library import Archive
from archive.search.words import fold_name
from archive.status import StatusScanner, VideoStatus
from archive.time_left import TimeLeft

NEWEST_COUNT = 12
_NUMBER = re.compile(r"0*([0-9]+)")


@dataclass(frozen=True, slots=True)
class LibraryItem:
    key: str
    state: str  # done, running, waiting, failed, or deleted where only its annotations are left
    reason: str  # why it failed, or why its last try didn't finish
    bytes: int | None  # None unless it is under the videos root
    annotated: bool
    folded_key: str  # without case or accents


@dataclass(frozen=True)
class LibrarySnapshot:
    """Every video and its state, as of one listing."""

    items: list[LibraryItem]  # by key, with numbers in order of size
    counts: Counter[str]
    annotated: list[str]  # the keys that have sidecars, the latest first
    time_left_s: float | None = None

    @classmethod
    def scan(cls, archive: Archive, scanner: StatusScanner) -> "LibrarySnapshot":
        scan = {status.key: status for status in scanner.scan() if status.state != "erased"}
        annotated_at = {key: entry.changed_at for key, entry in scanner.sidecars.items()}
        time_left = TimeLeft(archive)
        for status in scan.values():
            time_left.add(status)
        items = [_item(key, scan.get(key), key in annotated_at) for key in scan.keys() | annotated_at.keys()]
        items.sort(key=_natural_order)
        annotated = sorted(annotated_at, key=annotated_at.__getitem__, reverse=True)
        return cls(items, Counter(item.state for item in items), annotated, time_left.seconds())

    @property
    def newest(self) -> list[str]:
        return self.annotated[:NEWEST_COUNT]

    def without(self, hidden: HiddenVideos) -> "LibrarySnapshot":
        if not hidden.keys:
            return self
        items = [item for item in self.items if not hidden.hides(item.key)]
        annotated = [key for key in self.annotated if not hidden.hides(key)]
        return LibrarySnapshot(items, Counter(item.state for item in items), annotated, self.time_left_s)

    def matching(self, name: str, state: str = "") -> list[LibraryItem]:
        """Return the videos in `state`, or in any, whose key holds each word of `name`, ignoring case and accents."""
        items = [item for item in self.items if state in ("", item.state)]
        for word in set(fold_name(name).split()):
            items = [item for item in items if word in item.folded_key]
        return items


def _natural_order(item: LibraryItem) -> tuple[str, str]:
    """Put Tape 2 before Tape 10, by writing each number after its length."""
    return _NUMBER.sub(lambda number: f"{len(number[1]):04}{number[1]}", item.folded_key), item.key


def _item(key: str, status: VideoStatus | None, annotated: bool) -> LibraryItem:
    if status is None:  # a sidecar that came without its job record
        return LibraryItem(key, "done", "", None, annotated, fold_name(key))
    size = status.entry.size if status.entry else None
    return LibraryItem(key, status.state, status.reason, size, annotated, fold_name(key))
