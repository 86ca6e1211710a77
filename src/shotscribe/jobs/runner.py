"""Takes up one video at a time: claims it, makes an attempt, and records how that ended."""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from archive.errors import StoreError, Unusable
from archive.jobs.lease import Lease, LeaseLost
from archive.jobs.record import Job, is_due
from archive.library import Archive
from archive.sidecar import Sidecar
from archive.stores.base import Entry, Store
from shotscribe.errors import BadVideo, Crash, Interrupted, MachineFault, OutOfMemory
from shotscribe.jobs.attempt import Attempt
from shotscribe.jobs.retry import Result, persist
from shotscribe.pipeline import registry
from shotscribe.pipeline.process.supervisor import ModelProcess
from shotscribe.settings import Settings

OUTAGE_PATIENCE_S = 900
FREE_FAULTS = 8  # in a row, over some ten minutes, before a want of memory costs the video a try

Kind = Literal["skipped", "done", "failed", "crashed", "interrupted", "machine_fault"]

logger = logging.getLogger("worker.runner")  # dashboards filter on this name


@dataclass(frozen=True)
class Outcome:
    kind: Kind
    reason: str = ""
    sidecar: Sidecar | None = None
    stages_run: list[str] = field(default_factory=list)

    @property
    def stages_failed(self) -> list[str]:
        """Those that ran and left only a warning."""
        fingerprints = self.sidecar.fingerprints() if self.sidecar else {}
        return [name for name in self.stages_run if not fingerprints.get(name)]


class Runner:
    """An `unattended` runner waits out the store's faults; one that a person is waiting for reports them."""

    def __init__(
        self, archive: Archive, settings: Settings, models: ModelProcess, stopping: threading.Event, *, unattended: bool
    ) -> None:
        self._archive = archive
        self._settings = settings
        self._models = models
        self._stopping = stopping
        self._unattended = unattended
        self._fingerprints = registry.fingerprints(settings, settings.stages)
        self._declined: dict[str, str] = {}

    def process_if_due(self, key: str) -> Outcome:
        """Annotate this video of the videos root, if it is due. Looking twice, or at once with others, is harmless."""
        return self._take_up(self._archive.videos, key, self._if_due, None)

    def annotate(self, videos: Store, key: str) -> Outcome:
        """Bring this video's sidecar up to these settings, due or not. Skipped only if it's held or isn't there."""

        def regardless(job: Job | None, entry: Entry) -> Job:
            anew = _new_job(job, entry, videos)
            if job and job.state == "waiting" and job.version == entry.version:  # between two tries
                return anew.replace(tries=job.tries, reason=job.reason)
            return anew

        return self._take_up(videos, key, regardless, self._fingerprints)

    def _if_due(self, job: Job | None, entry: Entry) -> Job | None:
        videos = self._archive.videos
        job = job.found_at(videos.uri(entry.key)) if job else None
        if not (is_due(job, entry.version) and videos.is_settled(entry, self._settings.settle_s)):
            return None
        if job is None or job.version != entry.version:
            return _new_job(job, entry, videos)
        return job if self._can_give(job.requested) else None

    def _can_give(self, requested: dict[str, str]) -> bool:
        """During a rolling upgrade, a worker with the old model leaves marked videos to those with the new."""
        if requested.items() <= self._fingerprints.items():
            return True
        if requested != self._declined:
            self._declined = requested
            facts = {"requested": requested, "fingerprints": self._fingerprints}
            logger.warning("leaving videos that are marked for other stages or models", extra=facts)
        return False

    def _take_up(
        self, videos: Store, key: str, choose: Callable[[Job | None, Entry], Job | None], wanted: dict[str, str] | None
    ) -> Outcome:
        lease = Lease(self._archive.jobs, key, lease_s=self._settings.lease_s, max_tries=self._settings.max_tries)
        entry: Entry | None = None

        def with_source(job: Job | None) -> Job | None:
            nonlocal entry
            entry = videos.stat(key)  # after the record was read, so it can't be the older of the two
            return choose(job, entry) if entry else None

        started = time.monotonic()
        try:
            job = self._claim(lease, with_source)
            if job is None or entry is None:
                return Outcome("skipped")
            if job.state == "failed":
                outcome = Outcome("failed", job.reason)
            else:
                logger.info("started", extra={"key": key, "version": entry.version, "try": len(job.tries)})
                outcome = self._attempt(lease, videos, entry, wanted or job.requested, job.faults)
        except StoreError as error:  # not even the record can be written
            outcome = Outcome("machine_fault", str(error))
        _log(key, outcome, time.monotonic() - started)
        return outcome

    def _claim(self, lease: Lease, choose: Callable[[Job | None], Job | None]) -> Job | None:
        """Not repeated through an outage, at whose end it would take the video from a holder about to renew."""
        try:
            return lease.claim(choose)
        except StoreError:
            if self._unattended:
                self._persist(lease.hand_back)  # it may have landed
                self._stopping.wait(self._settings.lease_s)  # the next message may be as old as this one
            raise

    def _attempt(self, lease: Lease, videos: Store, entry: Entry, requested: dict[str, str], faults: int) -> Outcome:
        patience_s = OUTAGE_PATIENCE_S if self._unattended else 0
        attempt = Attempt(
            self._archive, self._settings, self._models, lease, videos, entry, requested, self._stopping, patience_s
        )
        with lease.kept_alive():
            outcome = _outcome_of(attempt, faults)
            return self._persist(lambda: _record(outcome, attempt))

    def _persist(self, action: Callable[[], Result]) -> Result:
        for_s = math.inf if self._unattended else 0
        return persist(action, for_s=for_s, longest_pause_s=self._settings.lease_s / 3, stopping=self._stopping)


