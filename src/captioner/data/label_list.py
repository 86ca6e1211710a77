"""Reads a list of labels from a text or CSV file. Imports no torch."""

import re
import unicodedata
from pathlib import Path

from captioner.data.files import read_text
from captioner.data.spreadsheet import DELIMITERS, Row, numbered_rows
from captioner.errors import InputError

HEADER = re.compile(r"(preferred |pref)?(label|term|concept|keyword|tag|name)s?", re.IGNORECASE)
INVISIBLE = re.compile(r"[\x00-\x1f\ufeff]")
NOT_LABELS = ("# ", "sep=", "```")  # a comment, Excel's hint at the delimiter, and Markdown's fence
MAX_HEADER_LINE = 10  # below any title rows
MAX_LABELS = 50_000
MAX_LABEL_CHARACTERS = 200
MAX_FILE_BYTES = 20_000_000


def read_label_list(path: Path) -> tuple[str, ...]:
    """Return the distinct labels: a CSV file's column of labels, or any other file's lines. Raises `InputError`."""
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: a list of labels may have {MAX_FILE_BYTES:,} bytes at most")
    text = read_text(path)
    is_table = path.suffix.lower() in (".csv", ".tsv")
    labels: dict[str, str] = {}
    for line, cell in _label_column(text, path) if is_table else enumerate(text.splitlines(), start=1):
        label = " ".join(INVISIBLE.sub(" ", unicodedata.normalize("NFC", cell)).split())
        if len(label) > MAX_LABEL_CHARACTERS:
            raise InputError(
                f"{path}, line {line}: a label may have {MAX_LABEL_CHARACTERS} characters; put one on a line"
            )
        if label and not label.startswith(NOT_LABELS):
            labels.setdefault(label.casefold(), label)
    if not 0 < len(labels) <= MAX_LABELS:
        raise InputError(f"{path} has {len(labels):,} labels, and must have 1 to {MAX_LABELS:,}")
    return tuple(labels.values())


def _label_column(text: str, path: Path) -> list[tuple[int, str]]:
    """Return the cells of the column with a header such as `label`, or else of the only column, with their lines."""
    tables = [list(numbered_rows(text, delimiter)) for delimiter in DELIMITERS]
    tables.sort(key=lambda rows: -sum(len(cells) > 1 for _, cells in rows))  # the real delimiter splits most rows
    rows = tables[0] if any(len(cells) > 1 for _, cells in tables[0]) else tables[-1]
    for place, (_, names) in enumerate(rows[:MAX_HEADER_LINE]):
        if columns := [column for column, name in enumerate(names) if HEADER.fullmatch(name)]:
            return _below_header(rows[place:], columns, path)
    if wide := next((line for line, cells in rows if sum(map(bool, cells)) > 1), None):
        raise InputError(f"{path}, line {wide}: there are several columns; give the labels' column the header `label`")
    return [(line, "".join(cells)) for line, cells in rows]


def _below_header(rows: list[Row], columns: list[int], path: Path) -> list[tuple[int, str]]:
    (_, names), *body = rows
    column, *others = [column for column in columns if names[column].lower() == "label"] or columns
    if others:
        raise InputError(f"{path}: {names[column]} and {names[others[0]]} could each hold the labels; head one `label`")
    if wide := next((line for line, cells in body if any(cells[len(names) :])), None):
        raise InputError(f"{path}, line {wide}: more cells than columns. Put a label that holds a comma in quotes")
    return [(line, cells[column]) for line, cells in body if len(cells) > column and cells != names]
