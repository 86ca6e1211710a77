"""Progress and notes go to standard error, which leaves standard output to results."""

import os
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def note(message: str) -> None:
    if is_first_process():
        console.print(message)


def tracked(items: Iterable[Item], description: str) -> Iterator[Item]:
    hidden = not (console.is_terminal and is_first_process())
    yield from track(items, description, console=console, transient=True, disable=hidden)


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"  # torchrun numbers its processes
