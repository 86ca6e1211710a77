"""Keeps the model process for the next video, and kills it after a hang, a fault or a cancellation."""

import logging
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress

from archive.sidecar import Sidecar
from shotscribe.errors import BadVideo, Crash, MachineFault
from shotscribe.pipeline import registry
from shotscribe.pipeline.process import launch
from shotscribe.pipeline.process.messages import Annotate, Checkpoint, Load, Progress, Result
from shotscribe.settings import Settings

TICK_S = 0.1
LOADING_LIMIT_S = 1800  # the first load may be a download


class ModelProcess:
    """A subprocess that holds the decoders and models.

    Use it from one thread at a time. Each must outlive it: on Linux the process dies with the thread that started it.
    """

    def __init__(
        self, settings: Settings, on_progress: Callable[[Progress], None] = lambda _: None, concurrency: int = 1
    ) -> None:
        """`concurrency` is how many such processes share the machine's cores."""
        self._settings = settings
        self._on_progress = on_progress
        self._concurrency = concurrency
        self._child: launch.Child | None = None
        self._loaded = False

    def start(self) -> None:
        """Start the process without waiting for it, so that it is ready sooner."""
        with suppress(OSError):  # the first request meets the fault again
            self._ensure_started()

    def load(self, check: Callable[[], None], stages: list[str] | None = None) -> None:
        """Load these stages, or else the configured ones. Raises `MachineFault`."""
        if not (self._loaded and self._child and self._child.is_alive()):
            self._request(Load(registry.resolve(self._settings.stages) if stages is None else stages), check)
            self._loaded = True

    def annotate(
        self, task: Annotate, check: Callable[[], None], on_checkpoint: Callable[[Checkpoint], None]
    ) -> Sidecar:
        """Run the task's stages. `check` is called several times a second, and cancels by raising."""
        sidecar = self._request(task, check, on_checkpoint)
        assert sidecar is not None
        return sidecar

    def close(self) -> None:
        child, self._child, self._loaded = self._child, None, False
        if child:
            child.kill()

    def _request(
        self,
        task: Load | Annotate,
        check: Callable[[], None],
        on_checkpoint: Callable[[Checkpoint], None] = lambda _: None,
    ) -> Sidecar | None:
        try:
            result = self._supervise(task, check, on_checkpoint)
            if result.error:
                raise result.error
        except BadVideo:
            raise
        except BaseException:
            self.close()  # it may be busy still, or left with a broken CUDA context
            raise
        return result.sidecar

    def _supervise(
        self, task: Load | Annotate, check: Callable[[], None], on_checkpoint: Callable[[Checkpoint], None]
    ) -> Result:
        process, connection = self._ensure_started()
        progress = Progress("first", loading=True)
        silence_s = 0.0  # counted in ticks, so that time spent frozen or asleep doesn't pass for a hang
        try:
            connection.send(task)
            while silence_s < (LOADING_LIMIT_S if progress.loading else self._settings.hang_s):
                check()
                silence_s += TICK_S
                match connection.recv() if connection.poll(TICK_S) else None:
                    case Result() as result:
                        return result
                    case Checkpoint() as checkpoint:
                        on_checkpoint(checkpoint)
                    case Progress() as progress:
                        silence_s = 0
                        self._on_progress(progress)
            ending = f"hung, with no progress for {silence_s:.0f} s"
        except (EOFError, OSError):
            ending = _describe_exit(process)
        if progress.loading:
            raise MachineFault(f"the model process {ending} while loading the {progress.stage} stage")
        raise Crash(f"the model process {ending} in the {progress.stage} stage, {progress.position_s:.0f} s in")

    def _ensure_started(self) -> launch.Child:
        if not (self._child and self._child.is_alive()):
            self.close()
            self._child = launch.start(self._concurrency)
            self._child.connection.send((self._settings, logging.getLogger("shotscribe").getEffectiveLevel()))
        return self._child


def _describe_exit(process: subprocess.Popen[bytes]) -> str:
    try:
        status = process.wait(launch.EXIT_WAIT_S)
    except subprocess.TimeoutExpired:
        return "stopped answering"
    if status == -signal.SIGKILL:
        return "was killed (SIGKILL, perhaps for want of memory)"
    return f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
