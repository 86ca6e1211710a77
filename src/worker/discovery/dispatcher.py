"""Finds the videos that are due and sends them to Celery's queues.

Each duty is a method that is called in a loop and returns the seconds to pause before its next call. Each has its own
thread, so that a listing that takes minutes delays nothing else. The methods' names are the `duty` label of a metric.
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
from archive.library import Archive
from archive.status import StatusScanner, VideoStatus
from archive.stores import S3_SCHEME
from archive.subtitle_names import versions_by_name
from shotscribe.errors import MachineFault
from shotscribe.jobs.broker import MAX_QUEUE_LENGTH, TaskQueue
from shotscribe.jobs.retry import Backoff
from shotscribe.jobs.roles import Role
from shotscribe.settings import Settings
from worker.discovery.backlog import Backlog
from worker.discovery.election import Election
from worker.discovery.identifier import Identifier
from worker.metrics import Metrics

if TYPE_CHECKING:
    from shotscribe.jobs.sqs import EventQueue

PAUSE_PER_LISTING_SECOND = 9  # listing takes at most a tenth of the time, however large the archive
PAUSE_PER_IDLE_SECOND = 0.25
MAX_IDLE_PAUSE_INTERVALS = 6  # a minute, with the default scan interval
IDLE_AFTER_LEASES = 2
IDLE_LEASE_CHECK_LEASES = 10  # five minutes, with the default lease
DISPATCH_TICK_S = 0.025
IDLE_TICK_S = 0.2

logger = logging.getLogger(__name__)


class Dispatcher:
    """Runs the duties of discovery. Only the worker that is the lister does more than stand for election."""

    def __init__(self, archive: Archive, settings: Settings, queue: TaskQueue, metrics: Metrics, role: Role) -> None:
        """`role` is this worker's. Without a shared broker, only videos for that role are queued."""
        self._archive = archive
        self._settings = settings
        self._queue = queue
        self._metrics = metrics
        self._scanner = StatusScanner(archive, repair=True)
        served = Role.BOTH if queue.is_shared else role
        self._backlogs = {each: Backlog() for each in (Role.MODELS, Role.DECODE) if each in served}
        self._subtitle_files: dict[str, list[str]] = {}  # of the due videos that have or had any, as last listed
        self._identifier = Identifier(archive)
        self._election = Election(archive.annotations, settings.lease_s)
        self._events: EventQueue | None = None
        self._threads: list[threading.Thread] = []
        self._is_lister = False
        self._next_listing_at = 0.0
        self._no_dispatch_until = 0.0
        self._last_activity_at = time.monotonic()  # when a video was last seen to be waiting or running
        self._next_idle_lease_check_at = 0.0
        self._uses_s3 = any(store.uri().startswith(S3_SCHEME) for store in (archive.videos, archive.annotations))

    def start(self, stopping: threading.Event) -> None:
        """Start a thread for each duty. They end when `stopping` is set."""
        duties = [self.watch_leases, self.list_videos, self.dispatch, self.identify_videos]
        duties += [self.receive_events] if self._settings.events_queue_url else []
        for duty in duties:
            thread = threading.Thread(target=self._run_in_loop, args=(duty, stopping), name=duty.__name__, daemon=True)
            thread.start()
            self._threads.append(thread)

    def is_alive(self) -> bool:
        """Whether every duty's thread is still running."""
        return all(thread.is_alive() for thread in self._threads)

    def is_lister(self) -> bool:
        return self._is_lister

    def resign(self) -> None:
        """Give up the lister's lease while stopping, so that the next lister needn't wait for it to expire."""
        if self._threads:
            self._threads[0].join()  # or a last `watch_leases` could take the lease back
        if self._is_lister and self._queue.is_shared:
            self._election.resign()

    def watch_leases(self) -> float:
        """Take or renew the lister's lease, and as lister find the videos of workers that died or stopped."""
        try:
            if self._queue.is_shared:
                self._queue.length()  # a worker cut off from the broker must not be the lister
            self._set_lister(not self._queue.is_shared or self._election.try_to_lead())
            now, lease_s = time.monotonic(), self._settings.lease_s
            is_idle = now - self._last_activity_at > IDLE_AFTER_LEASES * lease_s
            if self._is_lister and (not is_idle or now >= self._next_idle_lease_check_at):
                abandoned = list(self._abandoned_videos())
                for role, backlog in self._backlogs.items():
                    backlog.set_abandoned(key for key, needed in abandoned if needed == role)
                self._next_idle_lease_check_at = now + IDLE_LEASE_CHECK_LEASES * lease_s
        except StoreError:
            self._no_dispatch_until = math.inf
            self._last_activity_at = time.monotonic()  # keeps the checks going, so that the outage's end is seen
            raise
        except MachineFault:
            self._set_lister(False)
            raise
        # After an outage every lease looks expired. Give their holders a lease's time to renew.
        self._no_dispatch_until = min(self._no_dispatch_until, time.monotonic() + self._settings.lease_s)
        return self._settings.lease_s / 6

    def list_videos(self) -> float:
        """List the archive if a listing is due, and put the videos that need work in the backlog."""
        started = time.monotonic()
        if not self._is_lister or started < self._next_listing_at:
            return IDLE_TICK_S
        counts: Counter[str] = Counter()
        unidentified: list[VideoStatus] = []
        due = list(self._due_videos(counts, unidentified))
        self._identifier.set_listed(unidentified)  # first, since a due video may be one of them under a new name
        self._subtitle_files = {
            video.key: list(versions_by_name(video.subtitle_files))
            for video in due
            if video.subtitle_files or (video.job and video.job.subtitle_files)
        }
        for role, backlog in self._backlogs.items():
            backlog.set_listed(
                each for each in due if each.entry and Role.needed_for(each.job, each.entry.version) == role
            )
        self._scanner.save()
        elapsed_s = time.monotonic() - started
        if counts["waiting"] or counts["running"]:
            self._last_activity_at = time.monotonic()
        idle_s = time.monotonic() - self._last_activity_at if self._uses_s3 else 0
        pause_s = pause_after_listing(elapsed_s, idle_s, self._settings.scan_interval_s)
        self._next_listing_at = time.monotonic() + pause_s
        self._metrics.observe_listing(counts, elapsed_s)
        logger.debug("listed", extra={"elapsed_s": round(elapsed_s, 3), **counts})
        return 0

    def dispatch(self) -> float:
        """Fill each queue from its backlog."""
        if not (self._is_lister and self._has_backlog()) or time.monotonic() < self._no_dispatch_until:
            return IDLE_TICK_S
        for role, backlog in self._backlogs.items():
            for _ in range(MAX_QUEUE_LENGTH - self._queue.length(role) if backlog else 0):
                if key := backlog.take():  # if the message is lost, the next listing finds the video again
                    self._queue.send(key, self._subtitle_files.get(key), role)
                    self._last_activity_at = time.monotonic()
        return DISPATCH_TICK_S

    def identify_videos(self) -> float:
        """Give a sidecar of the first release its identity, unless videos are waiting to be annotated."""
        return 0 if self._is_lister and not self._has_backlog() and self._identifier.identify_next() else IDLE_TICK_S

    def receive_events(self) -> float:
        """Put the videos that S3's notifications announce in the backlog."""
        from shotscribe.jobs.sqs import EventQueue, video_key

        if not (self._is_lister and Role.DECODE in self._backlogs):
            return IDLE_TICK_S
        self._events = self._events or EventQueue(self._settings.events_queue_url)
        for uri in self._events.receive():
            if key := video_key(self._archive, uri):
                self._backlogs[Role.DECODE].announce(key)
        return 0

    def _has_backlog(self) -> bool:
        return any(self._backlogs.values())

    def _due_videos(self, counts: Counter[str], unidentified: list[VideoStatus]) -> Iterator[VideoStatus]:
        """Yield the videos to annotate, count every video by its state, and collect those without an identity."""
        videos = self._archive.videos
        for video in self._scanner.scan():
            counts[video.state] += 1
            if video.job and video.job.fingerprints and not video.job.identified_version:
                unidentified.append(video)
            files = [video.entry, *video.subtitle_files] if video.entry and video.is_due else []
            if files and all(videos.is_settled(entry, self._settings.settle_s) for entry in files):
                yield video

    def _abandoned_videos(self) -> Iterator[tuple[str, Role]]:
        """Yield the key of each unfinished job that nobody holds, with the role that it needs."""
        for marker, job in self._archive.jobs.active():
            self._last_activity_at = time.monotonic()
            if is_due(job, job.version):
                is_ours = self._archive.is_under_videos_root(job.key, job.uri)
                if is_ours and (entry := self._archive.videos.stat(job.key)):
                    yield job.key, Role.needed_for(job, entry.version)
                else:
                    self._archive.annotations.delete(marker)

    def _set_lister(self, is_lister: bool) -> None:
        if is_lister != self._is_lister:
            logger.info("listing" if is_lister else "no longer listing")
            self._is_lister, self._next_listing_at = is_lister, 0
            self._last_activity_at = time.monotonic()
            self._metrics.set_lister(is_lister)
            for backlog in self._backlogs.values():
                backlog.clear()
            self._subtitle_files = {}

    def _run_in_loop(self, duty: Callable[[], float], stopping: threading.Event) -> None:
        # Leases are watched at their usual pace even in an outage, so that its end is noticed.
        backoff = Backoff(self._settings.lease_s / (6 if duty == self.watch_leases else 1))
        pause_s = 0.0
        while not stopping.wait(pause_s):
            try:
                pause_s = duty()
                backoff.reset()
            except Exception as error:
                expected = isinstance(error, StoreError | MachineFault)
                details = {"duty": duty.__name__, "reason": str(error)}
                logger.warning("discovery failed", extra=details, exc_info=not expected)
                self._metrics.discovery_errors.labels(duty.__name__).inc()
                pause_s = backoff.next_pause_s()


def pause_after_listing(elapsed_s: float, idle_s: float, scan_interval_s: float) -> float:
    """Seconds until the next listing, after one that took `elapsed_s` in an archive with no work for `idle_s`.

    S3 charges for each listing, so the pause grows while there is nothing to do.
    """
    idle_pause_s = min(PAUSE_PER_IDLE_SECOND * idle_s, MAX_IDLE_PAUSE_INTERVALS * scan_interval_s)
    return max(scan_interval_s, PAUSE_PER_LISTING_SECOND * elapsed_s, idle_pause_s)
