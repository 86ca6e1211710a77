"""The rows of a catalogue file, in whichever format it came, and how a grid of cells becomes such rows."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from archive.catalogue.records import Record, field_id
from archive.documents import sanitize_line, sanitize_text
from archive.errors import InvalidInput

KEY_COLUMN = "key"
MAX_ROWS = 1_000_000
MAX_COLUMNS = 500
MAX_NAME_CHARACTERS = 200
MAX_ROW_CHARACTERS = 100_000
MAX_LEADING_ROWS = 50  # titles and notes above the headings

Cells = tuple[str, list[str]]  # a row's place in its file, such as "line 3", and its cells

# In English, and the commonest of them as other languages' Excel writes them in CSV.
_SPREADSHEET_ERROR = re.compile(
    r"#(N/[ABD]|NV|DIV/0!|(NAME|NOM|NOME|NAAM)\?|(VALUE|REF|NUM|NULL|SPILL|CALC|WERT|BEZUG|VALEUR)!)|Err:5\d\d"
)


class Row(NamedTuple):
    """What one row says of a video."""

    place: str
    keys: list[str]  # what it may call its video
    fields: Record
    errors: Collection[str] = ()  # the columns in which it has a spreadsheet's error, such as #N/A


@dataclass
class Table:
    """A file's rows. A row that has no value for one of the `columns` clears that field, but an error doesn't."""

    rows: list[Row] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)  # each one's first spelling, by `field_id`
    warnings: list[str] = field(default_factory=list)

    def add_column(self, name: str) -> str:
        """Return a column's first spelling, adding it if it is new."""
        if field_id(name) not in self.columns:
            if len(self.columns) >= MAX_COLUMNS:
                raise InvalidInput(f"a catalogue may have {MAX_COLUMNS} columns, and this has more")
            self.columns[field_id(name)] = sanitize_line(name, "A column's name", MAX_NAME_CHARACTERS)
        return self.columns[field_id(name)]

    def add_row(self, place: str, keys: Iterable[str], values: Iterable[tuple[str, str]]) -> None:
        """Add a row from pairs of a column and a value. A column may come several times."""
        fields: dict[str, dict[str, None]] = {}
        characters, errors = 0, []
        for name, text in values:
            if _is_error(text := sanitize_text(text)):
                errors.append(name)
            elif text:
                fields.setdefault(name, {})[text] = None
                characters += len(text)
        if characters > MAX_ROW_CHARACTERS:
            raise InvalidInput(
                f"{place}: a row may have {MAX_ROW_CHARACTERS:,} characters, and this has {characters:,}"
            )
        if len(self.rows) >= MAX_ROWS:
            raise InvalidInput(f"a file may have {MAX_ROWS:,} rows, and this has more. Import it in parts")
        keys = [key for key in map(sanitize_text, keys) if key and not _is_error(key)]
        self.rows.append(Row(place, keys, {name: list(texts) for name, texts in fields.items()}, tuple(errors)))

    def add_grid(self, headings: list[str], rows: Iterable[Cells], key_column: str) -> None:
        """Add the rows below a row of headings."""
        headings = [sanitize_line(heading) for heading in headings]
        key_places = [place for place, name in enumerate(headings) if name and field_id(name) == field_id(key_column)]
        names = {
            place: self.add_column(name) for place, name in enumerate(headings) if name and field_id(name) != KEY_COLUMN
        }
        unnamed = {place for place, name in enumerate(headings) if not name}
        for where, cells in rows:
            cells = [*cells, *[""] * (len(headings) - len(cells))]
            if not any(map(str.strip, cells)) or [cell.strip("\ufeff ") for cell in cells] == headings:
                continue  # joined files and printed pages repeat their headings
            if used := sorted(place for place in unnamed if cells[place].strip()):
                unnamed.difference_update(used)
                self.warnings += [f"{where}: column {place + 1} has no heading, so it is left out" for place in used]
            values = ((name, cells[place]) for place, name in names.items())
            self.add_row(where, (cells[place] for place in key_places), values)


def find_headings(rows: Iterator[Cells], key_column: str) -> list[str] | None:
    """Advance to the first row that names the key's column and another, and return its cells."""
    for _, (_, cells) in zip(range(MAX_LEADING_ROWS), rows, strict=False):
        names = {field_id(cell) for cell in cells if cell.strip() and len(cell) <= MAX_NAME_CHARACTERS}
        if len(names) > 1 and field_id(key_column) in names:
            return cells
    return None


def missing_column(key_column: str, headings: Iterable[str]) -> InvalidInput:
    """Return the error for a file that has nothing to join by."""
    names = ", ".join(repr(sanitize_line(name)[:40]) for name in list(filter(str.strip, headings))[:30])
    return InvalidInput(
        f"it needs a column called {key_column!r} that names the videos, and at least one other. "
        f"It seems to have {names or 'none'}. To join by another, give --key-column"
    )


def _is_error(text: str) -> bool:
    return _SPREADSHEET_ERROR.fullmatch(text) is not None
