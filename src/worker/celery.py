"""The Celery app, where `celery -A worker worker` looks for it. Celery spreads the work; leases make it safe."""

import logging
import sys
from typing import Any

from celery import Celery, bootsteps, signals
from celery.worker import state

from archive.errors import ArchiveError
from shotscribe.errors import SettingsError
from shotscribe.jobs.broker import BROKER_TIMEOUT_S, LOOK, TaskQueue, queue_name
from shotscribe.logs import configure_logging
from shotscribe.settings import Settings, load_env_file, load_settings
from worker.service import Service

HUB_TICK_S = 0.05

app = Celery("shotscribe", set_as_current=False)
app.conf.update(
    broker_url="memory://localhost/",  # CELERY_BROKER_URL wins
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_channel_error_retry=True,  # RabbitMQ closes the channel of a task that outlasts its consumer_timeout
    # Models live in a subprocess of our own. Prefork would kill a child that loads slowly, and CUDA can't be forked.
    worker_pool="threads",
    worker_concurrency=1,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    # Late acknowledgement is not for safety: it keeps a busy worker from reserving a video that another could start.
    task_acks_late=True,
    worker_prefetch_multiplier=1,
    task_ignore_result=True,
    # These need queues that RabbitMQ 4 is withdrawing, and /healthz and /metrics tell more.
    worker_enable_remote_control=False,
)

_service: Service | None = None


def look(key: str) -> None:
    assert _service is not None
    _service.process_if_due(key)


def configure(settings: Settings) -> TaskQueue:
    """Point the app at this archive's own queue."""
    app.conf.task_default_queue = queue_name(settings.open_archive())
    transport = app.connection_for_write().transport.driver_type
    if transport == "memory":
        # Here acknowledgements lag by seconds, and the feeder already sends no more than can be started.
        app.conf.update(worker_prefetch_multiplier=0, broker_transport_options={"polling_interval": HUB_TICK_S})
    elif transport == "redis":
        timeouts = {"socket_connect_timeout": BROKER_TIMEOUT_S, "socket_timeout": 3 * BROKER_TIMEOUT_S}
        app.conf.broker_transport_options = {**timeouts, "socket_keepalive": True}
    return TaskQueue(app)


def _prepare(options: dict[str, Any], **_: Any) -> None:
    global _service
    try:
        settings = load_settings()
        _start_logging(settings, options)
        concurrency = options.get("concurrency")
        queue = configure(settings)
        _service = Service(settings.open_archive(), settings, queue, concurrency if isinstance(concurrency, int) else 1)
    except (SettingsError, ArchiveError) as error:
        _refuse(error)


def _start_logging(settings: Settings, options: dict[str, Any]) -> None:
    """Celery's default level is WARNING, at which a healthy worker would never say a word."""
    level = options.get("loglevel") or logging.WARNING
    ours = logging.INFO if level == logging.WARNING else level
    configure_logging(settings.log_format, ours, library_level=level, file=options.get("logfile") or "")


def _refuse(error: Exception) -> None:
    print(f"error: {error}", file=sys.stderr)
    raise SystemExit(2)  # Celery would only log any other exception from a signal's receiver


class Watcher(bootsteps.StartStopStep):  # type: ignore[misc]
    requires = ("celery.worker.components:Pool", "celery.worker.components:Timer")

    def start(self, worker: Any) -> None:
        assert _service is not None
        if worker.use_eventloop:  # acknowledgements from the pool's thread wait for the loop to wake
            worker.timer.call_repeatedly(HUB_TICK_S, lambda: None)
        try:
            _service.start(quit_worker=_quit)
        except OSError as error:
            _refuse(SettingsError(f"can't serve metrics at SHOTSCRIBE_METRICS_HOST and _PORT: {error}"))

    def close(self, worker: Any) -> None:
        _stop()


def _quit() -> None:
    state.should_stop = 1
    _stop()


def _stop(**_: Any) -> None:
    if _service:
        _service.stop()


def _keep_our_logging(**_: Any) -> None:
    """Celery leaves logging alone if its signal has any receiver."""


app.task(look, name=LOOK)
app.steps["worker"].add(Watcher)
signals.celeryd_init.connect(_prepare)
signals.setup_logging.connect(_keep_our_logging)
signals.worker_shutting_down.connect(_stop)
try:
    load_env_file()  # now, because Celery reads CELERY_BROKER_URL early
except SettingsError as unreadable:
    _refuse(unreadable)
