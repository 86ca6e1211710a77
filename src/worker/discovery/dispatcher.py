"""Finds the videos that are due and feeds them to Celery's queue.

Each duty has a thread of its own, so that a listing that takes minutes delays neither a rescue nor the queue.
"""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from archive.errors import StoreError
from archive.jobs.record import is_due
from archive.jobs.status import StatusScanner, VideoStatus
from archive.library import Archive
from shotscribe.errors import MachineFault
from shotscribe.jobs.broker import MAX_QUEUE_LENGTH, TaskQueue
from shotscribe.jobs.retry import Backoff
from shotscribe.settings import Settings
from worker.discovery.backlog import Backlog
from worker.discovery.election import Election
from worker.metrics import Metrics

if TYPE_CHECKING:
    from shotscribe.jobs.sqs import EventQueue

REST_PER_LISTING_SECOND = 9  # listing takes at most a tenth of the time, however large the archive
DISPATCH_TICK_S = 0.05
IDLE_TICK_S = 0.2

logger = logging.getLogger(__name__)


class Dispatcher:
    def __init__(
        self, archive: Archive, settings: Settings, queue: TaskQueue, metrics: Metrics, free_slots: Callable[[], int]
    ) -> None:
        """`free_slots` says how many more videos this worker could take, which matters when it feeds only itself."""
        self._archive = archive
        self._settings = settings
        self._queue = queue
        self._metrics = metrics
        self._free_slots = free_slots
        self._scanner = StatusScanner(archive)
        self._backlog = Backlog()
        self._election = Election(archive.annotations, settings.lease_s)
        self._events: EventQueue | None = None
        self._threads: list[threading.Thread] = []
        self._is_lister = False
        self._next_listing_at = 0.0
        self._quiet_until = 0.0

    def start(self, stopping: threading.Event) -> None:
        """Each duty returns how long to pause before its next turn."""
        duties = [self.watch_leases, self.list_videos, self.dispatch]
        duties += [self.receive_events] if self._settings.events_queue_url else []
        for duty in duties:
            thread = threading.Thread(target=self._repeat, args=(duty, stopping), name=duty.__name__, daemon=True)
            thread.start()
            self._threads.append(thread)

    def is_alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def resign(self) -> None:
        """Once stopping: spare the next lister the wait for this one's lease."""
        if self._threads:
            self._threads[0].join()  # or a last campaign could take the post back
        if self._is_lister and self._queue.is_shared:
            self._election.resign()

    def watch_leases(self) -> float:
        """Hold the lister's post if it's free, and rescue the videos of workers that died or stopped."""
        try:
            if self._queue.is_shared:
                self._queue.length()  # a worker cut off from the broker must let the post go to another
            self._set_lister(not self._queue.is_shared or self._election.campaign())
            if self._is_lister:
                self._backlog.set_abandoned(list(self._abandoned()))
        except StoreError:
            self._quiet_until = math.inf
            raise
        except MachineFault:
            self._set_lister(False)
            raise
        # After an outage every lease looks expired. Give their holders a lease's time to renew.
        self._quiet_until = min(self._quiet_until, time.monotonic() + self._settings.lease_s)
        return self._settings.lease_s / 6

    def list_videos(self) -> float:
        started = time.monotonic()
        if not self._is_lister or started < self._next_listing_at:
            return IDLE_TICK_S
        counts: Counter[str] = Counter()
        self._backlog.set_listed(self._due(counts))
        self._scanner.save()
        elapsed_s = time.monotonic() - started
        self._next_listing_at = time.monotonic() + rest_after_listing(elapsed_s, self._settings.scan_interval_s)
        self._metrics.listed(counts, elapsed_s)
        logger.debug("listed", extra={"elapsed_s": round(elapsed_s, 3), **counts})
        return 0

    def dispatch(self) -> float:
        if not (self._is_lister and self._backlog) or time.monotonic() < self._quiet_until:
            return IDLE_TICK_S
        room = (MAX_QUEUE_LENGTH if self._queue.is_shared else self._free_slots()) - self._queue.length()
        for _ in range(room):
            if key := self._backlog.take():  # if the message is lost, the next listing finds the video again
                self._queue.send(key)
        return DISPATCH_TICK_S

    def receive_events(self) -> float:
        from shotscribe.jobs.sqs import EventQueue, video_key

        if not self._is_lister:
            return IDLE_TICK_S
        self._events = self._events or EventQueue(self._settings.events_queue_url)
        for uri in self._events.receive():
            if key := video_key(self._archive, uri):
                self._backlog.announce(key)
        return 0

    def _due(self, counts: Counter[str]) -> Iterator[VideoStatus]:
        videos = self._archive.videos
        for video in self._scanner.scan():
            counts[video.state] += 1
            if video.is_due and video.entry and videos.is_settled(video.entry, self._settings.settle_s):
                yield video

    def _abandoned(self) -> Iterator[str]:
        for marker, job in self._archive.jobs.active():
            if is_due(job, job.version):
                if self._archive.watches(job.key, job.uri) and self._archive.videos.stat(job.key):
                    yield job.key
                else:
                    self._archive.annotations.delete(marker)

    def _set_lister(self, is_lister: bool) -> None:
        if is_lister != self._is_lister:
            logger.info("listing" if is_lister else "no longer listing")
            self._is_lister, self._next_listing_at = is_lister, 0
            self._metrics.set_lister(is_lister)
            self._backlog.clear()

    def _repeat(self, duty: Callable[[], float], stopping: threading.Event) -> None:
        # Leases are watched at their usual pace even in an outage, so that its end is noticed.
        backoff = Backoff(self._settings.lease_s / (6 if duty == self.watch_leases else 1))
        pause_s = 0.0
        while not stopping.wait(pause_s):
            try:
                pause_s = duty()
                backoff.reset()
            except Exception as error:
                expected = isinstance(error, StoreError | MachineFault)
                facts = {"duty": duty.__name__, "reason": str(error)}
                logger.warning("discovery failed", extra=facts, exc_info=not expected)
                self._metrics.discovery_errors.labels(duty.__name__).inc()
                pause_s = backoff.next_pause_s()


def rest_after_listing(elapsed_s: float, scan_interval_s: float) -> float:
    return max(scan_interval_s, REST_PER_LISTING_SECOND * elapsed_s)
