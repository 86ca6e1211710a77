"""Temporary folders for attempts. Each is locked while in use, so that those of dead processes can be removed."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from archive.paths import expand_home

PREFIX = "shotscribe-job-"


@contextmanager
def scratch_folder(root: Path) -> Iterator[Path]:
    """Make a locked temporary folder under `root`, and remove it afterwards."""
    root = expand_home(root).resolve()
    root.mkdir(parents=True, exist_ok=True)
    sweep(root)
    with ExitStack() as stack:
        while True:
            folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=root))
            with suppress(FileNotFoundError, BlockingIOError):  # a neighbour's sweep came before our lock
                stack.enter_context(_locked(folder))
                folder.stat()
                break
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


def sweep(root: Path) -> None:
    """Remove what killed workers left behind."""
    for folder in expand_home(root).glob(f"{PREFIX}*"):
        with suppress(OSError), _locked(folder):
            shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
