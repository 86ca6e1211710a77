"""Processes one video at a time: claims its lease, makes an attempt, and records the outcome."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from archive.changes import record_change
from archive.erase import remove_annotations
from archive.erased import ErasedKeys
from archive.errors import StoreError, UnusableObject
from archive.identity.backfill import UnidentifiedVideos
from archive.jobs.lease import Lease, LeaseLost
from archive.jobs.record import Job, is_due
from archive.library import Archive
from archive.sidecar import Sidecar
from archive.stores.base import Entry, Store
from archive.subtitle_names import versions_by_name
from shotscribe.errors import BadVideo, Crash, Interrupted, MachineFault, ResourceFault
from shotscribe.jobs.attempt import Attempt
from shotscribe.jobs.reannotate import explain_declined_mark
from shotscribe.jobs.recognition import Erased
from shotscribe.jobs.retry import Result, retry_store_errors
from shotscribe.jobs.subtitle_files import find_subtitle_files
from shotscribe.pipeline import registry
from shotscribe.pipeline.faults import stage_failures
from shotscribe.pipeline.process.supervisor import ModelProcess
from shotscribe.settings import Settings

MAX_OUTAGE_WAIT_S = 900
FREE_RESOURCE_FAULTS = 2  # in a row; further ones cost the video a try each

Kind = Literal["skipped", "done", "failed", "crashed", "interrupted", "machine_fault", "erased"]

logger = logging.getLogger("worker.runner")  # dashboards filter on this name
logger.addHandler(logging.NullHandler())  # a caller of the Python API gets outcomes, not log lines


@dataclass(frozen=True)
class Outcome:
    """How processing a video ended. If only some stages failed, it is "failed" and has a sidecar."""

    kind: Kind
    reason: str = ""
    sidecar: Sidecar | None = None
    stages_run: list[str] = field(default_factory=list)

    @property
    def stages_failed(self) -> list[str]:
        return [name for name in self.stages_run if self.sidecar and name in stage_failures(self.sidecar)]


class Runner:
    """Annotates videos under leases. An `unattended` runner waits out the store's faults, and others report them."""

    def __init__(
        self, archive: Archive, settings: Settings, models: ModelProcess, stopping: threading.Event, *, unattended: bool
    ) -> None:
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
            if job and job.state == "waiting" and job.version == entry.version:  # between two tries
                return fresh.replace(tries=job.tries, reason=job.reason)
            return fresh

        return self._process(videos, key, subtitle_files, job_regardless, self._fingerprints, force)

    def _job_if_due(self, job: Job | None, entry: Entry) -> Job | None:
        videos = self._archive.videos
        job = job.with_uri(videos.uri(entry.key)) if job else None
        if not (is_due(job, entry.version) and videos.is_settled(entry, self._settings.settle_s)):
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
                outcome = self._attempt(lease, videos, entry, files, wanted or job.requested, force, job.faults)
        except StoreError as error:  # not even the record can be written
            outcome = Outcome("machine_fault", str(error))
        _log(key, outcome, time.monotonic() - started)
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
        videos: Store,
        entry: Entry,
        subtitle_files: list[Entry],
        requested: dict[str, str],
        force: bool,
        faults: int,
    ) -> Outcome:
        outage_wait_s = MAX_OUTAGE_WAIT_S if self._unattended else 0
        attempt = Attempt(
            self._archive,
            self._settings,
            self._models,
            lease,
            videos,
            entry,
            subtitle_files,
            requested,
            force,
            self._stopping,
            outage_wait_s,
            self._unidentified,
        )
        with lease.heartbeat():
            outcome = _run_attempt(attempt, forgive_resource_fault=self._unattended and faults < FREE_RESOURCE_FAULTS)
            return self._with_retries(lambda: _record(outcome, attempt))

    def _with_retries(self, action: Callable[[], Result]) -> Result:
        for_s = math.inf if self._unattended else 0
        return retry_store_errors(
            action, for_s=for_s, longest_pause_s=self._settings.lease_s / 3, stopping=self._stopping
        )


