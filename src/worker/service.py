"""A watching worker from start to stop, apart from Celery's wiring."""

import logging
import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from archive.errors import ArchiveError, StoreError
from archive.library import Archive
from archive.stores.probe import check_conditional_writes
from shotscribe.doctor import check_videos_folder
from shotscribe.errors import MachineFault
from shotscribe.jobs import scratch
from shotscribe.jobs.broker import ALIASES, TaskQueue
from shotscribe.jobs.retry import retry_store_errors
from shotscribe.jobs.roles import Role
from shotscribe.jobs.webhooks import WebhookSender
from shotscribe.pipeline import registry
from shotscribe.settings import DEFAULT_VIDEOS, Settings
from worker import metrics
from worker.discovery.dispatcher import Dispatcher
from worker.slot import Slot, Task

STOP_WITHIN_S = 8
STOP_CHECK_S = 0.2
MAX_HANDED_OVER = 16  # messages in the queue for models, which nothing can overtake

logger = logging.getLogger(__name__)


class Service:
    """Checks the store, then runs the dispatcher and `concurrency` slots, and answers the health probes."""

    def __init__(self, archive: Archive, settings: Settings, queue: TaskQueue, concurrency: int, role: Role) -> None:
        self.role = role
        self._queue = queue
        self._archive = archive
        self._settings = settings
        self._fingerprints = registry.fingerprints(settings)
        self._metrics = metrics.Metrics()
        self._stopping = threading.Event()
        self._started = threading.Event()  # the store has passed its checks, and the threads are running
        self._tasks: SimpleQueue[Task] = SimpleQueue()
        self._slots = [
            Slot(archive, settings, role, self._tasks, self._metrics, self._stopping, concurrency, self._hand_over)
            for _ in range(concurrency)
        ]
        self._dispatcher = Dispatcher(archive, settings, queue, self._metrics, role)
        self._webhooks = WebhookSender(archive, settings, self._dispatcher.is_lister)

    def start(self, quit_worker: Callable[[], None]) -> None:
        """Start in the background. `quit_worker` is called if the store fails its checks for good."""
        settings = self._settings
        if settings.metrics_port:
            probes = {"/healthz": self._is_alive, "/readyz": self._is_ready}
            metrics.serve(self._metrics, probes, settings.metrics_host, settings.metrics_port)
        threading.Thread(target=self._check_and_start, args=(quit_worker,), name="start", daemon=True).start()

    def process_if_due(self, key: str, subtitle_files: list[str] | None = None) -> None:
        """Pass the key to a slot, and wait until the slot can take another. This is the body of the Celery task."""
        task = Task(key, subtitle_files)
        self._tasks.put(task)
        while not wait([task.done], STOP_CHECK_S).done:
            if self._stopping.is_set() and task.done.cancel():
                return

    def stop(self) -> None:
        """Release the videos in progress, and end the process within 8 s. Returns at once, for a signal handler."""
        if not self._stopping.is_set():
            self._stopping.set()
            self._webhooks.stop()
            deadline = threading.Timer(STOP_WITHIN_S, _force_exit)
            deadline.daemon = True
            deadline.start()
            threading.Thread(target=self._resign, name="resign").start()

    def join(self) -> None:
        """Wait until the slots have stored what they hold. Once the main thread ends, no thread pool takes work."""
        for slot in self._slots if self._started.is_set() else []:
            slot.join()

    def _check_and_start(self, quit_worker: Callable[[], None]) -> None:
        settings = self._settings
        try:
            scratch.sweep(settings.scratch)
            self._make_default_folder()
            retry_store_errors(
                self._check_store, for_s=math.inf, longest_pause_s=settings.lease_s, stopping=self._stopping
            )
        except Exception as error:
            if not self._stopping.is_set():
                unexpected = not isinstance(error, ArchiveError)
                logger.critical("refusing to start", extra={"reason": str(error)}, exc_info=unexpected)
                quit_worker()
            return
        self._dispatcher.start(self._stopping)
        self._webhooks.start()
        for slot in self._slots:
            slot.start()
        self._started.set()
        roots = {"videos": self._archive.videos.uri(), "annotations": self._archive.annotations.uri()}
        queues = [ALIASES[role] for role in self.role]
        logger.info("watching", extra={**roots, "fingerprints": self._fingerprints, "queues": queues})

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

    def _hand_over(self, task: Task) -> None:
        """Tell the workers for models of a decoded video. Where they are far behind, the next listing does that."""
        with suppress(MachineFault):
            if self._queue.is_shared and self._queue.length(Role.MODELS) < MAX_HANDED_OVER:
                self._queue.send(task.key, task.subtitle_files, Role.MODELS)

    def _resign(self) -> None:
        with suppress(StoreError):
            self._dispatcher.resign()

    def _is_alive(self) -> bool:
        if self._stopping.is_set() or not self._started.is_set():
            return True
        return self._dispatcher.is_alive() and all(slot.is_alive() for slot in self._slots)

    def _is_ready(self) -> bool:
        return all(slot.is_ready for slot in self._slots) and not self._stopping.is_set()


def _force_exit() -> None:
    logger.warning("leaving without waiting any longer for the store or the broker")
    os._exit(1)
