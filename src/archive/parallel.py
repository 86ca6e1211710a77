from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

THREADS = 8
_IN_FLIGHT = 512  # a future for each of 100,000 items would outweigh the items

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(request: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Overlap the waits of many small requests. Results keep their order; the first error cancels the rest."""
    remaining = iter(items)
    results: list[Result] = []
    with ThreadPoolExecutor(THREADS) as pool:
        while batch := list(islice(remaining, _IN_FLIGHT)):
            results.extend(pool.map(request, batch))
    return results
