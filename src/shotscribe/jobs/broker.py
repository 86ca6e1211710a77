"""The Celery app's configuration, and its queue as the lister sees it.

A message holds a video's key, and the names of its subtitle files if it has or had any.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import Celery
from kombu.entity import Exchange, Queue

from archive import layout
from archive.library import Archive
from shotscribe.errors import MachineFault
from shotscribe.settings import Settings

TASK_NAME = "shotscribe.look"
MAX_QUEUE_LENGTH = 2  # short, because nothing can overtake what is already in the queue
BROKER_TIMEOUT_S = 5
POLL_INTERVAL_S = 0.05
# Without a type, a queue gets its virtual host's default. If that is quorum, RabbitMQ refuses Celery's prefetch limit.
QUEUE_ARGUMENTS = {"x-queue-type": "classic"}


def create_app() -> Celery:
    """Build a Celery app with no tasks, for the broker in CELERY_BROKER_URL or else for one in memory."""
    app = Celery("shotscribe", set_as_current=False)
    app.conf.update(
        broker_url="memory://localhost/",
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,  # RabbitMQ closes the channel of a task that outlasts its consumer_timeout
        # Models live in our own subprocess. Prefork would kill a child that loads slowly, and CUDA can't be forked.
        worker_pool="threads",
        worker_concurrency=1,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        # Late acknowledgement keeps a busy worker from reserving a video that another could start.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        task_ignore_result=True,
        # Remote control needs transient queues, which RabbitMQ 4 is withdrawing. /healthz and /metrics tell more.
        worker_enable_remote_control=False,
    )
    return app


def open_queue(settings: Settings, app: Celery | None = None) -> "TaskQueue":
    """Point `app`, or a new app, at the queue of the archive in `settings`. Nothing connects until the first use."""
    app = app or create_app()
    name = queue_name(settings.open_archive())
    app.conf.task_default_queue = name
    queue = Queue(name, Exchange(name), name, queue_arguments=QUEUE_ARGUMENTS)  # type: ignore[no-untyped-call]
    app.conf.task_queues = [queue]
    transport = app.connection_for_write().transport.driver_type
    if transport == "memory":
        # Here acknowledgements lag by seconds, and the dispatcher already sends no more than can be started.
        app.conf.update(worker_prefetch_multiplier=0, broker_transport_options={"polling_interval": POLL_INTERVAL_S})
    elif transport == "redis":
        timeouts = {"socket_connect_timeout": BROKER_TIMEOUT_S, "socket_timeout": 3 * BROKER_TIMEOUT_S}
        app.conf.broker_transport_options = {**timeouts, "socket_keepalive": True}
    return TaskQueue(app)


def queue_name(archive: Archive) -> str:
    """Name the archive's queue. Each archive has its own, so that several can share a broker."""
    return f"shotscribe-{layout.digest(archive.annotations.uri())[:12]}"


class TaskQueue:
    """Sends keys to an archive's queue and counts its messages. Both raise `MachineFault` if the broker fails."""

    def __init__(self, app: Celery) -> None:
        self._app = app
        self._lock = threading.Lock()
        self._connection: Any = None
        broker = app.connection_for_write()
        self.address: str = broker.as_uri()  # for display: its password is masked
        self.is_shared: bool = broker.transport.driver_type != "memory"  # other workers read the same queue

    def length(self) -> int:
        """Count the messages that no worker has taken yet."""
        with self._connected() as connection:
            queue = self._app.amqp.queues[self._app.conf.task_default_queue]
            return int(queue(connection.default_channel).queue_declare().message_count)

    def send(self, key: str, subtitle_files: list[str] | None = None) -> None:
        """Ask some worker to annotate this video if it is due."""
        arguments = (key,) if subtitle_files is None else (key, subtitle_files)  # the first release takes only a key
        with self._connected() as connection:
            self._app.send_task(TASK_NAME, arguments, connection=connection, retry=False, ignore_result=True)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        with self._lock:
            try:
                if self._connection is None:
                    self._connection = self._app.connection_for_write(connect_timeout=BROKER_TIMEOUT_S, heartbeat=0)
                    self._connection.ensure_connection(max_retries=0)
                yield self._connection
            except Exception as error:  # each transport has its own exceptions
                broken, self._connection = self._connection, None
                if broken:
                    broken.collect()
                raise MachineFault(f"the broker can't be used: {error}") from error
