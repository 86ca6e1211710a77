"""Reads a catalogue from CSV, with any of the delimiters and encodings that spreadsheets save."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import chardet

from archive.catalogue.tables import MAX_LEADING_ROWS, Cells, Table, find_headings, missing_column
from archive.errors import InvalidInput

DELIMITERS = ",;\t|"
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
CODE_PAGES = (*(f"cp{number}" for number in range(1250, 1258)), "cp874", "cp932", "cp949", "gb18030", "big5hkscs")
MAC_CODE_PAGE = "mac-roman"

_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')  # how programs stop Excel from dropping leading zeros


def read_csv(data: bytes, key_column: str, encoding: str | None = None) -> Table:
    """Read the rows below the headings. Raises `InvalidInput`."""
    table = Table()
    text = _decode(data, encoding, table)
    found = {delimiter: _headings(text, delimiter, key_column) for delimiter in DELIMITERS}
    delimiter = max(found, key=lambda each: len(found[each]))
    if not found[delimiter]:
        leading = (cells for each in DELIMITERS for _, cells in _leading_rows(text, each))
        raise missing_column(key_column, max(leading, key=lambda cells: sum(map(bool, cells)), default=[]))
    rows = _rows(text, delimiter)
    headings = find_headings(rows, key_column) or []
    table.add_grid(headings, _within_columns(rows, len(headings), delimiter), key_column)
    return table


def _decode(data: bytes, encoding: str | None, table: Table) -> str:
    choices = (*UNICODE, *CODE_PAGES, MAC_CODE_PAGE)
    name = encoding or chardet.detect(data, include_encodings=choices, max_bytes=len(data) + 1)["encoding"]
    if name is None:
        raise InvalidInput("it is not CSV, a workbook or PBCore XML")
    try:
        text = data.decode(name).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InvalidInput(f"it can't be read as {name} ({error}). Save it as UTF-8, or give --encoding") from error
    if not (encoding or name.lower() in UNICODE) and (word := re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)):
        table.warnings.append(f"it isn't Unicode, and was read as {name}. If {word[0]!r} is wrong, give --encoding")
    return text


def _rows(text: str, delimiter: str, *, strict: bool = True) -> Iterator[Cells]:
    """Yield each row with the line on which it begins."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield f"line {line}", [kept[1] if (kept := _KEPT_AS_TEXT.fullmatch(cell)) else cell for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InvalidInput(
            f"line {line}: a quotation mark is left open, text follows a closing one, or a cell is too long ({error})"
        ) from error


def _leading_rows(text: str, delimiter: str) -> Iterator[Cells]:
    with suppress(InvalidInput):  # as it may well be under the wrong delimiter
        yield from islice(_rows(text[: 1 << 20], delimiter, strict=False), MAX_LEADING_ROWS)


def _headings(text: str, delimiter: str, key_column: str) -> list[str]:
    return find_headings(_leading_rows(text, delimiter), key_column) or []


def _within_columns(rows: Iterator[Cells], columns: int, delimiter: str) -> Iterator[Cells]:
    for place, cells in rows:
        if any(map(str.strip, cells[columns:])):
            raise InvalidInput(
                f"{place} has more cells than there are headings. Quote a value that holds {delimiter!r}"
            )
        yield place, cells[:columns]