def _new_job(earlier: Job | None, entry: Entry, videos: Store) -> Job:
    job = Job(key=entry.key, uri=videos.uri(entry.key), version=entry.version)
    return earlier.reset(uri=job.uri, version=job.version, requested={}) if earlier else job


def _run_attempt(attempt: Attempt, *, forgive_resource_fault: bool) -> Outcome:
    """Run an attempt, and turn whatever ends it into an outcome."""
    try:
        sidecar = attempt.run()
    except (BadVideo, UnusableObject) as error:
        return Outcome("failed", str(error))
    except Erased as error:
        return Outcome("erased", str(error))
    except Crash as error:
        return Outcome("crashed", str(error))
    except Interrupted as error:
        return Outcome("interrupted", str(error))
    except LeaseLost:
        return Outcome("interrupted", "another worker has taken it over")
    except (ResourceFault, MemoryError) as error:
        reason = str(error) if isinstance(error, ResourceFault) else "MemoryError: the worker ran out of memory"
        return Outcome("machine_fault" if forgive_resource_fault else "crashed", reason)
    except (MachineFault, StoreError, OSError) as error:
        return Outcome("machine_fault", str(error))
    except Exception as error:  # a bug of ours, which mustn't be retried for ever either
        logger.exception("an attempt raised", extra={"key": attempt.entry.key})
        return Outcome("crashed", f"{type(error).__name__}: {error}")
    if failures := [warning for name, warning in stage_failures(sidecar).items() if name in attempt.stages_run]:
        reason = f"its sidecar is written, but not every stage worked ({'; '.join(failures)})"
        return Outcome("failed", reason, sidecar, attempt.stages_run)
    return Outcome("done", "", sidecar, attempt.stages_run)


def _record(outcome: Outcome, attempt: Attempt) -> Outcome:
    """End the lease with this outcome. Returns it as recorded: a last crash becomes a failure."""
    archive, lease = attempt.archive, attempt.lease
    job = archive.jobs.read(lease.key)
    if job and job.erased and outcome.kind != "erased" and lease.key in ErasedKeys(archive):
        remove_annotations(archive, lease.key)  # this attempt may have written after they were removed
        return Outcome("erased", "it was erased while it was being annotated")
    if outcome.kind in ("failed", "crashed") and not outcome.sidecar:
        try:
            attempt.check_source()
        except Interrupted as error:  # what failed may have been half of one version and half of the next
            outcome = Outcome("interrupted", str(error))
    # Changes come before the record, so that a crash repeats one and never loses one.
    if outcome.sidecar:
        record_change(archive, "annotated", lease.key)
    if outcome.kind == "failed":
        record_change(archive, "failed", lease.key)
    if sidecar := outcome.sidecar:
        identified, files = sidecar.source.identity is not None, versions_by_name(attempt.subtitle_files)
        lease.finish(sidecar.fingerprints(), outcome.reason, identified=identified, subtitle_files=files)
    elif outcome.kind == "erased":
        lease.finish_as_erased()
    elif outcome.kind == "failed":
        lease.fail(outcome.reason)
    elif outcome.kind == "crashed":
        job = lease.fail_attempt(outcome.reason)
        if job and job.state == "failed":
            record_change(archive, "failed", lease.key)
            return Outcome("failed", job.reason)
    else:
        lease.release(outcome.reason if outcome.kind == "machine_fault" else "")
    return outcome


def _log(key: str, outcome: Outcome, elapsed_s: float) -> None:
    facts: dict[str, object] = {"key": key, "elapsed_s": round(elapsed_s, 3)}
    if outcome.sidecar:
        facts |= {"shots": len(outcome.sidecar.shots), "stages": outcome.stages_run}
        facts |= {"warnings": outcome.sidecar.warnings} if outcome.sidecar.warnings else {}
    if outcome.kind != "done":
        facts["reason"] = outcome.reason
    level = logging.INFO if outcome.kind in ("done", "interrupted", "erased") else logging.WARNING
    logger.log(level, outcome.kind, extra=facts)
