"""A watching worker from start to stop, apart from Celery's wiring."""

import logging
import math
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from archive.errors import ArchiveError, StoreError
from archive.library import Archive
from archive.stores.probe import check_conditional_writes
from shotscribe.doctor import check_videos_folder
from shotscribe.errors import Interrupted, MachineFault
from shotscribe.jobs import scratch
from shotscribe.jobs.broker import TaskQueue
from shotscribe.jobs.retry import Backoff, persist
from shotscribe.jobs.runner import Outcome, Runner
from shotscribe.pipeline import registry
from shotscribe.pipeline.process.supervisor import ModelProcess
from shotscribe.settings import DEFAULT_VIDEOS, Settings
from worker import metrics
from worker.discovery.dispatcher import Dispatcher

STOP_WITHIN_S = 8
LONGEST_REST_S = 60

logger = logging.getLogger(__name__)


class Service:
    def __init__(self, archive: Archive, settings: Settings, queue: TaskQueue, concurrency: int) -> None:
        self._archive = archive
        self._settings = settings
        self._concurrency = concurrency
        self._fingerprints = registry.fingerprints(settings, settings.stages)
        self._metrics = metrics.Metrics()
        self._dispatcher = Dispatcher(archive, settings, queue, self._metrics, lambda: concurrency - len(self._busy))
        self._stopping = threading.Event()
        self._accepted = threading.Event()  # the store has passed its checks
        self._local = threading.local()
        self._busy: set[_Slot] = set()
        self._faulty: set[_Slot] = set()

    def start(self, quit_worker: Callable[[], None]) -> None:
        """`quit_worker` is called if the store turns out to be one that this worker must refuse."""
        settings = self._settings
        if settings.metrics_port:
            probes = {"/healthz": self._is_alive, "/readyz": self._is_ready}
            metrics.serve(self._metrics, probes, settings.metrics_host, settings.metrics_port)
        threading.Thread(target=self._begin, args=(quit_worker,), name="begin", daemon=True).start()

    def process_if_due(self, key: str) -> None:
        """The body of the Celery task. After a fault of this machine it rests, so that healthy workers get the work."""
        while not self._accepted.wait(0.2):
            if self._stopping.is_set():
                return
        if not hasattr(self._local, "slot"):
            self._local.slot = _Slot(self._archive, self._settings, self._stopping, self._concurrency)
        slot: _Slot = self._local.slot
        self._busy.add(slot)
        try:
            with self._metrics.busy.track_inprogress():
                outcome = slot.process_if_due(key)
            self._metrics.observe(outcome)
            if outcome.kind == "machine_fault":
                self._faulty.add(slot)
                self._stopping.wait(slot.backoff.next_pause_s())
            elif outcome.kind != "skipped":
                slot.backoff.reset()
        finally:
            self._faulty.discard(slot)
            self._busy.discard(slot)

    def stop(self) -> None:
        """Returns at once, as a signal handler must. Videos in hand go back, and the process ends soon regardless."""
        if not self._stopping.is_set():
            self._stopping.set()
            deadline = threading.Timer(STOP_WITHIN_S, _give_up)
            deadline.daemon = True
            deadline.start()
            threading.Thread(target=self._resign, name="resign").start()

    def _begin(self, quit_worker: Callable[[], None]) -> None:
        settings = self._settings
        try:
            scratch.sweep(settings.scratch)
            self._make_default_folder()
            persist(self._check_store, for_s=math.inf, longest_pause_s=settings.lease_s, stopping=self._stopping)
        except Exception as error:
            if not self._stopping.is_set():
                unexpected = not isinstance(error, ArchiveError)
                logger.critical("refusing to start", extra={"reason": str(error)}, exc_info=unexpected)
                quit_worker()
            return
        self._dispatcher.start(self._stopping)
        self._accepted.set()
        roots = {"videos": self._archive.videos.uri(), "annotations": self._archive.annotations.uri()}
        logger.info("watching", extra={**roots, "fingerprints": self._fingerprints})

    def _make_default_folder(self) -> None:
        if self._settings.videos == DEFAULT_VIDEOS:
            with suppress(OSError):
                Path(DEFAULT_VIDEOS).mkdir(exist_ok=True)  # somewhere for a newcomer to drop the first video

    def _check_store(self) -> None:
        self._archive.check_root()
        check_conditional_writes(self._archive.annotations)
        check_videos_folder(self._settings)  # a mistyped folder or bucket mustn't become the root on record
        next(self._archive.videos.list(), None)
        self._archive.bind_root()

    def _resign(self) -> None:
        with suppress(StoreError):
            self._dispatcher.resign()

    def _is_alive(self) -> bool:
        return self._stopping.is_set() or self._dispatcher.is_alive()

    def _is_ready(self) -> bool:
        return self._accepted.is_set() and not self._faulty and not self._stopping.is_set()


class _Slot:
    """What each of Celery's pool threads has to itself."""

    def __init__(self, archive: Archive, settings: Settings, stopping: threading.Event, concurrency: int) -> None:
        self.backoff = Backoff(LONGEST_REST_S, first_s=1)
        self._stopping = stopping
        self._models = ModelProcess(settings, concurrency=concurrency)
        self._runner = Runner(archive, settings, self._models, stopping, unattended=True)

    def process_if_due(self, key: str) -> Outcome:
        """Models are loaded before the claim, so that a machine that can't load them holds up no video."""
        try:
            self._check()
            self._models.load(self._check)
            return self._runner.process_if_due(key)
        except (MachineFault, OSError) as error:
            logger.warning("machine_fault", extra={"reason": str(error)})
            return Outcome("machine_fault", str(error))
        except (Interrupted, ArchiveError) as error:  # stopping, or a key that the store can't have
            return Outcome("skipped", str(error))

    def _check(self) -> None:
        if self._stopping.is_set():
            raise Interrupted


def _give_up() -> None:
    logger.warning("leaving without waiting any longer for the store or the broker")
    os._exit(1)
