"""The videos to hand out next. It lives in the lister's memory, and the next listing rebuilds it."""

import threading
from collections.abc import Iterable
from itertools import count

from archive.status import VideoStatus


class Backlog:
    """A priority queue of keys: dead workers' videos, then announced ones, then listed ones, each newest first."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._passes = count()
        self._first_seen: dict[tuple[str, str], int] = {}
        # Ordered sets, each taken from its end.
        self._abandoned: dict[str, None] = {}
        self._announced: dict[str, None] = {}
        self._listed: dict[str, None] = {}

    def set_abandoned(self, keys: Iterable[str]) -> None:
        """Replace the videos that were started and that nobody holds."""
        with self._lock:
            self._abandoned = dict.fromkeys(keys)

    def announce(self, key: str) -> None:
        """Add a video that an S3 event named."""
        with self._lock:
            self._announced[key] = None

    def set_listed(self, due: Iterable[VideoStatus]) -> None:
        """Replace the videos that a listing found due.

        A video first seen in a later listing goes first, whatever its date: a multipart upload is dated by its start.
        """
        this_pass = next(self._passes)
        first_seen, ranks = {}, {}
        for video in due:
            assert video.entry is not None
            identity = video.key, video.entry.version
            first_seen[identity] = self._first_seen.get(identity, this_pass)
            marked = video.job is not None and video.job.version == video.entry.version and bool(video.job.requested)
            ranks[video.key] = not marked, first_seen[identity], video.entry.changed_at
        with self._lock:
            self._first_seen = first_seen
            self._listed = dict.fromkeys(sorted(ranks, key=ranks.__getitem__))

    def take(self) -> str | None:
        """Remove and return the most urgent key, or None if there is none."""
        with self._lock:
            for tier in self._tiers():
                if tier:
                    key, _ = tier.popitem()
                    for other in self._tiers():
                        other.pop(key, None)
                    return key
        return None

    def clear(self) -> None:
        with self._lock:
            for tier in self._tiers():
                tier.clear()

    def __bool__(self) -> bool:
        return any(self._tiers())

    def _tiers(self) -> tuple[dict[str, None], ...]:
        return self._abandoned, self._announced, self._listed
