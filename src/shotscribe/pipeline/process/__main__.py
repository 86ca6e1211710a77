"""The model process. Decoders and models run here, where a crash, a hang or a held GIL can't take the lease along."""

import ctypes
import gc
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shotscribe.pipeline.process.messages import Progress

PR_SET_PDEATHSIG = 1
REPORT_EVERY_S = 0.2
COLLECT_AFTER_OBJECTS = 50_000  # at Python's 700, the cycle collector takes a third of the time of the imports


def main(descriptor: int) -> None:
    # Ctrl-C and systemd signal the whole group. Dying of that would look like the video's doing.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _die_with_parent()
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    with suppress(EOFError, ConnectionError):
        _serve(Connection(descriptor))


def _die_with_parent() -> None:
    def await_end_of_input() -> None:
        os.read(0, 1)
        os._exit(1)

    if sys.platform == "linux":  # works even while a stuck decoder holds the GIL
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    threading.Thread(target=await_end_of_input, daemon=True).start()


def _serve(connection: Connection) -> None:
    from shotscribe.errors import BadVideo, Crash, MachineFault, ResourceFault
    from shotscribe.logs import configure_logging
    from shotscribe.pipeline.process.executor import StageExecutor
    from shotscribe.pipeline.process.messages import Load, Result

    with suppress(Exception):  # loading the shots stage meets the fault again, and reports it
        import_module("ingest.video")  # now, as a command may have started this process long before its first task
    settings, log_level = connection.recv()
    configure_logging(settings.log_format, log_level)
    reporter = _ProgressReporter(connection)
    executor = StageExecutor(settings, reporter.report)
    while True:
        task = connection.recv()
        reporter.last = None
        try:
            if isinstance(task, Load):
                for name in task.stages:
                    executor.load(name)
                connection.send(Result())
            else:
                connection.send(Result(executor.annotate(task, connection.send)))
        except (BadVideo, Crash, MachineFault) as error:
            connection.send(Result(error=error))
        except MemoryError:  # between stages
            connection.send(Result(error=ResourceFault("MemoryError: the model process ran out of memory")))


class _ProgressReporter:
    """Sends progress to the supervisor: each change of stage, and a moved position at most every REPORT_EVERY_S."""

    def __init__(self, connection: Connection) -> None:
        self.last: Progress | None = None
        self._connection = connection
        self._sent_at = 0.0

    def report(self, progress: "Progress") -> None:
        last = self.last
        same_step = last is not None and (last.stage, last.loading) == (progress.stage, progress.loading)
        if not same_step or (progress != last and time.monotonic() - self._sent_at >= REPORT_EVERY_S):
            self.last, self._sent_at = progress, time.monotonic()
            self._connection.send(progress)


if __name__ == "__main__":
    main(int(sys.argv[1]))
