"""Answers whether the video that was annotated is the same, changed or gone."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Literal

from archive.errors import Conflict, UnusableObject
from archive.identity.content import read_identity
from archive.identity.index import Identities
from archive.library import Archive
from archive.sidecar import Source
from archive.stores.base import Entry, Store

MAX_READ_BYTES = 256 << 20  # a web request can wait for this much

Identify = Callable[[Entry], str | None]  # gives a file's identity, or None if that would take too long


@dataclass(frozen=True)
class Comparison:
    """What has become of an annotated video."""

    state: Literal["same", "changed", "gone"]
    entry: Entry | None  # the file that is under its key now
    moved_to: Source | None = None  # unless it is the same: an annotated video that has its content now


def compare(archive: Archive, source: Source, videos: Store | None = None, *, at_once: bool = True) -> Comparison:
    """Compare a sidecar's source with the file under its key, in the videos root or in another store of `videos`.

    Only a file with a new version and the old size is read. For an answer `at_once`, one over `MAX_READ_BYTES` isn't,
    and counts as the same until a worker has read it.
    """
    videos = videos or archive.videos
    entry = videos.stat(source.key)
    if entry and is_same(source, entry, partial(_identify, videos, at_once)):
        return Comparison("same", entry)
    return Comparison("changed" if entry else "gone", entry, _find_moved(archive, source, videos))


def is_same(source: Source, entry: Entry, identify: Identify) -> bool:
    """Whether a file has the source's content. A source without an identity is known by its version alone."""
    if entry.version == source.version:
        return True
    return source.identity is not None and entry.size == source.bytes and identify(entry) in (source.identity, None)


def _identify(videos: Store, at_once: bool, entry: Entry) -> str | None:
    with suppress(Conflict, UnusableObject):  # a worker finds out what is wrong with it
        return None if at_once and entry.size > MAX_READ_BYTES else _cached_identity(videos, entry)
    return None


@lru_cache(maxsize=1024)
def _cached_identity(videos: Store, entry: Entry) -> str:
    return read_identity(videos, entry)


def _find_moved(archive: Archive, source: Source, videos: Store) -> Source | None:
    """Find another key in the store that has this content and a sidecar of it, preferably by a rename."""
    others = Identities(archive.annotations).sources(source.identity) if source.identity else []
    for other in sorted(others, key=lambda other: source.key not in other.earlier_keys):
        entry = videos.stat(other.key) if other.key != source.key and other.uri == videos.uri(other.key) else None
        if entry and entry.version == other.version:
            with suppress(UnusableObject):
                if (sidecar := archive.read_sidecar(other.key)) and sidecar.source.identity == source.identity:
                    return sidecar.source
    return None
