"""Runs a model on batches that halve when the GPU runs out of memory."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import torch

from captioner.errors import DeviceError

Item = TypeVar("Item")
Result = TypeVar("Result")


class AdaptiveBatcher:
    """Keeps the batch size that last fitted, so that later calls don't run out of memory again.

    `item_name` is for the error message. `free_memory` says whether it freed any, and the batch then gets one more
    try before it halves. Only one, since each try may take that memory again.
    """

    def __init__(self, batch_size: int, item_name: str, free_memory: Callable[[], bool] = lambda: False) -> None:
        self.batch_size, self._item_name, self._free_memory = batch_size, item_name, free_memory

    def map(self, function: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item]) -> list[Result]:
        """Call `function` on each batch of `items`, and join its results. Raises `DeviceError` if one doesn't fit."""
        results: list[Result] = []
        retried = False
        while batch := items[: self.batch_size]:
            try:
                results += list(function(batch))
                items, retried = items[len(batch) :], False
            except torch.OutOfMemoryError as error:
                if self._free_memory() and not retried:
                    retried = True
                    continue
                if len(batch) == 1:
                    raise DeviceError(f"the GPU has no memory for even one {self._item_name}: {error}") from error
                self.batch_size = next_power_of_two(len(batch)) // 2
        return results


def next_power_of_two(count: int) -> int:
    """The smallest power of two that is at least `count`."""
    return 1 << (count - 1).bit_length()
