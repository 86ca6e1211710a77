"""Every video and where it stands, as of the last listing. Pages of the library are cut from this, not the store."""

import heapq
from collections import Counter
from dataclasses import dataclass

from archive.jobs.status import StatusScanner, VideoStatus, printable
from archive.library import Archive

NEWEST = 12


@dataclass(frozen=True, slots=True)
class Item:
    key: str
    state: str  # done, running, waiting, failed, or deleted where only its annotations are left
    reason: str  # why it failed, or why its last try didn't finish
    bytes: int | None  # None unless it is under the videos root
    annotated: bool


@dataclass(frozen=True)
class Shelf:
    items: list[Item]  # by key
    counts: Counter[str]
    newest: list[str]  # the keys annotated last

    @classmethod
    def take(cls, archive: Archive, survey: StatusScanner) -> "Shelf":
        scan = {standing.key: standing for standing in survey.scan()}
        annotated_at = {printable(key): entry.changed_at for key, entry in archive.list_sidecars()}
        keys = sorted(scan.keys() | annotated_at.keys(), key=lambda key: (key.casefold(), key))
        items = [_item(key, scan.get(key), key in annotated_at) for key in keys]
        newest = heapq.nlargest(NEWEST, annotated_at, key=annotated_at.__getitem__)
        return cls(items, Counter(item.state for item in items), newest)

    def matching(self, name: str, state: str) -> list[Item]:
        name = name.strip().casefold()
        return [item for item in self.items if state in ("", item.state) and name in item.key.casefold()]


def _item(key: str, standing: VideoStatus | None, annotated: bool) -> Item:
    if standing is None:  # a sidecar that came without its job record
        return Item(key, "done", "", None, annotated)
    return Item(key, standing.state, standing.reason, standing.entry.size if standing.entry else None, annotated)
