"""Read batches on a thread of their own, while the caller works on earlier ones."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

BATCHES_AHEAD = 6  # enough to last while the network scores, or a shot is closed and its keyframes saved
MAX_BATCH_FRAMES, MAX_BATCH_PIXELS = 32, 4_000_000

Item = TypeVar("Item")


def read_ahead(reads: Iterator[Callable[[], list[Item]]], thread_name: str) -> Generator[Item, None, None]:
    """Run each of the endless `reads` on a thread, and yield their items until one gives none. Close it after use.

    A read is drawn on the caller's thread, a fixed number of batches early, so timing never affects what it is told.
    """
    thread = ThreadPoolExecutor(1, thread_name)
    try:
        batches = deque(map(thread.submit, islice(reads, BATCHES_AHEAD)))
        while batch := batches.popleft().result():
            batches.append(thread.submit(next(reads)))
            yield from batch
    finally:
        thread.shutdown(cancel_futures=True)


def take_batch(frames: Iterator[Item], held_pixels: Callable[[Item], int]) -> list[Item]:
    """Take frames until there are enough of them, or they hold enough pixels."""
    batch, pixels = [], 0
    for frame in islice(frames, MAX_BATCH_FRAMES):
        batch.append(frame)
        pixels += held_pixels(frame)
        if pixels >= MAX_BATCH_PIXELS:
            break
    return batch
