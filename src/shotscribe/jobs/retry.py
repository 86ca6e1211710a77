"""Retrying with exponential backoff while a store is down."""

import logging
import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from archive.errors import StoreError

Result = TypeVar("Result")

logger = logging.getLogger(__name__)


class Backoff:
    """Pauses that double up to a limit, with jitter so that a fleet doesn't come back all at once."""

    def __init__(self, longest_s: float, first_s: float = 0.5) -> None:
        self._first_s = self._next_s = min(first_s, longest_s)
        self._longest_s = longest_s

    def next_pause_s(self) -> float:
        pause_s, self._next_s = self._next_s, min(2 * self._next_s, self._longest_s)
        return pause_s * random.uniform(0.7, 1)

    def reset(self) -> None:
        self._next_s = self._first_s


def retry_store_errors(
    action: Callable[[], Result], *, for_s: float, longest_pause_s: float, stopping: threading.Event
) -> Result:
    """Repeat `action` while the store fails: for `for_s` from its first failure, or until the worker stops."""
    backoff = Backoff(longest_pause_s)
    deadline = None
    while True:
        try:
            return action()
        except StoreError as error:
            deadline = deadline or time.monotonic() + for_s
            if time.monotonic() >= deadline or stopping.is_set():
                raise
            logger.warning("waiting for the store", extra={"reason": str(error)})
            stopping.wait(backoff.next_pause_s())
