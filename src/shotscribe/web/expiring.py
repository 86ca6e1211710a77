"""Caches a value for a few seconds, for the access rules that every request needs."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from archive.errors import ArchiveError

MAX_AGE_S = 5

Value = TypeVar("Value")


class Expiring(Generic[Value]):
    """Loads a value when it is asked for and the last one is too old. An old value is never served instead.

    A failure is kept as long as a value would be, so that waiting requests don't each try a dead store in turn.
    """

    def __init__(self, load: Callable[[], Value]) -> None:
        self._load = load
        self._lock = threading.Lock()
        self._outcome: Value | ArchiveError
        self._expires_at = 0.0

    def get(self) -> Value:
        with self._lock:
            if time.monotonic() >= self._expires_at:
                try:
                    self._outcome = self._load()
                except ArchiveError as error:
                    self._outcome = error
                self._expires_at = time.monotonic() + MAX_AGE_S
            if isinstance(self._outcome, ArchiveError):
                raise self._outcome.with_traceback(None)
            return self._outcome

    def expire(self) -> None:
        """Make the next `get` load the value again."""
        with self._lock:
            self._expires_at = 0.0
