"""Work that is done at the start and then over and over, beside the requests."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from archive.errors import ArchiveError

REST_PER_WORKING_SECOND = 10  # listing a large bucket costs money

Result = TypeVar("Result")
logger = logging.getLogger(__name__)


class Repeating(Generic[Result]):
    def __init__(self, name: str, work: Callable[[], Result], interval_s: float) -> None:
        self.latest: Result | None = None  # of the last round that succeeded
        self.problem = ""  # why the last round failed
        self._name, self._work, self._interval_s = name, work, interval_s
        self._tried, self._woken = threading.Event(), threading.Event()
        self._stopped = False

    def start(self) -> None:
        threading.Thread(target=self._repeat, name=self._name, daemon=True).start()

    def stop(self) -> None:
        self._stopped = True
        self.wake()

    def wake(self) -> None:
        self._woken.set()

    def wait(self, patience_s: float) -> Result | None:
        """The latest result. Waits only while the first round is going on."""
        self._tried.wait(patience_s)
        return self.latest

    async def first_round(self, patience_s: float) -> None:
        """Waits like `wait`, but holds none of the threads that other requests need."""
        deadline = time.monotonic() + patience_s
        while not self._tried.is_set() and time.monotonic() < deadline:
            await asyncio.sleep(0.1)

    def _repeat(self) -> None:
        while not self._stopped:
            self._woken.clear()
            started = time.monotonic()
            self._once()
            self._tried.set()
            self._woken.wait(max(self._interval_s, REST_PER_WORKING_SECOND * (time.monotonic() - started)))

    def _once(self) -> None:
        try:
            self.latest, self.problem = self._work(), ""
        except Exception as error:  # the next round may succeed, so nothing ends the thread
            problem = str(error) or type(error).__name__
            if problem != self.problem and not self._stopped:
                unforeseen = not isinstance(error, ArchiveError | OSError)
                logger.warning("could not refresh the %s: %s", self._name, problem, exc_info=unforeseen)
            self.problem = problem