def _new_job(earlier: Job | None, entry: Entry, videos: Store) -> Job:
    job = Job(key=entry.key, uri=videos.uri(entry.key), version=entry.version)
    return earlier.reset(uri=job.uri, version=job.version, requested={}) if earlier else job


def _outcome_of(attempt: Attempt, faults: int) -> Outcome:
    """`faults` is how many attempts in a row a machine's fault has ended before this one."""
    try:
        return Outcome("done", sidecar=attempt.run(), stages_run=attempt.stages_run)
    except (BadVideo, Unusable) as error:
        return Outcome("failed", str(error))
    except Crash as error:
        return Outcome("crashed", str(error))
    except Interrupted as error:
        return Outcome("interrupted", str(error))
    except LeaseLost:
        return Outcome("interrupted", "another worker has taken it over")
    except (OutOfMemory, MemoryError) as error:
        reason = str(error) if isinstance(error, OutOfMemory) else "the worker ran out of memory"
        return Outcome("machine_fault" if faults < FREE_FAULTS else "crashed", reason)
    except (MachineFault, StoreError, OSError) as error:
        return Outcome("machine_fault", str(error))
    except Exception as error:  # a bug of ours, which mustn't go round for ever either
        logger.exception("an attempt raised", extra={"key": attempt.entry.key})
        return Outcome("crashed", f"{type(error).__name__}: {error}")


def _record(outcome: Outcome, attempt: Attempt) -> Outcome:
    """End the lease accordingly. Returns the outcome as it then stands."""
    lease = attempt.lease
    if outcome.kind in ("failed", "crashed"):
        try:
            attempt.check_source()
        except Interrupted as error:  # what failed may have been half of one version and half of the next
            outcome = Outcome("interrupted", str(error))
    if outcome.sidecar:
        lease.finish(outcome.sidecar.fingerprints())
    elif outcome.kind == "failed":
        lease.fail(outcome.reason)
    elif outcome.kind == "crashed":
        job = lease.spend_try(outcome.reason)
        return Outcome("failed", job.reason) if job and job.state == "failed" else outcome
    else:
        lease.hand_back(outcome.reason if outcome.kind == "machine_fault" else "")
    return outcome


def _log(key: str, outcome: Outcome, elapsed_s: float) -> None:
    facts: dict[str, object] = {"key": key, "elapsed_s": round(elapsed_s, 3)}
    if outcome.sidecar:
        facts |= {"shots": len(outcome.sidecar.shots), "stages": outcome.stages_run}
        facts |= {"warnings": outcome.sidecar.warnings} if outcome.sidecar.warnings else {}
    else:
        facts["reason"] = outcome.reason
    level = logging.INFO if outcome.kind in ("done", "interrupted") else logging.WARNING
    logger.log(level, outcome.kind, extra=facts)
