"""One attempt's hold on one video: claimed, renewed and ended."""

import logging
import os
import socket
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from archive import layout
from archive.errors import StoreError
from archive.jobs.record import Job
from archive.jobs.store import JobStore

LONGEST_PAUSE_S = 600

logger = logging.getLogger(__name__)


class LeaseLost(Exception):
    """Somebody else has the video now, so this attempt may publish nothing."""


class Lease:
    """The lease is this attempt's for as long as the record names it. Expiry only lets others take it.

    Every write reads the record first, so each method is safe to call again after a `StoreError`.
    """

    def __init__(self, ledger: JobStore, key: str, *, lease_s: float, max_tries: int) -> None:
        self.key = key
        self.attempt = uuid.uuid4().hex[:16]
        self.lost = False
        self._ended = False  # set before the last write, so that a late heartbeat can't undo that
        self._ledger = ledger
        self._lease_s = lease_s
        self._max_tries = max_tries

    def claim(self, choose: Callable[[Job | None], Job | None]) -> Job | None:
        """Take the job that `choose` makes of the current record, unless it is held. A try is counted from here.

        The job comes back as failed, not running, if earlier attempts have used up its tries in silence.
        """

        superseded: list[Job] = []

        def take(current: Job | None) -> Job | None:
            if current and self.attempt in current.tries:  # an earlier write of this claim had landed
                if current.attempt == self.attempt:
                    return current.replace(state="running", reason="")
                superseded.append(current)
                return None
            job = None if current and current.is_held else choose(current)
            return self._start(job) if job else None

        job = self._ledger.update(self.key, take)
        if superseded:
            self.hand_back()
        elif job and job.state == "running":
            self._ledger.store.write(layout.active(self.key, self.attempt), b"")
        return job

    def renew(self) -> None:
        def keep(job: Job | None) -> Job | None:
            if job is None or job.attempt != self.attempt or job.state == "done" or self._ended:
                return None
            return job.replace(state="running", reason="")  # it may have been given up for dead meanwhile

        if self._ledger.update(self.key, keep) is None:
            self.lost = True
            raise LeaseLost(self.key)

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        """Renew from a thread of its own, through any outage, until the block ends or the lease is lost."""
        over = threading.Event()

        def beat() -> None:
            with suppress(LeaseLost):
                while not over.wait(self._lease_s / 3):
                    try:
                        self.renew()
                    except StoreError as error:
                        logger.warning("can't renew the lease", extra={"key": self.key, "reason": str(error)})

        threading.Thread(target=beat, name="heartbeat", daemon=True).start()
        try:
            yield
        finally:
            over.set()

    def finish(self, fingerprints: dict[str, str]) -> None:
        self._end(lambda job: job.replace(state="done", reason="", faults=0, requested={}, fingerprints=fingerprints))

    def fail(self, reason: str) -> None:
        """The video can't be annotated, and another try wouldn't change that."""
        self._end(lambda job: job.replace(state="failed", reason=reason))

    def spend_try(self, reason: str) -> Job | None:
        """The video may be to blame: it waits for its next try, or is set aside after the last."""

        def spend(job: Job) -> Job:
            job = job.replace(state="waiting", reason=reason)
            return self._set_aside(job) if len(job.tries) >= self._max_tries else job

        return self._end(spend)

    def hand_back(self, fault: str = "") -> None:
        """The video is not to blame, so its try is refunded, even if somebody has taken it over meanwhile.

        After a machine's `fault` it waits ever longer, lest a video too big for the disk hold up all the others.
        """

        def refund(job: Job | None) -> Job | None:
            if job is None or self.attempt not in job.tries or job.state == "done":
                return None
            job = job.replace(tries=tuple(attempt for attempt in job.tries if attempt != self.attempt))
            if job.attempt != self.attempt:
                return job
            faults = job.faults + 1 if fault else 0
            pause_s = min(2 ** min(faults, 16) - 2, LONGEST_PAUSE_S) if fault else 0
            return job.replace(state="waiting", reason=fault, faults=faults, pause_s=pause_s)

        self._ended = True
        self._ledger.update(self.key, refund)

    def erase(self) -> None:
        """Delete the record, whoever holds it. A successor only loses its lease, and the video is due again."""
        self._ended = True
        self._ledger.store.delete(layout.job(self.key))
        self._ledger.store.delete(layout.active(self.key, self.attempt))

    def _start(self, job: Job) -> Job:
        if len(job.tries) >= self._max_tries:
            silent = job.state == "running"
            return self._set_aside(job.replace(reason=f"its worker ({job.worker}) fell silent") if silent else job)
        worker = f"{socket.gethostname()}:{os.getpid()}"
        tries = (*job.tries, self.attempt)
        return job.replace(
            state="running", tries=tries, attempt=self.attempt, worker=worker, lease_s=self._lease_s, pause_s=0
        )

    @staticmethod
    def _set_aside(job: Job) -> Job:
        tries = "1 try" if len(job.tries) == 1 else f"{len(job.tries)} tries"
        return job.replace(state="failed", reason=f"set aside after {tries}: {job.reason}")

    def _end(self, change: Callable[[Job], Job]) -> Job | None:
        self._ended = True
        job = self._ledger.update(self.key, lambda job: change(job) if job and job.attempt == self.attempt else None)
        if job and job.is_finished:
            with suppress(StoreError):  # the lister clears stale markers too
                self._ledger.store.delete(layout.active(self.key, self.attempt))
        return job
