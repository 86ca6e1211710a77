"""Starts model processes. It imports little, so that a command can start one before its own imports."""

import os
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import NamedTuple

from captioner.env_file import load_env_file
from captioner.errors import InputError

EXIT_WAIT_S = 2


class Child(NamedTuple):
    """A model process, and our end of the pipe to it."""

    process: "subprocess.Popen[bytes]"
    connection: Connection

    def is_alive(self) -> bool:
        return self.process.poll() is None

    def kill(self) -> None:
        self.process.kill()
        self.connection.close()
        with suppress(subprocess.TimeoutExpired):  # stuck in a driver, where even SIGKILL must wait
            self.process.communicate(timeout=EXIT_WAIT_S)


_started_early: list[tuple[Child, dict[str, str]]] = []  # with its environment


def start_early() -> None:
    """Start a process for the next `start` to take, so that its imports overlap the caller's. Use the main thread."""
    with suppress(InputError, OSError):  # the command meets the fault again, and reports it
        load_env_file()
        environment = _environment(concurrency=1)
        _started_early.append((_spawn(environment), environment))


def start(concurrency: int) -> Child:
    """Start a model process, one of `concurrency` that share the cores. On Linux it dies with the calling thread."""
    environment = _environment(concurrency)
    with suppress(IndexError):
        child, its_environment = _started_early.pop()
        if its_environment == environment and child.is_alive():
            return child
        child.kill()
    return _spawn(environment)


def _spawn(environment: dict[str, str]) -> Child:
    ours, theirs = Pipe()
    with theirs:
        # A new interpreter, since CUDA can't survive a fork. -P keeps the working folder off its import path.
        command = [sys.executable, "-P", "-m", "shotscribe.pipeline.process", str(theirs.fileno())]
        process = subprocess.Popen(
            command, pass_fds=[theirs.fileno()], stdin=subprocess.PIPE, stdout=2, env=environment
        )
    return Child(process, ours)


def _environment(concurrency: int) -> dict[str, str]:
    """Return our environment, with the variables that tune libraries as they load. The user's own values win."""
    variables = {
        "OPENBLAS_NUM_THREADS": "1",  # numpy's products are small, and its idle threads spin on the decoder's cores
        # So would torch's: by default, libgomp's threads spin 300,000 times after each operation before they sleep.
        "OMP_WAIT_POLICY": "PASSIVE",
        # Otherwise glibc gives each large array back to the kernel, which must clear its pages again for the next.
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    }
    if concurrency > 1:
        variables["OMP_NUM_THREADS"] = str(max(_cores() // concurrency, 1))
    return variables | os.environ


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
