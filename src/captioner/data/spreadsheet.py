"""Reads pairs of image and caption from a CSV file, as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from captioner.errors import InputError
from captioner.images import SUFFIXES

DELIMITERS = "\t;|,"  # the comma last, as it also occurs inside captions
IMAGE_HEADER = re.compile(r"(image|file|photo|picture|keyframe)[ _-]?(file)?[ _-]?(name|path)?", re.IGNORECASE)
CAPTION_HEADER = re.compile(r"(caption|description|sentence|comment)s?[ _-]?\d*", re.IGNORECASE)

Row = tuple[int, list[str]]  # the line it ends on, and its cells


def read_pairs(text: str, path: Path) -> Iterator[tuple[str, str]]:
    """Yield (file name, caption). Columns are found by their headers, or else are the first two."""
    for delimiter in DELIMITERS:
        if header := _find_header(text, delimiter):
            return _pairs(text, delimiter, header, path)
    for delimiter in DELIMITERS:
        _, cells = next(numbered_rows(text, delimiter), (0, []))
        if len(cells) > 1 and Path(cells[0]).suffix.lower() in SUFFIXES:
            return _pairs(text, delimiter, (0, ["image", "caption"]), path)
    raise InputError(
        f"{path}: not a caption file. Expected COCO's or Karpathy's JSON, Flickr's token file, "
        "or a CSV with columns headed `image` and `caption`"
    )


def numbered_rows(text: str, delimiter: str) -> Iterator[Row]:
    """Yield each non-empty row's line number and stripped cells."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} of the CSV: {error}; is a quotation mark left open?") from None


def _find_header(text: str, delimiter: str) -> Row | None:
    for line, cells in numbered_rows(text[:10_000], delimiter):
        if any(map(IMAGE_HEADER.fullmatch, cells)) and any(map(CAPTION_HEADER.fullmatch, cells)):
            return line, cells
    return None


def _pairs(text: str, delimiter: str, header: Row, path: Path) -> Iterator[tuple[str, str]]:
    header_line, names = header
    image_columns = [column for column, name in enumerate(names) if IMAGE_HEADER.fullmatch(name)]
    caption_columns = [column for column, name in enumerate(names) if CAPTION_HEADER.fullmatch(name)]
    # Beside a column called "caption", one called "comments" holds something else.
    caption_columns = [column for column in caption_columns if "caption" in names[column].lower()] or caption_columns
    if len(image_columns) > 1:
        raise InputError(f"{path}: {' and '.join(names[c] for c in image_columns)} could each name the image")
    swallowed_row = re.compile(rf"[\r\n].*({'|'.join(map(re.escape, SUFFIXES))}){re.escape(delimiter)}", re.IGNORECASE)
    for line, cells in numbered_rows(text, delimiter):
        if line <= header_line or cells == names:  # joined files repeat their header
            continue
        where = f"{path}, line {line}"
        if any(cells[len(names) :]):
            raise InputError(f"{where}: more cells than columns. Put a caption that holds {delimiter!r} in quotes")
        if any(map(swallowed_row.search, cells)):
            raise InputError(f"{where}: a cell runs over the rows before this one; a quotation mark is left open")
        cells += [""] * len(names)
        for caption in filter(None, (cells[column] for column in caption_columns)):
            if not cells[image_columns[0]]:
                raise InputError(f"{where}: the caption {caption!r} names no image")
            yield cells[image_columns[0]], caption
