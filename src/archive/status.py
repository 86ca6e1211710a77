"""Finds the state of every video from two listings: the videos and their job records.

A record is read again only when the listing shows that it has changed, so a finished video costs no request.
"""

import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from archive import layout
from archive.jobs.record import Job, State, is_due
from archive.library import Archive
from archive.parallel import in_parallel
from archive.stores.base import Entry
from archive.stores.names import has_prefix
from archive.subtitle_names import versions_by_name

SNAPSHOT_AFTER_CHANGES = 100
MARKED = "marked by `reannotate`, and no worker has come to it: marked videos go last, and need a running worker"

VideoState = State | Literal["deleted", "erased"]


@dataclass(frozen=True, slots=True)
class VideoStatus:
    """One video's state, with the listing entry and the job record that it follows from."""

    key: str
    state: VideoState
    entry: Entry | None  # None unless the video is under the videos root
    job: Job | None
    reason: str = ""
    subtitle_files: Sequence[Entry] = ()

    @property
    def is_due(self) -> bool:
        """Whether a worker should take the video now."""
        return self.entry is not None and self.state == "waiting" and is_due(self.job, self.entry.version)


class StatusScanner:
    """Scans an archive, and caches its job records from one scan to the next."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        # By a record's path: its ETag and date as listed, and its JSON, which is a fifth the size of a `Job`.
        self._cache: dict[str, tuple[str, str]] | None = None
        self._unsaved_changes = 0

    def scan(self, prefix: str = "") -> Iterator[VideoStatus]:
        """Yield each video under the root, then each job whose video was deleted or annotated from elsewhere."""
        records = self._refresh()
        for entry, subtitle_files in self._archive.list_with_subtitles(prefix):
            job = self._parse_job(records.pop(layout.job(entry.key), ""))
            if job:
                job = job.with_uri(self._archive.videos.uri(entry.key))
                job = job.with_subtitle_files(versions_by_name(subtitle_files))
            state, reason = _state_and_reason(entry, job)
            yield VideoStatus(entry.key, state, entry, job, reason, subtitle_files)
        for text in records.values():
            if (job := self._parse_job(text)) and not job.erased and has_prefix(job.key, prefix):
                yield self._status_without_video(job)

    def save(self) -> None:
        """Store a snapshot of the records if enough have changed, so that other processes needn't read each one."""
        if self._cache and self._unsaved_changes >= max(SNAPSHOT_AFTER_CHANGES, len(self._cache) // 100):
            self._write_snapshot()

    def renew_snapshot(self) -> None:
        """Bring any stored snapshot up to date, so that it holds nothing of records that have changed or gone."""
        if self._archive.annotations.stat(layout.SNAPSHOT):
            self._refresh()
            self._write_snapshot()

    def _write_snapshot(self) -> None:
        text = json.dumps({"schema_version": 1, "records": self._cache})
        self._archive.annotations.write(layout.SNAPSHOT, gzip.compress(text.encode(), compresslevel=1))
        self._unsaved_changes = 0

    def _refresh(self) -> dict[str, str]:
        """Bring the cache up to date, and return each record's JSON by its path."""
        store = self._archive.annotations
        cache = self._load_snapshot() if self._cache is None else self._cache
        stamps = {entry.key: f"{entry.version} {entry.changed_at}" for entry in store.list(layout.JOBS)}
        self._cache = cache = {key: record for key, record in cache.items() if stamps.get(key) == record[0]}

        def read(key: str) -> None:
            # If the record is newer than its stamp, the next listing differs and the record is read again.
            if blob := store.read(key):
                cache[key] = stamps[key], blob.data.decode(errors="replace")

        changed = [key for key in stamps if key not in cache]
        self._unsaved_changes += len(changed)
        in_parallel(read, changed)
        return {key: text for key, (_, text) in cache.items()}

    def _load_snapshot(self) -> dict[str, tuple[str, str]]:
        blob = self._archive.annotations.read(layout.SNAPSHOT)
        with suppress(OSError, EOFError, zlib.error, ValueError, KeyError, TypeError):  # it's only a cache
            if blob and (snapshot := json.loads(gzip.decompress(blob.data)))["schema_version"] == 1:
                return {key: (stamp, text) for key, (stamp, text) in snapshot["records"].items()}
        return {}

    def _parse_job(self, text: str) -> Job | None:
        """Parse a cached record. One with a lease or a pause is read again, because only a read gives its age."""
        job = Job.parse(text) if text else None
        age_matters = job is not None and (job.state == "running" or (job.state == "waiting" and job.pause_s > 0))
        return self._archive.jobs.read(job.key) if job and age_matters else job

    def _status_without_video(self, job: Job) -> VideoStatus:
        if self._archive.is_under_videos_root(job.key, job.uri) and self._archive.is_video(job.key):
            return VideoStatus(job.key, "deleted", None, job)
        if job.is_finished or job.is_held:
            return VideoStatus(job.key, _reported_state(job), None, job, job.reason)
        return VideoStatus(
            job.key, "failed", None, job, f"{job.reason or 'interrupted'}; run `shotscribe annotate` again"
        )


def _state_and_reason(entry: Entry, job: Job | None) -> tuple[VideoState, str]:
    if job and job.is_held:
        return "running", ""
    if job is None or job.version != entry.version:
        return "waiting", ""
    if job.erased:
        return "erased", ""
    if job.is_finished:
        return _reported_state(job), job.reason
    return "waiting", job.reason or (MARKED if job.requested else "")


def _reported_state(job: Job) -> State:
    return "failed" if job.has_failed else job.state
