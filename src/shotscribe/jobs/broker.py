"""The Celery app's configuration, and its queues as the lister sees it.

A message holds a video's key, and the names of its subtitle files if it has or had any.
"""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import reduce
from operator import or_
from typing import Any

from celery import Celery
from celery.worker import state
from kombu.entity import Exchange, Queue

from archive import layout
from archive.library import Archive
from shotscribe.errors import MachineFault, SettingsError
from shotscribe.jobs.roles import Role
from shotscribe.settings import Settings

TASK_NAME = "shotscribe.look"
MAX_QUEUE_LENGTH = 2  # short, because nothing can overtake what is already in the queue
ALIASES = {Role.DECODE: "decode", Role.MODELS: "models"}  # by which `-Q` knows an archive's queues
BROKER_TIMEOUT_S = 5
POLL_INTERVAL_S = 0.02  # the longest that a free worker waits before it asks for the next message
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
    """Point `app`, or a new app, at the queues of the archive in `settings`. Nothing connects until first used."""
    app = app or create_app()
    archive = settings.open_archive()
    app.conf.task_default_queue = queue_name(archive)
    app.conf.task_queues = [_queue(queue_name(archive, role), alias) for role, alias in ALIASES.items()]
    transport = app.connection_for_write().transport.driver_type
    if transport == "memory":
        # Here acknowledgements lag by seconds, and the dispatcher already keeps the queue short.
        app.conf.update(worker_prefetch_multiplier=0, broker_transport_options={"polling_interval": POLL_INTERVAL_S})
    elif transport == "redis":
        timeouts = {"socket_connect_timeout": BROKER_TIMEOUT_S, "socket_timeout": 3 * BROKER_TIMEOUT_S}
        app.conf.broker_transport_options = {**timeouts, "socket_keepalive": True}
    return TaskQueue(app)


def queue_name(archive: Archive, role: Role = Role.DECODE) -> str:
    """Name one of the archive's queues. Each archive has its own, so that several can share a broker."""
    name = f"shotscribe-{layout.digest(archive.annotations.uri())[:12]}"
    return f"{name}-{ALIASES[role]}" if role == Role.MODELS else name


def role_of(archive: Archive, queues: Collection[str], excluded: Collection[str]) -> Role:
    """Return the role that a worker's `-Q` and `-X` give it. Raises `SettingsError` if they leave it none."""
    # The first queue's full name was once the only one, so a worker that is given it still does everything.
    known = {queue_name(archive): Role.BOTH, queue_name(archive, Role.MODELS): Role.MODELS}
    known |= {alias: role for role, alias in ALIASES.items()}

    def named(names: Collection[str]) -> Role:
        return reduce(or_, (known[name] for name in names if name in known), Role(0))

    if not (role := (named(queues) if queues else Role.BOTH) & ~named(excluded)):
        raise SettingsError("-Q and -X leave this worker no queue of its archive; give -Q decode, -Q models or neither")
    return role


def _queue(name: str, alias: str) -> Queue:
    return Queue(name, Exchange(name), name, queue_arguments=QUEUE_ARGUMENTS, alias=alias)  # type: ignore[no-untyped-call]


class TaskQueue:
    """Sends keys to an archive's queues and counts their messages. Both raise `MachineFault` if the broker fails."""

    def __init__(self, app: Celery) -> None:
        self._app = app
        self._lock = threading.Lock()
        self._connection: Any = None
        broker = app.connection_for_write()
        self.address: str = broker.as_uri()  # for display: its password is masked
        self.is_shared: bool = broker.transport.driver_type != "memory"  # other workers read the same queue

    def length(self, role: Role = Role.DECODE) -> int:
        """Count the messages for this role that no worker has begun."""
        with self._connected() as connection:
            queue = self._app.amqp.queues[ALIASES[role]]
            length = int(queue(connection.default_channel).queue_declare().message_count)
        # Without a broker there is no prefetch limit, so messages wait inside this worker.
        return length if self.is_shared else length + len(state.reserved_requests) - len(state.active_requests)

    def send(self, key: str, subtitle_files: list[str] | None = None, role: Role = Role.DECODE) -> None:
        """Ask some worker with this role to annotate the video if it is due."""
        arguments = (key,) if subtitle_files is None else (key, subtitle_files)  # the first release takes only a key
        with self._connected() as connection:
            queue = self._app.amqp.queues[ALIASES[role]]
            self._app.send_task(
                TASK_NAME, arguments, queue=queue, connection=connection, retry=False, ignore_result=True
            )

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
