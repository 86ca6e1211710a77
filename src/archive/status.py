"""Finds the state of every video from three listings: the videos, their job records and their sidecars.

A record or a sidecar is read only when a listing shows that it has changed, so a finished video costs no request.
"""

import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Literal

from archive import layout
from archive.jobs.record import Job, State, is_due
from archive.library import Archive
from archive.parallel import in_parallel
from archive.repair import report_damage
from archive.sidecar_checks import SidecarChecks, Unconfirmed
from archive.stores import S3_SCHEME
from archive.stores.base import Entry
from archive.stores.names import has_prefix
from archive.subtitle_names import versions_by_name

SNAPSHOT_AFTER_CHANGES = 100
SCANS_PER_SIDECAR_LISTING = 5  # by a worker on S3, which charges for listings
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

    def __init__(self, archive: Archive, *, repair: bool = False) -> None:
        """A worker's scanner has `repair`, and marks the videos whose sidecars it finds damaged."""
        self._archive, self._repair = archive, repair
        self._checks = SidecarChecks(archive)
        is_charged = repair and archive.annotations.uri().startswith(S3_SCHEME)
        self._checks_are_due = cycle([True] + [False] * (SCANS_PER_SIDECAR_LISTING - 1) * is_charged)
        # By a record's path: its ETag and date as listed, and its JSON, which is a fifth the size of a `Job`.
        self._cache: dict[str, tuple[str, str]] | None = None
        self._unsaved_changes = 0

    @property
    def sidecars(self) -> dict[str, Entry]:
        """The sidecars that the last scan listed, by their videos' keys."""
        return self._checks.listed

    def scan(self, prefix: str = "") -> Iterator[VideoStatus]:
        """Yield each video under the root, and each job whose video was deleted or annotated from elsewhere."""
        records = self._refresh()
        if not next(self._checks_are_due):
            yield from self._by_records(records, prefix)
            return
        self._checks.list_sidecars(prefix)
        held_back: list[tuple[VideoStatus, Unconfirmed]] = []
        for video in self._by_records(records, prefix):
            job = video.job if video.state in ("done", "failed") else None
            if job and (unconfirmed := self._checks.unconfirmed(job, self._recorded_at(job))):
                held_back.append((video, unconfirmed))
            else:
                yield video
        damage = self._checks.find_damage([unconfirmed for _, unconfirmed in held_back])
        if self._repair:
            keys = [video.key for video, _ in held_back if video.entry and video.key in damage]
            in_parallel(lambda key: report_damage(self._archive, key), keys)
        for video, (job, _) in held_back:
            yield self._with_damage(video, job, damage[video.key]) if video.key in damage else video

    def _by_records(self, records: dict[str, str], prefix: str) -> Iterator[VideoStatus]:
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
        changes = self._unsaved_changes + self._checks.reads
        if self._cache and changes >= max(SNAPSHOT_AFTER_CHANGES, len(self._cache) // 100):
            self._write_snapshot()

    def renew_snapshot(self) -> None:
        """Bring any stored snapshot up to date, so that it holds nothing of records that have changed or gone."""
        if self._archive.annotations.stat(layout.SNAPSHOT):
            self._refresh()
            self._write_snapshot()

    def _write_snapshot(self) -> None:
        records, versions = self._cache or {}, self._checks.sound_versions
        sound = {digest: version for digest, version in versions.items() if f"{layout.JOBS}{digest}.json" in records}
        text = json.dumps({"schema_version": 1, "records": records, "sidecars": sound})
        self._archive.annotations.write(layout.SNAPSHOT, gzip.compress(text.encode(), compresslevel=1))
        self._unsaved_changes = self._checks.reads = 0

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
        with suppress(
            OSError, EOFError, zlib.error, ValueError, KeyError, TypeError, AttributeError
        ):  # it's only a cache
            if blob and (snapshot := json.loads(gzip.decompress(blob.data)))["schema_version"] == 1:
                self._checks.trust(snapshot.get("sidecars", {}))
                return {key: (stamp, text) for key, (stamp, text) in snapshot["records"].items()}
        return {}

    def _parse_job(self, text: str) -> Job | None:
        """Parse a cached record. One with a lease or a pause is read again, because only a read gives its age."""
        job = Job.parse(text) if text else None
        age_matters = job is not None and (job.state == "running" or (job.state == "waiting" and job.pause_s > 0))
        return self._archive.jobs.read(job.key) if job and age_matters else job

    def _recorded_at(self, job: Job) -> float:
        """When the job's record was written, as listed."""
        stamp, _ = (self._cache or {}).get(layout.job(job.key), ("0", ""))
        return float(stamp.rpartition(" ")[2])

    def _with_damage(self, video: VideoStatus, job: Job, problem: str) -> VideoStatus:
        """Return the status that a video has once its damaged sidecar is reported."""
        job = job.reset(damaged={self._archive.sidecar_path(job.key): problem})
        if video.entry is None:
            return self._status_without_video(job)
        return replace(video, state="waiting", job=job, reason=_waiting_reason(job))

    def _status_without_video(self, job: Job) -> VideoStatus:
        if self._archive.is_under_videos_root(job.key, job.uri) and self._archive.is_video(job.key):
            return VideoStatus(job.key, "deleted", None, job)
        if job.is_finished or job.is_held:
            return VideoStatus(job.key, _reported_state(job), None, job, job.reason)
        reason = job.reason or next(iter(job.damaged.values()), "interrupted")
        return VideoStatus(job.key, "failed", None, job, f"{reason}; run `shotscribe annotate` again")


def _state_and_reason(entry: Entry, job: Job | None) -> tuple[VideoState, str]:
    if job and job.is_held:
        return "running", ""
    if job is None or job.version != entry.version:
        return "waiting", ""
    if job.erased:
        return "erased", ""
    if job.is_finished:
        return _reported_state(job), job.reason
    return "waiting", _waiting_reason(job)


def _waiting_reason(job: Job) -> str:
    if job.damaged and not job.reason:
        return f"to be repaired, as {next(iter(job.damaged.values()))}"
    return job.reason or (MARKED if job.requested and not job.handed_over else "")


def _reported_state(job: Job) -> State:
    return "failed" if job.has_failed else job.state
