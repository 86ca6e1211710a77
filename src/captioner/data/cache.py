"""Caches tensors on disk in chunks, which are memory-mapped when read."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from safetensors.torch import load_file, save
from torch import Tensor

from captioner.progress import with_progress

Chunk = dict[str, Tensor]


def digest(*parts: object) -> str:
    """Hash the `repr` of `parts` to 32 hex digits."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def write_atomically(path: Path, contents: bytes) -> None:
    """Write a file through a rename, so that a kill leaves the old contents or the new ones."""
    partial = path.with_suffix(".partial")
    partial.write_bytes(contents)
    partial.replace(path)


class ChunkedRows:
    """The rows of several chunks, indexed as one sequence."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self.chunks = chunks
        self._places = [(chunk, row) for chunk in chunks for row in range(len(next(iter(chunk.values()))))]

    def __len__(self) -> int:
        return len(self._places)

    def gather(self, numbers: Iterable[int], fields: Iterable[str], device: torch.device) -> list[Tensor]:
        """Stack the rows with these indexes, as one float32 tensor for each field."""
        places = [self._places[number] for number in numbers]
        return [torch.stack([chunk[field][row] for chunk, row in places]).to(device).float() for field in fields]


class ChunkCache:
    """A folder with one half-precision safetensors file for each key."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def fill(self, keys: Sequence[str], compute: Callable[[int], Chunk], description: str) -> ChunkedRows:
        """Load one chunk for each key. `compute(index)` makes those that are missing.

        A killed run loses one chunk at most, and processes that fill the same cache share the work.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        paths = [self.path(key) for key in keys]
        for wait in (False, True):  # first pass over the chunks that others are making, then wait for them
            for index in with_progress([index for index, path in enumerate(paths) if not path.exists()], description):
                with suppress(Timeout), FileLock(paths[index].with_suffix(".lock"), blocking=wait):
                    if not paths[index].exists():
                        chunk = {name: tensor.half().contiguous().cpu() for name, tensor in compute(index).items()}
                        write_atomically(paths[index], save(chunk))
        return ChunkedRows([load_file(path) for path in paths])
