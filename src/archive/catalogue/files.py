"""Reads a catalogue file by what it holds, whatever its name ends with."""

import re
from collections.abc import Sequence
from pathlib import Path

from archive.catalogue.csv_files import read_csv
from archive.catalogue.pbcore import read_pbcore
from archive.catalogue.tables import KEY_COLUMN, Table
from archive.catalogue.workbooks import read_workbook
from archive.errors import InvalidInput

MAX_FILE_BYTES = 512 << 20
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a ZIP, and the compound file of .xls

_XML_START = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*<")


def read_table(
    path: Path, key_column: str = KEY_COLUMN, *, sheets: Sequence[str] = (), encoding: str | None = None
) -> Table:
    """Read CSV, a workbook or PBCore XML. Raises `InvalidInput`, whose message leaves the file's name to the caller."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InvalidInput(f"a file may have {MAX_FILE_BYTES >> 20} MiB, and this has more. Import it in parts")
        data = path.read_bytes()
    except OSError as error:
        raise InvalidInput(f"it can't be read: {error.strerror}") from error
    if not data.strip():
        raise InvalidInput("it is empty")
    if data.startswith(WORKBOOK_SIGNATURES):
        return read_workbook(data, key_column, sheets)
    return read_pbcore(data, key_column) if _XML_START.match(data) else read_csv(data, key_column, encoding)
