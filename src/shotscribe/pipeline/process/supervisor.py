"""Starts the model process, keeps it for the next video, and kills it after a hang, a fault or a cancellation."""

import logging
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from archive.sidecar import Sidecar
from shotscribe.errors import BadVideo, Crash, MachineFault
from shotscribe.pipeline import registry
from shotscribe.pipeline.process.messages import Annotate, Load, Progress, Result
from shotscribe.settings import Settings

TICK_S = 0.1
LOADING_LIMIT_S = 1800  # the first load may be a download
EXIT_WAIT_S = 2


class ModelProcess:
    """A subprocess that holds the decoders and models.

    Use it from one thread, which must outlive it: on Linux the process dies with the thread that started it.
    """

    def __init__(
        self, settings: Settings, on_progress: Callable[[Progress], None] = lambda _: None, concurrency: int = 1
    ) -> None:
        """`concurrency` is how many such processes share the machine's cores."""
        self._environment = _library_environment(concurrency)
        self._settings = settings
        self._on_progress = on_progress
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._loaded = False

    def load(self, check: Callable[[], None]) -> None:
        """Load the configured stages, or raise `MachineFault`."""
        if not (self._loaded and self._is_alive()):
            self._request(Load(registry.resolve(self._settings.stages)), check)
            self._loaded = True

    def annotate(self, task: Annotate, check: Callable[[], None]) -> Sidecar:
        """Run the task's stages. `check` is called several times a second, and cancels by raising."""
        sidecar = self._request(task, check)
        assert sidecar is not None
        return sidecar

    def close(self) -> None:
        if self._child:
            process, connection = self._child
            self._child, self._loaded = None, False
            process.kill()
            connection.close()
            with suppress(subprocess.TimeoutExpired):  # stuck in a driver, where even SIGKILL must wait
                process.communicate(timeout=EXIT_WAIT_S)

    def _request(self, task: Load | Annotate, check: Callable[[], None]) -> Sidecar | None:
        try:
            result = self._supervise(task, check)
            if result.error:
                raise result.error
        except BadVideo:
            raise
        except BaseException:
            self.close()  # it may be busy still, or left with a broken CUDA context
            raise
        return result.sidecar

    def _supervise(self, task: Load | Annotate, check: Callable[[], None]) -> Result:
        process, connection = self._ensure_started()
        progress = Progress("first", loading=True)
        silence_s = 0.0  # counted in ticks, so that time spent frozen or asleep doesn't pass for a hang
        try:
            connection.send(task)
            while silence_s < (LOADING_LIMIT_S if progress.loading else self._settings.hang_s):
                check()
                silence_s += TICK_S
                if connection.poll(TICK_S):
                    message: Progress | Result = connection.recv()
                    if isinstance(message, Result):
                        return message
                    progress, silence_s = message, 0
                    self._on_progress(progress)
            ending = f"hung, with no progress for {silence_s:.0f} s"
        except (EOFError, OSError):
            ending = _describe_exit(process)
        if progress.loading:
            raise MachineFault(f"the model process {ending} while loading the {progress.stage} stage")
        raise Crash(f"the model process {ending} in the {progress.stage} stage, {progress.position_s:.0f} s in")

    def _is_alive(self) -> bool:
        return self._child is not None and self._child[0].poll() is None

    def _ensure_started(self) -> tuple[subprocess.Popen[bytes], Connection]:
        if self._child and self._is_alive():
            return self._child
        self.close()
        ours, theirs = Pipe()
        with theirs:
            # A new interpreter, since CUDA can't survive a fork. -P keeps the working folder off its import path.
            command = [sys.executable, "-P", "-m", "shotscribe.pipeline.process", str(theirs.fileno())]
            process = subprocess.Popen(
                command, pass_fds=[theirs.fileno()], stdin=subprocess.PIPE, stdout=2, env=self._environment | os.environ
            )
            self._child = process, ours
            ours.send((self._settings, logging.getLogger("shotscribe").getEffectiveLevel()))
        return self._child


def _library_environment(concurrency: int) -> dict[str, str]:
    """Return the environment variables that tune libraries as they load. The user's own values win."""
    variables = {
        "OPENBLAS_NUM_THREADS": "1",  # numpy's products are small, and its idle threads spin on the decoder's cores
        # Otherwise glibc gives each large array back to the kernel, which must clear its pages again for the next.
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    }
    if concurrency > 1:  # torch's threads spin while they wait for each other, so they must not outnumber the cores
        variables["OMP_NUM_THREADS"] = str(max(_cores() // concurrency, 1))
    return variables


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _describe_exit(process: subprocess.Popen[bytes]) -> str:
    try:
        status = process.wait(EXIT_WAIT_S)
    except subprocess.TimeoutExpired:
        return "stopped answering"
    if status == -signal.SIGKILL:
        return "was killed (SIGKILL, perhaps for want of memory)"
    return f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
