"""Parse MXF header metadata (SMPTE ST 377-1): the display rectangle and the timecode's base."""

import struct
from collections.abc import Iterator
from fractions import Fraction
from typing import BinaryIO

from ingest.reading.headers.track import Rectangle, TrackHeader

_HEADER_PARTITION_KEY = bytes.fromhex("060e2b34 02050101 0d010201 0102")
_LOCAL_SET_KEY = bytes.fromhex("060e2b34 0253")
_ESSENCE_KEY = bytes.fromhex("060e2b34 0102")
_MAX_RUN_IN_BYTES = 65_536
_MAX_SET_BYTES = 1 << 20
_MAX_PADDING = 16  # pixels by which the stored size may differ from the decoded one: a macroblock
_STORED_HEIGHT, _STORED_WIDTH, _ASPECT_RATIO, _ROUNDED_TIMECODE_BASE = 0x3202, 0x3203, 0x320E, 0x1502
_DISPLAY_HEIGHT, _DISPLAY_WIDTH, _DISPLAY_X_OFFSET, _DISPLAY_Y_OFFSET = 0x3208, 0x3209, 0x320A, 0x320B


def read_header(file: BinaryIO, size: int, width: int, height: int) -> TrackHeader:
    """Return the display area of the picture that decodes to this size, and the first timecode's base."""
    area = pixel_aspect = timecode_rate = None
    for values in _local_sets(file, size):
        if not timecode_rate and _ROUNDED_TIMECODE_BASE in values:
            timecode_rate = Fraction(values[_ROUNDED_TIMECODE_BASE])
        if not area and (area := _display_area(values, width, height)):
            across, down = divmod(values.get(_ASPECT_RATIO, 0), 1 << 32)  # that of the display area, not of the frame
            pixel_aspect = Fraction(across * area.height, down * area.width) if down else None
    return TrackHeader(area, pixel_aspect, timecode_rate)


def _display_area(values: dict[int, int], width: int, height: int) -> Rectangle | None:
    """Return a picture descriptor's display rectangle in frame lines, if it crops a frame of this size."""
    stored_width, stored_height = values.get(_STORED_WIDTH, 0), values.get(_STORED_HEIGHT, 0)
    if not stored_height or abs(stored_width - width) > _MAX_PADDING:
        return None
    fields = round(height / stored_height)  # interlaced layouts give the heights of one field
    area = Rectangle(
        values.get(_DISPLAY_X_OFFSET, 0),
        values.get(_DISPLAY_Y_OFFSET, 0) * fields,
        values.get(_DISPLAY_WIDTH, stored_width),
        values.get(_DISPLAY_HEIGHT, stored_height) * fields,
    )
    mixes_fields_and_frames = 2 * area.height <= height
    return area if area.crops(width, height) and not mixes_fields_and_frames else None


def _local_sets(file: BinaryIO, size: int) -> Iterator[dict[int, int]]:
    """Yield each metadata set before the essence, as its short values by local tag."""
    file.seek(0)
    position = file.read(_MAX_RUN_IN_BYTES + 16).find(_HEADER_PARTITION_KEY)
    while 0 <= position < size:
        file.seek(position)
        key, length = struct.unpack("16sB", file.read(17))
        if key.startswith(_ESSENCE_KEY) or key[:4] != _ESSENCE_KEY[:4]:
            return
        if length & 0x80:  # BER's long form
            length = int.from_bytes(file.read(length & 0x7F))
        position = file.tell() + length
        if key.startswith(_LOCAL_SET_KEY) and length <= _MAX_SET_BYTES:
            yield dict(_short_values(file.read(length)))


def _short_values(content: bytes) -> Iterator[tuple[int, int]]:
    position = 0
    while position + 4 <= len(content):
        tag, length = struct.unpack_from(">HH", content, position)
        position += 4 + length
        if length <= 8:
            yield tag, int.from_bytes(content[position - length : position])
