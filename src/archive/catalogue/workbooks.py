"""Reads a catalogue from an Excel or OpenDocument workbook."""

import io
import re
import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from archive.catalogue.records import fold
from archive.catalogue.tables import MAX_LEADING_ROWS, Cells, Table, find_headings, missing_column
from archive.errors import InvalidInput

# The start of a cell that holds an error in .xlsx and in .ods, and what makes it a cell of text.
_XLSX_ERROR = re.compile(rb' t="e"(?=[^<>]*>)'), b' t="str"'
_ODS_ERROR = re.compile(rb' office:string-value=""(?=[^<>]*value-type="error")| calcext:value-type="error"'), b""


def read_workbook(data: bytes, key_column: str, sheet_names: Sequence[str] = ()) -> Table:
    """Read the named sheets, or else the one visible sheet that has the key's column. Raises `InvalidInput`."""
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(_with_errors_as_text(data)))
        sheets = [workbook.get_sheet_by_name(name) for name in _chosen_sheets(workbook, sheet_names)]
    except (CalamineError, BadZipFile, zlib.error, RuntimeError) as error:
        raise InvalidInput(f"it can't be opened as a workbook ({error})") from error
    table, found = Table(), []
    for sheet in sheets:
        rows = _rows(sheet, f"sheet {sheet.name}, " if len(sheets) > 1 else "")
        if headings := find_headings(rows, key_column):
            found.append((sheet.name, headings, rows))
        elif sheet_names:
            raise _missing_column(key_column, [sheet])
    if not found:
        raise _missing_column(key_column, sheets)
    if len(found) > 1 and not sheet_names:
        names = ", ".join(repr(name) for name, _, _ in found)
        raise InvalidInput(f"the sheets {names} each have a column {key_column!r}. Give --sheet for each one to read")
    for _, headings, rows in found:
        table.add_grid(headings, rows, key_column)
    return table


def _with_errors_as_text(data: bytes) -> bytes:
    """Turn a zipped workbook's errors into their text, such as #N/A. calamine would give them as empty cells."""
    if not data.startswith(b"PK"):
        return data
    with ZipFile(io.BytesIO(data)) as workbook:
        changed: dict[str, bytes] = {}
        for name in workbook.namelist():
            if name == "content.xml" or re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                pattern, text_cell = _ODS_ERROR if name == "content.xml" else _XLSX_ERROR
                xml, errors = pattern.subn(text_cell, workbook.read(name))
                changed |= {name: xml} if errors else {}
        if not changed:
            return data
        with ZipFile(copy := io.BytesIO(), "w") as rewritten:
            for name in workbook.namelist():
                rewritten.writestr(name, changed.get(name) or workbook.read(name))
    return copy.getvalue()


def _chosen_sheets(workbook: CalamineWorkbook, wanted: Sequence[str]) -> list[str]:
    sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = {fold(each.name): each.name for each in sheets}
    if unknown := [name for name in wanted if fold(name) not in names]:
        raise InvalidInput(f"it has no sheet {unknown[0]!r}, only {', '.join(map(repr, names.values()))}")
    visible = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    return list(dict.fromkeys(names[fold(name)] for name in wanted)) or visible


def _missing_column(key_column: str, sheets: list[CalamineSheet]) -> InvalidInput:
    leading = (cells for sheet in sheets for _, cells in islice(_rows(sheet, ""), MAX_LEADING_ROWS))
    return missing_column(key_column, max(leading, key=lambda cells: len(set(cells)), default=[]))


def _rows(sheet: CalamineSheet, label: str) -> Iterator[Cells]:
    """Yield a sheet's rows as text. A cell that is merged down several rows gives its value to each."""
    if sheet.start is None:
        return
    (top, left), grid = sheet.start, sheet.to_python()
    for (first, column), (last, _) in sheet.merged_cell_ranges or []:
        if 0 <= first - top < len(grid) and 0 <= column - left < len(grid[0]):
            for row in grid[first - top + 1 : last - top + 1]:
                row[column - left] = grid[first - top][column - left]
    for number, row in enumerate(grid, top + 1):
        yield f"{label}row {number}", list(map(_text, row))


def _text(cell: object) -> str:
    match cell:
        case bool():
            return str(cell).upper()
        case float():
            return f"{cell:.15g}"  # Excel's own precision; 1987.0 is 1987
        case datetime():
            return (cell + timedelta(seconds=0.5)).isoformat(" ", "seconds").removesuffix(" 00:00:00")
        case timedelta():
            minutes, seconds = divmod(round(cell.total_seconds()), 60)
            return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(cell)
