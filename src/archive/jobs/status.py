"""Where every video stands, from two listings: the videos and their job records.

A record is read again only when the listing shows that it has changed, so a finished video costs no request.
"""

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from archive import layout
from archive.jobs.record import Job, State, is_due
from archive.library import Archive
from archive.parallel import in_parallel
from archive.stores.base import Entry

SNAPSHOT_AFTER_CHANGES = 100
BAD_NAME = "its name is not valid UTF-8, which a sidecar can't hold; rename the file"


@dataclass(frozen=True, slots=True)
class VideoStatus:
    key: str
    state: State | Literal["deleted"]
    entry: Entry | None  # None unless the video is under the videos root
    job: Job | None
    reason: str = ""

    @property
    def is_due(self) -> bool:
        return self.entry is not None and self.state == "waiting" and is_due(self.job, self.entry.version)


class StatusScanner:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        # A record's key → the stamp that it was listed with, and its text, which is a fifth the size of a `Job`.
        self._known: dict[str, tuple[str, str]] | None = None
        self._unsaved = 0

    def scan(self, prefix: str = "") -> Iterator[VideoStatus]:
        """Each video under the root, then each record that has none: deleted, or annotated from elsewhere."""
        records = self._refresh()
        for entry in self._archive.list_videos(prefix):
            job = self._job(records.pop(layout.job(entry.key), ""))
            yield _standing(entry, job.found_at(self._archive.videos.uri(entry.key)) if job else None)
        for text in records.values():
            if (job := self._job(text)) and job.key.startswith(prefix):
                yield self._standing_without_video(job)

    def save(self) -> None:
        """Leave a snapshot of the records, which spares the next lister and every command reading each one."""
        if self._known and self._unsaved >= max(SNAPSHOT_AFTER_CHANGES, len(self._known) // 100):
            text = json.dumps({"schema_version": 1, "records": self._known})
            self._archive.annotations.write(layout.SNAPSHOT, gzip.compress(text.encode(), compresslevel=1))
            self._unsaved = 0

    def _refresh(self) -> dict[str, str]:
        store = self._archive.annotations
        known = self._load() if self._known is None else self._known
        stamps = {entry.key: f"{entry.version} {entry.changed_at}" for entry in store.list(layout.JOBS)}
        self._known = known = {key: record for key, record in known.items() if stamps.get(key) == record[0]}

        def read(key: str) -> None:
            # If it is newer than its stamp, the next listing differs and it is read again.
            if blob := store.read(key):
                known[key] = stamps[key], blob.data.decode(errors="replace")

        changed = [key for key in stamps if key not in known]
        self._unsaved += len(changed)
        in_parallel(read, changed)
        return {key: text for key, (_, text) in known.items()}

    def _load(self) -> dict[str, tuple[str, str]]:
        blob = self._archive.annotations.read(layout.SNAPSHOT)
        with suppress(OSError, EOFError, zlib.error, ValueError, KeyError, TypeError):  # it's only a cache
            if blob and (snapshot := json.loads(gzip.decompress(blob.data)))["schema_version"] == 1:
                return {key: (stamp, text) for key, (stamp, text) in snapshot["records"].items()}
        return {}

    def _job(self, text: str) -> Job | None:
        job = Job.parse(text) if text else None
        age_matters = job is not None and (job.state == "running" or (job.state == "waiting" and job.pause_s > 0))
        return self._archive.jobs.read(job.key) if job and age_matters else job

    def _standing_without_video(self, job: Job) -> VideoStatus:
        if self._archive.watches(job.key, job.uri) and self._archive.is_video(job.key):
            return VideoStatus(job.key, "deleted", None, job)
        if job.is_finished or job.is_held:
            return VideoStatus(job.key, job.state, None, job, job.reason)
        return VideoStatus(
            job.key, "failed", None, job, f"{job.reason or 'interrupted'}; run `shotscribe annotate` again"
        )


def _standing(entry: Entry, job: Job | None) -> VideoStatus:
    if (key := printable(entry.key)) != entry.key:
        return VideoStatus(key, "failed", None, None, BAD_NAME)
    if job and job.is_held:
        return VideoStatus(key, "running", entry, job)
    if job and job.version == entry.version:
        return VideoStatus(key, job.state if job.is_finished else "waiting", entry, job, job.reason)
    return VideoStatus(key, "waiting", entry, job)


def printable(name: str) -> str:
    """A file name with any bytes that aren't UTF-8 spelled out."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
