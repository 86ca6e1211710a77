"""The list of all videos and their states, held in memory so that the library page needn't ask the store."""

from collections import Counter
from dataclasses import dataclass

from archive.access import HiddenVideos
from archive.library import Archive
from archive.status import StatusScanner, VideoStatus

NEWEST_COUNT = 12


@dataclass(frozen=True, slots=True)
class LibraryItem:
    key: str
    state: str  # done, running, waiting, failed, or deleted where only its annotations are left
    reason: str  # why it failed, or why its last try didn't finish
    bytes: int | None  # None unless it is under the videos root
    annotated: bool


@dataclass(frozen=True)
class LibrarySnapshot:
    """Every video and its state, as of one listing."""

    items: list[LibraryItem]  # by key
    counts: Counter[str]
    annotated: list[str]  # the keys that have sidecars, the latest first

    @classmethod
    def scan(cls, archive: Archive, scanner: StatusScanner) -> "LibrarySnapshot":
        scan = {status.key: status for status in scanner.scan() if status.state != "erased"}
        annotated_at = {key: entry.changed_at for key, entry in archive.list_sidecars()}
        keys = sorted(scan.keys() | annotated_at.keys(), key=lambda key: (key.casefold(), key))
        items = [_item(key, scan.get(key), key in annotated_at) for key in keys]
        annotated = sorted(annotated_at, key=annotated_at.__getitem__, reverse=True)
        return cls(items, Counter(item.state for item in items), annotated)

    @property
    def newest(self) -> list[str]:
        return self.annotated[:NEWEST_COUNT]

    def without(self, hidden: HiddenVideos) -> "LibrarySnapshot":
        if not hidden.keys:
            return self
        items = [item for item in self.items if not hidden.hides(item.key)]
        annotated = [key for key in self.annotated if not hidden.hides(key)]
        return LibrarySnapshot(items, Counter(item.state for item in items), annotated)

    def matching(self, name: str, state: str) -> list[LibraryItem]:
        """Return the videos whose key contains `name` in any case and, unless it is empty, are in `state`."""
        name = name.strip().casefold()
        return [item for item in self.items if state in ("", item.state) and name in item.key.casefold()]


def _item(key: str, status: VideoStatus | None, annotated: bool) -> LibraryItem:
    if status is None:  # a sidecar that came without its job record
        return LibraryItem(key, "done", "", None, annotated)
    return LibraryItem(key, status.state, status.reason, status.entry.size if status.entry else None, annotated)
