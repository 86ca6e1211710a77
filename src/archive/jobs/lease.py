"""The lease that gives one attempt the sole right to publish a video's results."""

import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from archive import layout
from archive.errors import StoreError
from archive.jobs.record import Job
from archive.jobs.store import JobStore

MAX_PAUSE_S = 600

logger = logging.getLogger(__name__)


class LeaseLost(Exception):
    """Another attempt has claimed the video, so this attempt may publish nothing."""


class Lease:
    """Claims, renews and ends one attempt at a video. It holds for as long as the job record names the attempt.

    Expiry only lets other workers claim the video. Every write reads the record first, so each method is safe to call
    again after a `StoreError`.
    """

    def __init__(self, jobs: JobStore, key: str, *, lease_s: float, max_tries: int) -> None:
        self.key = key
        self.attempt = uuid.uuid4().hex[:16]
        self.asset_folder = f"{layout.assets(key)}{self.attempt}/"
        self.lost = False
        self._ended = False  # set before the last write, so that a late heartbeat can't undo that
        self._jobs = jobs
        self._lease_s = lease_s
        self._max_tries = max_tries

    def claim(self, choose: Callable[[Job | None], Job | None]) -> Job | None:
        """Take the job that `choose` makes of the current record, unless it is held. A try is counted from here.

        The job comes back as failed, not running, if workers that died have used up its tries.
        """

        superseded: list[Job] = []

        def claimed(current: Job | None) -> Job | None:
            if current and self.attempt in current.tries:  # an earlier write of this claim had landed
                if current.attempt == self.attempt:
                    return current.replace(state="running", reason="")
                superseded.append(current)
                return None
            job = None if current and current.is_held else choose(current)
            return self._start(job) if job else None

        job = self._jobs.update(self.key, claimed)
        if superseded:
            self.release()
        elif job and job.state == "running":
            self._jobs.store.write(layout.active(self.key, self.attempt), b"")
        return job

    def renew(self, **progress: Any) -> None:
        """Restart the lease's time and enter any `progress` in the record, or raise `LeaseLost`."""

        def renewed(job: Job | None) -> Job | None:
            if job is None or job.attempt != self.attempt or job.state == "done" or self._ended:
                return None
            return job.replace(
                state="running", reason="", **progress
            )  # it may have been marked failed while we were silent

        if self._jobs.update(self.key, renewed) is None:
            self.lost = True
            raise LeaseLost(self.key)

    @contextmanager
    def heartbeat(self) -> Iterator[None]:
        """Renew from a thread of its own, through any outage, until the block ends or the lease is lost."""
        stopped = threading.Event()

        def heartbeat() -> None:
            with suppress(LeaseLost):
                while not stopped.wait(self._lease_s / 3):
                    try:
                        self.renew()
                    except StoreError as error:
                        logger.warning("can't renew the lease", extra={"key": self.key, "reason": str(error)})

        threading.Thread(target=heartbeat, name="heartbeat", daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def finish(
        self,
        fingerprints: dict[str, str],
        reason: str = "",
        *,
        identified: bool = False,
        subtitle_files: Mapping[str, str] = {},
        sidecar_version: str = "",
        ran_stages: bool = False,
    ) -> None:
        """Mark the job done, with the fingerprints of the stages in its sidecar. `reason` names any that failed."""

        def finished(job: Job) -> Job:
            job = job.replace(identified_version=job.version if identified else "", subtitle_files=dict(subtitle_files))
            job = job.replace(pending_stages=(), draft="", handed_over=False, damaged={}, requested={}, faults=0)
            job = job.replace(sidecar_version=sidecar_version, finished_at=time.time() if ran_stages else 0)
            return job.replace(state="done", reason=reason, fingerprints=fingerprints)

        self._end(finished)

    def hand_over(self, stages: Sequence[str], subtitle_files: Mapping[str, str]) -> None:
        """Leave these stages to a worker that runs models. The attempt costs no try."""

        def handed_over(job: Job) -> Job:
            tries = tuple(attempt for attempt in job.tries if attempt != self.attempt)
            job = job.replace(state="waiting", reason="", tries=tries, faults=0)
            return job.replace(handed_over=True, pending_stages=tuple(stages), subtitle_files=dict(subtitle_files))

        if self._end(handed_over):
            self._remove_marker()  # thousands of videos may wait so, and the lister reads every marker's record

    def finish_as_erased(self) -> None:
        """Mark the job done without a sidecar, because its video has been erased."""
        self._end(Job.as_erased)

    def fail(self, reason: str) -> None:
        """Mark the job failed at once, for a fault that another try wouldn't change."""
        self._end(lambda job: job.replace(state="failed", reason=reason))

    def fail_attempt(self, reason: str) -> Job | None:
        """Count this attempt against the video. The job waits for its next try, or fails after the last."""

        def spend(job: Job) -> Job:
            job = job.replace(state="waiting", reason=reason)
            return self._mark_out_of_tries(job) if len(job.tries) >= self._max_tries else job

        return self._end(spend)

    def release(self, fault: str = "") -> None:
        """Release the video without counting this attempt, even if another worker has claimed it meanwhile.

        Each machine `fault` in a row doubles the video's pause, so that one too big for the disk can't block the rest.
        """

        def refund(job: Job | None) -> Job | None:
            if job is None or self.attempt not in job.tries or job.state == "done":
                return None
            job = job.replace(tries=tuple(attempt for attempt in job.tries if attempt != self.attempt))
            if job.attempt != self.attempt:
                return job
            faults = job.faults + 1 if fault else 0
            pause_s = min(2 ** min(faults, 16) - 2, MAX_PAUSE_S) if fault else 0
            return job.replace(state="waiting", reason=fault, faults=faults, pause_s=pause_s)

        self._ended = True
        self._jobs.update(self.key, refund)

    def erase(self) -> None:
        """Delete the record, whoever holds it. A successor only loses its lease, and the video is due again."""
        self._ended = True
        self._jobs.store.delete(layout.job(self.key))
        self._jobs.store.delete(layout.active(self.key, self.attempt))

    def _start(self, job: Job) -> Job:
        if len(job.tries) >= self._max_tries:
            silent = job.state == "running"
            return self._mark_out_of_tries(
                job.replace(reason=f"its worker ({job.worker}) fell silent") if silent else job
            )
        worker = f"{socket.gethostname()}:{os.getpid()}"
        tries, job = (*job.tries, self.attempt), job.replace(started_at=job.started_at or time.time())
        return job.replace(
            state="running", tries=tries, attempt=self.attempt, worker=worker, lease_s=self._lease_s, pause_s=0
        )

    @staticmethod
    def _mark_out_of_tries(job: Job) -> Job:
        tries = "1 try" if len(job.tries) == 1 else f"{len(job.tries)} tries"
        return job.replace(state="failed", reason=f"set aside after {tries}: {job.reason}")

    def _end(self, change: Callable[[Job], Job]) -> Job | None:
        self._ended = True
        job = self._jobs.update(self.key, lambda job: change(job) if job and job.attempt == self.attempt else None)
        if job and job.is_finished:
            self._remove_marker()
        return job

    def _remove_marker(self) -> None:
        with suppress(StoreError):  # the lister clears stale markers too
            self._jobs.store.delete(layout.active(self.key, self.attempt))
