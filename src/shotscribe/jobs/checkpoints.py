"""Stores the results of finished stages while the next stage runs."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType

from archive.errors import StoreError
from shotscribe.pipeline.process.messages import Checkpoint

DELAY_S = 2  # a video that is done by then is published only once
RETRY_S = 10

logger = logging.getLogger(__name__)


class Checkpoints:
    """Stores the latest checkpoint on a thread. If its block ends in an error, any that still waits is stored then."""

    def __init__(self, store: Callable[[Checkpoint], None], store_last: Callable[[Checkpoint], None]) -> None:
        """`store` tries only once, since a later checkpoint may come. `store_last` waits out an outage."""
        self._store, self._store_last = store, store_last
        self._changed = threading.Condition()
        self._waiting: Checkpoint | None = None
        self._is_closed = False
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._store_when_due, name="checkpoints", daemon=True)

    def __enter__(self) -> "Checkpoints":
        self._thread.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join()
        if error is None:
            self.check()
        elif self._waiting and not self._error:
            with suppress(Exception):  # the error that ended the attempt is the one to report
                self._store_last(self._waiting)

    def add(self, checkpoint: Checkpoint) -> None:
        """Put a checkpoint in the place of any that waits."""
        with self._changed:
            self._waiting = checkpoint
            self._changed.notify()

    def check(self) -> None:
        """Raise what the thread has met that ends the attempt, such as the loss of the lease."""
        if self._error:
            raise self._error

    def _store_when_due(self) -> None:
        delay_s = DELAY_S
        while checkpoint := self._next(delay_s):
            try:
                self._store(checkpoint)
            except (StoreError, OSError) as error:
                logger.warning("can't store the finished stages yet", extra={"reason": str(error)})
                delay_s = RETRY_S
            except Exception as error:
                self._error = error
                return
            else:
                with self._changed:
                    delay_s, self._waiting = DELAY_S, None if self._waiting is checkpoint else self._waiting

    def _next(self, delay_s: float) -> Checkpoint | None:
        """Wait for a checkpoint and then for `delay_s`, and return the latest. Returns None once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_closed)
            return None if self._changed.wait_for(lambda: self._is_closed, delay_s) else self._waiting
