"""Tensors computed once, kept on disk in chunks, and memory-mapped from then on."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from safetensors.torch import load_file, save
from torch import Tensor

from captioner.progress import tracked

Chunk = dict[str, Tensor]


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def write_whole(path: Path, contents: bytes) -> None:
    """A kill leaves the old file or the new one, never a part."""
    partial = path.with_suffix(".partial")
    partial.write_bytes(contents)
    partial.replace(path)


class Rows:
    """The rows of many chunks, numbered through."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self.chunks = chunks
        self._places = [(chunk, row) for chunk in chunks for row in range(len(next(iter(chunk.values()))))]

    def __len__(self) -> int:
        return len(self._places)

    def gather(self, numbers: Iterable[int], fields: Iterable[str], device: torch.device) -> list[Tensor]:
        places = [self._places[number] for number in numbers]
        return [torch.stack([chunk[field][row] for chunk, row in places]).to(device).float() for field in fields]


class ChunkCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def fill(self, keys: Sequence[str], compute: Callable[[int], Chunk], description: str) -> Rows:
        """One chunk for each key; `compute(index)` makes those that are missing.

        A killed run loses one chunk at most, and processes that fill the same cache share the work.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        paths = [self.path(key) for key in keys]
        for wait in (False, True):  # first pass over the chunks that others are making, then wait for them
            for index in tracked([index for index, path in enumerate(paths) if not path.exists()], description):
                with suppress(Timeout), FileLock(paths[index].with_suffix(".lock"), blocking=wait):
                    if not paths[index].exists():
                        chunk = {name: tensor.half().contiguous().cpu() for name, tensor in compute(index).items()}
                        write_whole(paths[index], save(chunk))
        return Rows([load_file(path) for path in paths])
