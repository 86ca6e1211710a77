"""Tensors computed once, kept on disk in chunks, and memory-mapped from then on."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout
from safetensors.torch import load_file, save_file
from torch import Tensor

Chunk = dict[str, Tensor]


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def chunk_path(folder: Path, key: str) -> Path:
    return folder / f"{key}.safetensors"


def fill(folder: Path, keys: Sequence[str], compute: Callable[[int], Chunk]) -> list[Chunk]:
    """One chunk for each key; `compute(index)` makes those that are missing.

    A killed run loses one chunk at most, and processes that fill the same cache share the work.
    """
    folder.mkdir(parents=True, exist_ok=True)
    paths = [chunk_path(folder, key) for key in keys]
    for wait in (False, True):  # first pass over chunks that another process is making, then wait for them
        for index, path in enumerate(paths):
            if path.exists():
                continue
            with suppress(Timeout), FileLock(path.with_suffix(".lock"), blocking=wait):
                if not path.exists():
                    partial = path.with_suffix(".partial")
                    save_file({name: tensor.contiguous() for name, tensor in compute(index).items()}, partial)
                    partial.replace(path)
    return [load_file(path) for path in paths]
