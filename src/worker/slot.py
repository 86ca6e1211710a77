"""One unit of a worker's concurrency: a loaded model process, which runs the stages of one video at a time."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from archive.errors import ArchiveError
from archive.library import Archive
from shotscribe.errors import Interrupted, MachineFault
from shotscribe.jobs.outcomes import Outcome
from shotscribe.jobs.retry import Backoff
from shotscribe.jobs.roles import Role
from shotscribe.jobs.runner import Runner
from shotscribe.pipeline import registry
from shotscribe.pipeline.process.supervisor import ModelProcess
from shotscribe.settings import Settings
from worker.metrics import Metrics

THREADS = 3  # one runs a video's stages, while the others store the results of the videos before it
MAX_FAULT_PAUSE_S = 60
IDLE_TICK_S = 0.5

logger = logging.getLogger("worker.service")  # dashboards filter on this name


@dataclass(frozen=True, eq=False)
class Task:
    """A video's key, on its way from a Celery thread to whichever slot is free."""

    key: str
    subtitle_files: list[str] | None = None
    done: Future[None] = field(default_factory=Future)  # once the slot can take another


class Slot:
    """Loads the models before it takes any task, so that a machine that can't load them holds up no video.

    After a fault of the machine it pauses, longer each time, so that healthy workers get the work.
    """

    def __init__(
        self,
        archive: Archive,
        settings: Settings,
        role: Role,
        tasks: SimpleQueue[Task],
        metrics: Metrics,
        stopping: threading.Event,
        concurrency: int,
        hand_over: Callable[[Task], None],
    ) -> None:
        self._tasks = tasks
        self._metrics = metrics
        self._stopping = stopping
        self._hand_over = hand_over
        self._stages = role.share_of(registry.resolve(settings.stages))
        self._backoff = Backoff(MAX_FAULT_PAUSE_S, first_s=1)
        self._is_loaded = False
        self._pausing: set[threading.Thread] = set()
        self._models = ModelProcess(settings, concurrency=concurrency)
        self._models_lock = threading.Lock()
        self._threads = []
        for _ in range(THREADS):
            turn = ExitStack()  # holds the lock and the task, until it is closed
            runner = Runner(
                archive, settings, self._models, stopping, unattended=True, role=role, on_models_free=turn.close
            )
            self._threads.append(threading.Thread(target=self._run, args=(runner, turn), name="slot", daemon=True))

    @property
    def is_ready(self) -> bool:
        """Whether its models are loaded, and it isn't pausing after a fault."""
        return self._is_loaded and not self._pausing

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def is_alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def join(self) -> None:
        for thread in self._threads:
            thread.join()

    def _run(self, runner: Runner, turn: ExitStack) -> None:
        try:
            with suppress(Interrupted):
                while True:
                    with turn:
                        turn.enter_context(self._models_lock)
                        task = self._next_task()
                        turn.callback(task.done.set_result, None)
                        self._run_task(runner, task)
        finally:
            with self._models_lock:  # the process dies with this thread, which mustn't look like a video's doing
                self._models.close()

    def _next_task(self) -> Task:
        """Keep the models loaded until a task comes. Raises `Interrupted` once the worker is stopping."""
        while True:
            self._raise_if_stopping()
            try:
                self._models.load(self._while_loading, self._stages)  # returns at once while the process is alive
            except (MachineFault, OSError) as error:
                self._is_loaded = False
                self._record(_machine_fault(error))
                continue
            self._is_loaded = True
            with suppress(Empty):
                if (task := self._tasks.get(timeout=IDLE_TICK_S)).done.set_running_or_notify_cancel():
                    return task

    def _run_task(self, runner: Runner, task: Task) -> None:
        try:
            with self._metrics.busy.track_inprogress():
                outcome = self._process_if_due(runner, task)
            if outcome.kind == "handed_over":
                self._hand_over(task)
            self._record(outcome)
        except Exception:  # a bug of ours
            logger.exception("a task raised", extra={"key": task.key})

    def _process_if_due(self, runner: Runner, task: Task) -> Outcome:
        try:
            self._raise_if_stopping()
            return runner.process_if_due(task.key, task.subtitle_files)
        except (MachineFault, OSError) as error:
            return _machine_fault(error)
        except (Interrupted, ArchiveError) as error:  # stopping, or a key that the store can't have
            return Outcome("skipped", str(error))

    def _record(self, outcome: Outcome) -> None:
        """Count the outcome, and pause if it was a fault of the machine."""
        self._metrics.observe(outcome)
        if outcome.kind == "machine_fault":
            self._pausing.add(threading.current_thread())
            self._stopping.wait(self._backoff.next_pause_s())
            self._pausing.remove(threading.current_thread())
        elif outcome.kind != "skipped":
            self._backoff.reset()

    def _while_loading(self) -> None:
        self._is_loaded = False
        self._raise_if_stopping()

    def _raise_if_stopping(self) -> None:
        if self._stopping.is_set():
            raise Interrupted


def _machine_fault(error: Exception) -> Outcome:
    logger.warning("machine_fault", extra={"reason": str(error)})
    return Outcome("machine_fault", str(error))
