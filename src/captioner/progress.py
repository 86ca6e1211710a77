"""Progress and notes go to standard error, which leaves standard output to results."""

import os
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def print_status(message: str) -> None:
    """Print a line on standard error, from the first process only."""
    if is_first_process():
        console.print(message)


def with_progress(items: Iterable[Item], description: str) -> Iterator[Item]:
    """Yield `items`, with a progress bar if standard error is a terminal."""
    hidden = not (console.is_terminal and is_first_process())
    yield from track(items, description, console=console, transient=True, disable=hidden)


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"  # torchrun numbers its processes
