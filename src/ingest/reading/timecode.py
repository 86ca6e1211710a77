"""The source's own timecode at its first frame."""

import re
import struct

from av.container import InputContainer
from av.sidedata.sidedata import Type
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from ingest.reading.container import tag

_TIMECODE = re.compile(r"(\d\d):([0-5]\d):([0-5]\d)([:;.,])(\d{2,3})")


def start_timecode(container: InputContainer, track: VideoStream, first: VideoFrame) -> str | None:
    """HH:MM:SS:FF, with `;` before the frames where it is drop-frame. The wrapper's word comes before the codec's."""
    stated = tag("timecode", track, container, *container.streams.data)
    for text in (stated, first.metadata.get("timecode"), _gop_timecode(first)):
        if match := _TIMECODE.fullmatch((text or "").strip()):
            hours, minutes, seconds, mark, frames = match.groups()
            return f"{hours}:{minutes}:{seconds}{':' if mark == ':' else ';'}{frames}"
    return None


def _gop_timecode(frame: VideoFrame) -> str | None:
    """The 25 bits of an MPEG-2 group header."""
    data = frame.side_data.get(Type.GOP_TIMECODE)
    if data is None:
        return None
    (bits,) = struct.unpack("q", bytes(data))
    mark = ";" if bits >> 24 & 1 else ":"
    return f"{bits >> 19 & 31:02d}:{bits >> 13 & 63:02d}:{bits >> 6 & 63:02d}{mark}{bits & 63:02d}"
