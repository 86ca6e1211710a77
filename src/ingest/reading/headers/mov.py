"""Parse QuickTime and MP4 sample descriptions: the clean aperture (`clap`) and the timecode track (`tmcd`)."""

import struct
from collections.abc import Iterator
from fractions import Fraction
from typing import BinaryIO

from ingest.reading.headers.track import Rectangle, TrackHeader

_Extent = tuple[int, int]  # the file offsets at which a box's content starts and ends
_VIDEO_ENTRY_BYTES = 78  # the fixed fields of a video sample entry, which its child boxes follow


def read_header(file: BinaryIO, size: int, track_id: int) -> TrackHeader:
    """Return the clean aperture of the track with this id, and the rate of the first timecode track."""
    area = timecode_rate = None
    for track in _find(file, (0, size), b"moov", b"trak"):
        for start, end in _find(file, track, b"mdia", b"minf", b"stbl", b"stsd"):
            for kind, entry in _boxes(file, (start + 8, end)):
                if kind == b"tmcd":
                    timescale, frame_duration = _unpack(file, entry[0] + 16, ">II")
                    timecode_rate = timecode_rate or Fraction(timescale, frame_duration)
                elif _track_id(file, track) == track_id:
                    area = area or _clean_aperture(file, entry)
    return TrackHeader(area, timecode_rate=timecode_rate)


def _track_id(file: BinaryIO, track: _Extent) -> int | None:
    for start, _ in _find(file, track, b"tkhd"):
        (version,) = _unpack(file, start, "B")
        return _unpack(file, start + (20 if version else 12), ">I")[0]
    return None


def _clean_aperture(file: BinaryIO, entry: _Extent) -> Rectangle | None:
    """Convert `clap`, which holds a size and the offset of its centre from the frame's, each as a fraction."""
    for start, _ in _find(file, (entry[0] + _VIDEO_ENTRY_BYTES, entry[1]), b"clap"):
        stored_width, stored_height = _unpack(file, entry[0] + 24, ">HH")
        terms = _unpack(file, start, ">8i")
        width, height, right, down = map(Fraction, terms[::2], terms[1::2])
        left, top = (stored_width - width) / 2 + right, (stored_height - height) / 2 + down
        return Rectangle(int(left), int(top), round(width), round(height))
    return None


def _find(file: BinaryIO, parent: _Extent, *path: bytes) -> Iterator[_Extent]:
    """Yield each box that is reached by this path of box types."""
    for kind, box in _boxes(file, parent):
        if kind == path[0]:
            yield from _find(file, box, *path[1:]) if path[1:] else [box]
            if kind == b"moov":  # there is only one, and thousands of fragments may follow it
                return


def _boxes(file: BinaryIO, parent: _Extent) -> Iterator[tuple[bytes, _Extent]]:
    position, end = parent
    while position + 8 <= end:
        file.seek(position)
        size, kind = struct.unpack(">I4s", file.read(8))
        content = position + (16 if size == 1 else 8)
        size = _unpack(file, position + 8, ">Q")[0] if size == 1 else size or end - position
        if position + size < content:
            return
        position = min(position + size, end)
        yield kind, (content, position)


def _unpack(file: BinaryIO, position: int, layout: str) -> tuple[int, ...]:
    file.seek(position)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))
