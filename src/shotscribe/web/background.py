"""Runs a function periodically in a background thread."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from archive.errors import ArchiveError

PAUSE_PER_WORKING_SECOND = 10  # listing a large bucket costs money
IDLE_AFTER_S = 600  # without a request
IDLE_INTERVAL_S = 300
FIRST_RUN_WAIT_S = 120

Result = TypeVar("Result")
logger = logging.getLogger(__name__)


class PeriodicTask(Generic[Result]):
    """Runs `work` at the start and then at intervals, and keeps its latest result.

    Slow work runs less often, unless `found_work` says of its result that the time went on more than looking.
    """

    def __init__(
        self,
        name: str,
        work: Callable[[], Result],
        interval_s: float,
        found_work: Callable[[Result], bool] = lambda result: False,
    ) -> None:
        self.latest: Result | None = None  # of the last run that succeeded
        self.last_error = ""  # why the last run failed
        self._name, self._work, self._interval_s, self._found_work = name, work, interval_s, found_work
        self._has_run, self._woken = threading.Event(), threading.Event()
        self._is_awake = threading.Event()  # clear from the end of an idle time until the next run ends
        self._is_awake.set()
        self._stopped = False
        self._made_at = self._last_request_at = time.monotonic()

    def start(self) -> None:
        threading.Thread(target=self._repeat, name=self._name, daemon=True).start()

    def stop(self) -> None:
        self._stopped = True
        self.wake()

    def wake(self) -> None:
        """Start the next run without waiting for the interval."""
        self._woken.set()

    def note_request(self) -> None:
        """Record that the server is in use. If it was idle, run at once and go back to the usual interval."""
        was_idle, self._last_request_at = self._is_idle(), time.monotonic()
        if was_idle:
            self._is_awake.clear()
            self.wake()

    def wait(self, timeout_s: float) -> Result | None:
        """Return the latest result, waiting up to `timeout_s` for the first run to end."""
        self._has_run.wait(timeout_s)
        return self.latest

    def wait_for_wake_up(self, timeout_s: float) -> None:
        """If a request has just ended an idle time, wait for the run that it started."""
        self._is_awake.wait(timeout_s)

    @property
    def is_starting(self) -> bool:
        """Whether the first run is under way, and hasn't yet taken longer than a request should wait."""
        return not self._has_run.is_set() and time.monotonic() < self._made_at + FIRST_RUN_WAIT_S

    async def await_first_run(self) -> None:
        """Wait while it is starting, without blocking a thread that other requests need."""
        while self.is_starting:
            await asyncio.sleep(0.1)

    def _repeat(self) -> None:
        while not self._stopped:
            self._woken.clear()
            started = time.monotonic()
            found_work = self._run_once()
            self._has_run.set()
            self._is_awake.set()
            pause_s = 0 if found_work else PAUSE_PER_WORKING_SECOND * (time.monotonic() - started)
            self._woken.wait(max(self._interval_s, pause_s, IDLE_INTERVAL_S if self._is_idle() else 0))

    def _is_idle(self) -> bool:
        return time.monotonic() - self._last_request_at >= IDLE_AFTER_S

    def _run_once(self) -> bool:
        """Run the work, and return whether it found any to do."""
        try:
            self.latest, self.last_error = self._work(), ""
            return self._found_work(self.latest)
        except Exception as error:  # the next run may succeed, so nothing ends the thread
            last_error = str(error) or type(error).__name__
            if last_error != self.last_error and not self._stopped:
                unforeseen = not isinstance(error, ArchiveError | OSError)
                logger.warning("could not refresh the %s: %s", self._name, last_error, exc_info=unforeseen)
            self.last_error = last_error
            return False
