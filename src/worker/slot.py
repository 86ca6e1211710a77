"""One unit of a worker's concurrency: a thread that keeps a model process loaded and annotates one video at a time."""

import logging
import threading
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from archive.errors import ArchiveError
from archive.library import Archive
from shotscribe.errors import Interrupted, MachineFault
from shotscribe.jobs.outcomes import Outcome
from shotscribe.jobs.retry import Backoff
from shotscribe.jobs.runner import Runner
from shotscribe.pipeline.process.supervisor import ModelProcess
from shotscribe.settings import Settings
from worker.metrics import Metrics

MAX_FAULT_PAUSE_S = 60
IDLE_TICK_S = 0.5

logger = logging.getLogger("worker.service")  # dashboards filter on this name


@dataclass(frozen=True, eq=False)
class Task:
    """A video's key, on its way from a Celery thread to whichever slot is free."""

    key: str
    subtitle_files: list[str] | None = None
    done: Future[None] = field(default_factory=Future)


class Slot(threading.Thread):
    """Loads the models before it takes any task, so that a machine that can't load them holds up no video.

    After a fault of the machine it pauses, longer each time, so that healthy workers get the work.
    """

    def __init__(
        self,
        archive: Archive,
        settings: Settings,
        tasks: SimpleQueue[Task],
        metrics: Metrics,
        stopping: threading.Event,
        concurrency: int,
    ) -> None:
        super().__init__(name="slot", daemon=True)
        self.is_ready = False  # its models are loaded, and it isn't pausing after a fault
        self._tasks = tasks
        self._metrics = metrics
        self._stopping = stopping
        self._backoff = Backoff(MAX_FAULT_PAUSE_S, first_s=1)
        self._models = ModelProcess(settings, concurrency=concurrency)
        self._runner = Runner(archive, settings, self._models, stopping, unattended=True)

    def run(self) -> None:
        with closing(self._models), suppress(Interrupted):
            while not self._stopping.is_set():
                try:
                    self._models.load(self._while_loading)  # returns at once while the process is alive
                except (MachineFault, OSError) as error:
                    self._record(_machine_fault(error))
                else:
                    self.is_ready = True
                    with suppress(Empty):
                        self._run_task(self._tasks.get(timeout=IDLE_TICK_S))

    def _run_task(self, task: Task) -> None:
        if not task.done.set_running_or_notify_cancel():
            return
        try:
            with self._metrics.busy.track_inprogress():
                outcome = self._process_if_due(task)
            self._record(outcome)
        except Exception as error:  # a bug of ours, which Celery logs
            task.done.set_exception(error)
        else:
            task.done.set_result(None)

    def _process_if_due(self, task: Task) -> Outcome:
        try:
            self._raise_if_stopping()
            return self._runner.process_if_due(task.key, task.subtitle_files)
        except (MachineFault, OSError) as error:
            return _machine_fault(error)
        except (Interrupted, ArchiveError) as error:  # stopping, or a key that the store can't have
            return Outcome("skipped", str(error))

    def _record(self, outcome: Outcome) -> None:
        """Count the outcome, and pause if it was a fault of the machine."""
        self._metrics.observe(outcome)
        if outcome.kind == "machine_fault":
            self.is_ready = False
            self._stopping.wait(self._backoff.next_pause_s())
        elif outcome.kind != "skipped":
            self._backoff.reset()

    def _while_loading(self) -> None:
        self.is_ready = False
        self._raise_if_stopping()

    def _raise_if_stopping(self) -> None:
        if self._stopping.is_set():
            raise Interrupted


def _machine_fault(error: Exception) -> Outcome:
    logger.warning("machine_fault", extra={"reason": str(error)})
    return Outcome("machine_fault", str(error))
