"""The Celery app, where `celery -A worker worker` looks for it. Celery spreads the work; leases make it safe."""

import gc
import logging
import sys
from typing import Any

from celery import bootsteps, signals
from celery.utils.text import str_to_list
from celery.worker import state

from archive.errors import ArchiveError
from shotscribe.errors import SettingsError
from shotscribe.jobs.broker import ALIASES, POLL_INTERVAL_S, TASK_NAME, create_app, open_queue, role_of
from shotscribe.logs import configure_logging
from shotscribe.settings import Settings, load_env_file, load_settings
from worker.service import Service

app = create_app()
_service: Service | None = None


def process_if_due(key: str, subtitle_files: list[str] | None = None) -> None:
    """The Celery task: annotate the video with this key, unless it is finished or another worker holds it."""
    assert _service is not None
    _service.process_if_due(key, subtitle_files)


def _create_service(options: dict[str, Any], **_: Any) -> None:
    global _service
    try:
        settings = load_settings()
        _start_logging(settings, options)
        concurrency = options.get("concurrency")
        archive, queue = settings.open_archive(), open_queue(settings, app)
        role = role_of(archive, *(str_to_list(options.get(flag) or []) for flag in ("queues", "exclude_queues")))
        _service = Service(archive, settings, queue, concurrency if isinstance(concurrency, int) else 1, role)
    except (SettingsError, ArchiveError) as error:
        _exit_with_error(error)
    gc.freeze()  # the cycle collector needn't look at all that was imported again and again


def _select_queues(**_: Any) -> None:
    assert _service is not None
    app.amqp.queues.select([ALIASES[role] for role in _service.role])


def _start_logging(settings: Settings, options: dict[str, Any]) -> None:
    """Log our packages at INFO unless a level is given. At Celery's default, WARNING, a healthy worker is silent."""
    level = options.get("loglevel") or logging.WARNING
    our_level = logging.INFO if level == logging.WARNING else level
    configure_logging(settings.log_format, our_level, library_level=level, file=options.get("logfile") or "")


def _exit_with_error(error: Exception) -> None:
    print(f"error: {error}", file=sys.stderr)
    raise SystemExit(2)  # Celery would only log any other exception from a signal's receiver


class ServiceStep(bootsteps.StartStopStep):  # type: ignore[misc]
    """Starts and stops the service with the Celery worker."""

    requires = ("celery.worker.components:Pool", "celery.worker.components:Timer")

    def start(self, worker: Any) -> None:
        assert _service is not None
        if worker.use_eventloop:  # acknowledgements from the pool's thread wait for the loop to wake
            worker.timer.call_repeatedly(POLL_INTERVAL_S, lambda: None)
        try:
            _service.start(quit_worker=_quit_worker)
        except OSError as error:
            _exit_with_error(SettingsError(f"can't serve metrics at SHOTSCRIBE_METRICS_HOST and _PORT: {error}"))

    def close(self, worker: Any) -> None:
        _stop_service()

    def stop(self, worker: Any) -> None:
        assert _service is not None
        _service.join()

    terminate = stop


def _quit_worker() -> None:
    state.should_stop = 1
    _stop_service()


def _stop_service(**_: Any) -> None:
    if _service:
        _service.stop()


def _keep_our_logging(**_: Any) -> None:
    """Celery leaves logging alone if its signal has any receiver."""


app.task(process_if_due, name=TASK_NAME)
app.steps["worker"].add(ServiceStep)
signals.celeryd_init.connect(_create_service)
signals.worker_init.connect(_select_queues)
signals.setup_logging.connect(_keep_our_logging)
signals.worker_shutting_down.connect(_stop_service)
try:
    load_env_file()  # at import, because Celery reads CELERY_BROKER_URL early
except SettingsError as env_file_error:
    _exit_with_error(env_file_error)
