"""Runs many small requests to a store at once."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

THREADS = 8
_BATCH_SIZE = 512  # a future for each of 100,000 items would outweigh the items

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(request: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Call `request` on each item in a thread pool. Results keep their order; the first error cancels the rest."""
    remaining = iter(items)
    results: list[Result] = []
    with ThreadPoolExecutor(THREADS) as pool:
        while batch := list(islice(remaining, _BATCH_SIZE)):
            results.extend(pool.map(request, batch))
    return results
