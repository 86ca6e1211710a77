"""Progress, results and exit status of the commands that annotate several videos."""

import signal
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

import typer
from rich.text import Text

from archive.paths import escape_invalid_utf8
from shotscribe import AnnotationResult
from shotscribe.cli.terminal import FAILED, complain, err, plain, print_json


class BatchReport:
    """Shows results as they come, and collects them for `--json`. Give `on_progress` and `stop` to the annotator."""

    def __init__(self) -> None:
        self.done: list[dict[str, Any]] = []
        self.failed: list[dict[str, str]] = []
        self.stop = threading.Event()
        self._status = err.status("")

    def on_progress(self, activity: str) -> None:
        self._status.update(Text(plain(activity)))

    def follow(
        self, results: Generator[AnnotationResult, None, None], show: Callable[[AnnotationResult], None] | None
    ) -> None:
        """Record each result, and `show` those that have a sidecar."""
        with _set_on_signal(self.stop), closing(results):
            while True:
                with self._status:
                    result = next(results, None)
                if self.stop.is_set():
                    raise typer.Abort
                if result is None:
                    return
                self._record(result)
                if show and result.sidecar:
                    show(result)

    def finish(self, json: bool, **more: Any) -> None:
        """Print the JSON document if it was asked for, and exit with status 1 if any video failed."""
        if json:
            print_json({**more, "done": self.done, "failed": self.failed})
        if self.failed:
            raise typer.Exit(FAILED)

    def _record(self, result: AnnotationResult) -> None:
        if result.error or result.sidecar is None:
            self.failed.append({"key": escape_invalid_utf8(result.key), "reason": escape_invalid_utf8(result.error)})
            complain(plain(f"{result.key}: {result.error}"))
        else:
            place = {"key": result.key, "sidecar": result.sidecar_uri}
            facts = {"shots": len(result.sidecar.shots), "stages": result.stages_run}
            self.done.append(place | facts | {"warnings": result.sidecar.warnings})


@contextmanager
def _set_on_signal(stopping: threading.Event) -> Iterator[None]:
    """Set `stopping` on the first Ctrl-C or SIGTERM, so that videos are handed back. A second acts as usual."""
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def stop(*_: object) -> None:
        restore()
        stopping.set()

    for number in usual:
        signal.signal(number, stop)
    try:
        yield
    finally:
        restore()
