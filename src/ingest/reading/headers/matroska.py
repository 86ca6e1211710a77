"""Parse the `PixelCrop` elements of a Matroska or WebM video track (RFC 9559)."""

from collections.abc import Iterator
from typing import BinaryIO

from ingest.reading.headers.track import Rectangle, TrackHeader

_Extent = tuple[int, int]  # the file offsets at which an element's content starts and ends
_SEGMENT, _TRACKS, _TRACK_ENTRY, _VIDEO = 0x18538067, 0x1654AE6B, 0xAE, 0xE0
_PIXEL_WIDTH, _PIXEL_HEIGHT = 0xB0, 0xBA
_CROP_LEFT, _CROP_TOP, _CROP_RIGHT, _CROP_BOTTOM = 0x54CC, 0x54BB, 0x54DD, 0x54AA


def read_header(file: BinaryIO, size: int, video_number: int) -> TrackHeader:
    """Return the display area of a video track, given its number among the video tracks, from 0."""
    videos = list(_find(file, (0, size), _SEGMENT, _TRACKS, _TRACK_ENTRY, _VIDEO))
    values = {}
    for element_id, (start, end) in _elements(file, videos[video_number]):
        values[element_id] = int.from_bytes(file.read(min(end - start, 8)))
    left, top, right, bottom = (values.get(side, 0) for side in (_CROP_LEFT, _CROP_TOP, _CROP_RIGHT, _CROP_BOTTOM))
    if not (left or top or right or bottom):
        return TrackHeader()
    return TrackHeader(Rectangle(left, top, values[_PIXEL_WIDTH] - left - right, values[_PIXEL_HEIGHT] - top - bottom))


def _find(file: BinaryIO, parent: _Extent, *path: int) -> Iterator[_Extent]:
    """Yield each element that is reached by this path of ids."""
    for element_id, element in _elements(file, parent):
        if element_id == path[0]:
            yield from _find(file, element, *path[1:]) if path[1:] else [element]
            if element_id in (_SEGMENT, _TRACKS):  # only media follows
                return


def _elements(file: BinaryIO, parent: _Extent) -> Iterator[tuple[int, _Extent]]:
    """Yield each child's id and extent, with the file positioned at its content."""
    position, end = parent
    while position < end:
        file.seek(position)
        element_id, _ = _read_variable_integer(file)
        size, marker = _read_variable_integer(file)
        start = min(file.tell(), end)
        position = end if size == 2 * marker - 1 else min(start + size % marker, end)  # all ones: size unknown
        yield element_id, (start, position)


def _read_variable_integer(file: BinaryIO) -> tuple[int, int]:
    """Return an EBML integer with its length marker still set, and the marker bit's value."""
    first = file.read(1)
    length = 9 - first[0].bit_length()
    return int.from_bytes(first + file.read(length - 1)), 1 << 7 * length
