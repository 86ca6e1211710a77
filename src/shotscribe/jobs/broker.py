"""Celery's queue as the lister sees it. A message says only "look at this key"."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from archive import layout
from archive.library import Archive
from shotscribe.errors import MachineFault

LOOK = "shotscribe.look"
DEPTH = 2  # kept short, because nothing can overtake what is already in the queue
BROKER_TIMEOUT_S = 5


def queue_name(archive: Archive) -> str:
    """One for each archive, so that several can share a broker."""
    return f"shotscribe-{layout.digest(archive.annotations.uri())[:12]}"


class TaskQueue:
    def __init__(self, app: Any) -> None:
        self._app = app
        self._lock = threading.Lock()
        self._connection: Any = None
        self.is_shared = app.connection_for_write().transport.driver_type != "memory"

    def length(self) -> int:
        with self._connected() as connection:
            queue = self._app.amqp.queues[self._app.conf.task_default_queue]
            return int(queue(connection.default_channel).queue_declare().message_count)

    def send(self, key: str) -> None:
        with self._connected() as connection:
            self._app.send_task(LOOK, (key,), connection=connection, retry=False, ignore_result=True)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        with self._lock:
            try:
                if self._connection is None:
                    self._connection = self._app.connection_for_write(connect_timeout=BROKER_TIMEOUT_S, heartbeat=0)
                    self._connection.ensure_connection(max_retries=0)
                yield self._connection
            except Exception as error:  # each transport has its own
                broken, self._connection = self._connection, None
                if broken:
                    broken.collect()
                raise MachineFault(f"the broker can't be used: {error}") from error
