"""Writes the noun-to-category mapping as a CSV file, and reads it back with a person's corrections."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, fields
from difflib import get_close_matches
from pathlib import Path

from captioner.analysis.language.mapping import MAX_PHRASE_WORDS, NounLink
from captioner.analysis.language.tagging import normalise_phrase, singular
from captioner.data.files import read_text
from captioner.data.spreadsheet import DELIMITERS, numbered_rows
from captioner.errors import InputError

NO_CATEGORY = {"", "none", "n a", "na", "null"}  # as `normalise_phrase` spells them, so a dash is empty
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class MappingRow:
    """One row of the file. The field names are its column headers."""

    noun: str
    category: str | None
    count: int
    source: str | None
    nearest: str | None
    similarity: float | None


def write_mapping(path: Path, rows: Iterable[MappingRow]) -> None:
    """Create the file. An existing one is never replaced, as it may hold somebody's corrections."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8-sig", newline="") as file:  # Excel needs the byte order mark
        writer = csv.writer(file)
        writer.writerow(field.name for field in fields(MappingRow))
        writer.writerows(map(_escape_formula, astuple(row)) for row in rows)


def read_corrections(path: Path, categories: Sequence[str]) -> dict[str, NounLink]:
    """Read each noun's category. Raises `InputError`, with the line, for a malformed row."""
    by_spelling = {normalise_phrase(category): category for category in categories}
    links: dict[str, NounLink] = {}
    lines: dict[str, int] = {}
    for line, noun, typed in _cells(path):
        where = f"{path}, line {line}"
        if not 0 < len(noun.split()) <= MAX_PHRASE_WORDS:
            raise InputError(f"{where}: expected a noun of 1 to {MAX_PHRASE_WORDS} words beside {typed!r}")
        link = NounLink(_category(typed, by_spelling, where), "file")
        if links.setdefault(noun, link) != link:
            raise InputError(f"{where}: {noun!r} has another category on line {lines[noun]}. Keep one of the two")
        lines[noun] = line
    return {singular(noun): link for noun, link in links.items() if noun not in by_spelling} | links


def _cells(path: Path) -> Iterator[tuple[int, str, str]]:
    """Yield each row's line number, noun and category. The columns are found by their headers."""
    text = read_text(path)
    for delimiter in DELIMITERS:
        rows = numbered_rows(text, delimiter)
        headers = (_headings(cells) for _, cells in rows)
        if header := next((names for names in headers if {"noun", "category"} <= set(names)), None):
            break
    else:
        raise InputError(f"{path}: expected a CSV file with columns headed `noun` and `category`")
    if header.count("noun") > 1 or header.count("category") > 1:
        raise InputError(f"{path}: two columns are headed `noun`, or two `category`. Rename one")
    for line, cells in rows:
        if any("\n" in cell and delimiter in cell for cell in cells):
            raise InputError(
                f"{path}, line {line}: a cell runs over the rows before this one; close any quotation mark"
            )
        noun, category = ([*cells, *[""] * len(header)][header.index(name)] for name in ("noun", "category"))
        if not (noun or category) or cells[0].startswith("#") or _headings(cells) == header:
            continue
        if set(noun) & set(DELIMITERS):
            raise InputError(
                f"{path}, line {line}: {noun[:60]!r} is more than a noun. "
                "Give each noun a row, and separate the columns as the header does"
            )
        yield line, normalise_phrase(noun), category


def _headings(cells: Sequence[str]) -> list[str]:
    return [{"nouns": "noun", "categories": "category"}.get(name, name) for name in map(normalise_phrase, cells)]


def _category(typed: str, by_spelling: dict[str, str], where: str) -> str | None:
    for spelling in (normalise_phrase(typed), singular(normalise_phrase(typed))):
        if spelling in by_spelling:
            return by_spelling[spelling]
    if normalise_phrase(typed) in NO_CATEGORY:
        return None
    close = get_close_matches(normalise_phrase(typed), by_spelling, n=1)
    hint = f"Did you mean {by_spelling[close[0]]!r}?" if close else "Leave the cell empty for a noun that names none."
    raise InputError(f"{where}: the objects have no category {typed[:60]!r}. {hint}")


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
