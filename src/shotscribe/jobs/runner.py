"""Processes one video at a time: claims its lease, makes an attempt, and records the outcome."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from archive.changes import record_change
from archive.errors import ArchiveError, StoreError
from archive.identity.backfill import UnidentifiedVideos
from archive.jobs.lease import Lease
from archive.jobs.record import Job, is_due
from archive.library import Archive
from archive.stores.base import Entry, Store
from archive.subtitle_names import versions_by_name
from archive.unnamed_assets import remove_unnamed_assets
from shotscribe.jobs.attempt import Attempt
from shotscribe.jobs.outcomes import Outcome, log_outcome, logger, record_outcome, run_attempt
from shotscribe.jobs.reannotate import explain_declined_mark
from shotscribe.jobs.retry import Result, retry_store_errors
from shotscribe.jobs.roles import Role
from shotscribe.jobs.subtitle_files import find_subtitle_files
from shotscribe.pipeline import registry
from shotscribe.pipeline.process.supervisor import ModelProcess
from shotscribe.settings import Settings

MAX_OUTAGE_WAIT_S = 900
FREE_RESOURCE_FAULTS = 2  # in a row; further ones cost the video a try each


class Runner:
    """Annotates videos under leases. An `unattended` runner waits out the store's faults, and others report them."""

    def __init__(
        self,
        archive: Archive,
        settings: Settings,
        models: ModelProcess,
        stopping: threading.Event,
        *,
        unattended: bool,
        role: Role = Role.BOTH,
        on_models_free: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_models_free` is called when an attempt has run its stages, and has only their results left to store."""
        self._role = role
        self._on_models_free = on_models_free
        self._archive = archive
        self._settings = settings
        self._models = models
        self._stopping = stopping
        self._unattended = unattended
        self._fingerprints = registry.fingerprints(settings)
        self._declined: dict[str, str] = {}
        self._unidentified = UnidentifiedVideos(archive)

    def process_if_due(self, key: str, subtitle_files: Sequence[str] | None = None) -> Outcome:
        """Annotate this video of the videos root, if it is due. Repeated and concurrent calls are harmless.

        `subtitle_files` names those that a listing showed beside it. Without that, those on record stay.
        """
        return self._process(self._archive.videos, key, subtitle_files, self._job_if_due, None)

    def annotate(
        self, videos: Store, key: str, subtitle_files: Sequence[str] | None = None, *, force: bool = False
    ) -> Outcome:
        """Bring this video's sidecar up to these settings, due or not. `force` reruns current stages too."""

        def job_regardless(job: Job | None, entry: Entry) -> Job:
            fresh = _new_job(job, entry, videos)
            if job is None or job.version != entry.version or job.is_finished:
                return fresh
            fresh = fresh.replace(draft=job.draft, started_at=job.started_at)
            return fresh.replace(tries=job.tries, reason=job.reason) if job.state == "waiting" else fresh

        return self._process(videos, key, subtitle_files, job_regardless, self._fingerprints, force)

    def _job_if_due(self, job: Job | None, entry: Entry) -> Job | None:
        videos = self._archive.videos
        job = job.with_uri(videos.uri(entry.key)) if job else None
        if not (is_due(job, entry.version) and videos.is_settled(entry, self._settings.settle_s)):
            return None
        if Role.needed_for(job, entry.version) not in self._role:
            return None
        if job is None or job.version != entry.version:
            return _new_job(job, entry, videos)
        return job if self._can_fulfil(job) else None

    def _can_fulfil(self, job: Job) -> bool:
        """Say whether this runner has the requested fingerprints. In a rolling upgrade, old workers don't."""
        requested = job.requested
        if requested.items() <= self._fingerprints.items():
            return True
        if requested != self._declined:
            self._declined = requested
            facts = {"requested": requested, "fingerprints": self._fingerprints}
            logger.warning("leaving videos that are marked for other stages or models", extra=facts)
        explain_declined_mark(self._archive, job, self._fingerprints)
        return False

    def _process(
        self,
        videos: Store,
        key: str,
        subtitle_names: Sequence[str] | None,
        choose: Callable[[Job | None, Entry], Job | None],
        wanted: dict[str, str] | None,
        force: bool = False,
    ) -> Outcome:
        lease = Lease(self._archive.jobs, key, lease_s=self._settings.lease_s, max_tries=self._settings.max_tries)
        entry: Entry | None = None
        files: list[Entry] = []

        def with_source(job: Job | None) -> Job | None:
            nonlocal entry, files
            entry = videos.stat(key)  # after the record was read, so it can't be the older of the two
            files = find_subtitle_files(videos, key, subtitle_names, job)
            return choose(job and job.with_subtitle_files(versions_by_name(files)), entry) if entry else None

        started = time.monotonic()
        try:
            job = self._claim(lease, with_source)
            if job is None or entry is None:
                return Outcome("skipped")
            if job.state == "failed":
                outcome = Outcome("failed", job.reason)
                self._with_retries(lambda: record_change(self._archive, "failed", key))
            else:
                logger.info("started", extra={"key": key, "version": entry.version, "try": len(job.tries)})
                outcome = self._attempt(lease, job, videos, entry, files, wanted or job.requested, force)
            if (outcome.kind == "failed" or lease.lost) and not self._stopping.is_set():
                with suppress(ArchiveError):  # `prune` removes them too
                    remove_unnamed_assets(self._archive, key)
        except StoreError as error:  # not even the record can be written
            outcome = Outcome("machine_fault", str(error))
        log_outcome(key, outcome, time.monotonic() - started)
        return outcome

    def _claim(self, lease: Lease, choose: Callable[[Job | None], Job | None]) -> Job | None:
        """Claim the lease, once. A retry at an outage's end would take the video from a holder about to renew."""
        try:
            return lease.claim(choose)
        except StoreError:
            if self._unattended:
                self._with_retries(lease.release)  # it may have landed
                self._stopping.wait(self._settings.lease_s)  # the next message may be as old as this one
            raise

    def _attempt(
        self,
        lease: Lease,
        job: Job,
        videos: Store,
        entry: Entry,
        subtitle_files: list[Entry],
        requested: dict[str, str],
        force: bool,
    ) -> Outcome:
        outage_wait_s = MAX_OUTAGE_WAIT_S if self._unattended else 0
        attempt = Attempt(
            self._archive,
            self._settings,
            self._models,
            self._role,
            lease,
            job,
            videos,
            entry,
            subtitle_files,
            requested,
            force,
            self._stopping,
            outage_wait_s,
            self._unidentified,
            self._on_models_free,
        )
        with lease.heartbeat():
            is_forgiven = self._unattended and job.faults < FREE_RESOURCE_FAULTS
            outcome = run_attempt(attempt, forgive_resource_fault=is_forgiven)
            return self._with_retries(lambda: record_outcome(outcome, attempt))

    def _with_retries(self, action: Callable[[], Result]) -> Result:
        for_s = math.inf if self._unattended else 0
        return retry_store_errors(
            action, for_s=for_s, longest_pause_s=self._settings.lease_s / 3, stopping=self._stopping
        )


def _new_job(earlier: Job | None, entry: Entry, videos: Store) -> Job:
    job = Job(key=entry.key, uri=videos.uri(entry.key), version=entry.version)
    if earlier and earlier.version != job.version:
        earlier = earlier.replace(pending_stages=(), damaged={}, repairs=0)
    return earlier.reset(uri=job.uri, version=job.version, requested={}) if earlier else job
