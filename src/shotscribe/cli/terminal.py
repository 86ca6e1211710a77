"""Output that all commands share. Results go to standard output and all else to standard error."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from archive.errors import InvalidInput, UnusableObject
from archive.paths import escape_invalid_utf8

FAILED = 1
WRONG_USAGE = 2
PIPED_WIDTH = 1000  # no wrapping for grep to trip over

# File names and captions are text, never markup.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)
if not out.is_terminal:
    out.width = PIPED_WIDTH


def plain(text: str) -> str:
    """Escape control characters, so that a file's name can't drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], escape_invalid_utf8(text))


def say(text: str = "") -> None:
    out.print(plain(text), soft_wrap=True)


def note(text: str) -> None:
    err.print(plain(text), soft_wrap=True)


def complain(text: str) -> None:
    for line in text.split("\n"):
        err.print(f"error: {plain(line)}", soft_wrap=True, style="red")


@contextmanager
def as_wrong_usage(flag: str, kind: type[InvalidInput] = InvalidInput) -> Iterator[None]:
    """Report an error of this kind from the block as a wrong value of a flag."""
    try:
        yield
    except kind as error:
        raise typer.BadParameter(plain(str(error)), param_hint=flag) from error


@contextmanager
def refusal_as_json(json: bool) -> Iterator[None]:
    """With `json`, print a document even if the block refuses the command's one input."""
    try:
        yield
    except (InvalidInput, UnusableObject) as error:
        if json:
            print_json({"error": str(error)})
        raise


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table in which only the last column wraps."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, no_wrap=heading != headings[-1], overflow="fold")
    for row in rows:
        table.add_row(*(plain(str(cell)) for cell in row))
    with out.capture() as captured:
        out.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def clock(seconds: float) -> str:
    """Format seconds as 1:02.50, or 1:01:02.50 from an hour on."""
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    hours, minutes = divmod(minutes, 60)
    return f"{f'{hours}:{minutes:02}' if hours else minutes}:{hundredths / 100:05.2f}"


def roughly(seconds: float, largest_unit: str = "day") -> str:
    """Format a forecast to two digits, as 40 seconds, 2.5 hours or 12 days."""
    units = {"day": 86_400, "hour": 3600, "minute": 60}
    name = next((name for name, size in units.items() if 2 * size <= seconds and size <= units[largest_unit]), "second")
    number = float(f"{max(seconds / units.get(name, 1), 1):.2g}")
    return f"{number:,.10g} {name}{'' if number == 1 else 's'}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
