"""Read the source's timecode at its first frame, and count it at the pictures' rate."""

import re
import struct
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from av.container import InputContainer
from av.sidedata.sidedata import Type
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from ingest.reading.container import tag

_TIMECODE = re.compile(r"(\d\d:[0-5]\d:[0-5]\d)([:;.,])(\d{2,3})")


class StartTimecode(NamedTuple):
    """A timecode as the file states it."""

    clock_time: str  # HH:MM:SS
    frames: int
    drop_frame: bool
    rate: Fraction | None  # frames a second that it counts; None where that is taken to be the pictures' rate

    def at_rate(self, picture_rate: Fraction) -> str:
        """Format as HH:MM:SS:FF with the frames counted at the pictures' rate, and `;` before them if drop-frame."""
        base = _timecode_base(picture_rate)
        counted_base = _timecode_base(self.rate or picture_rate)
        drop_frame = self.drop_frame and (base == counted_base or base % 15 == 0)
        return f"{self.clock_time}{';' if drop_frame else ':'}{self.frames * base // counted_base:02d}"


def read_start_timecode(
    container: InputContainer, track: VideoStream, first: VideoFrame, wrapper_rate: Fraction | None
) -> StartTimecode | None:
    """Return the wrapper's timecode, which counts at `wrapper_rate`, or else the codec's."""
    decoder = track.codec_context
    # MPEG-2 counts at its sequence header's rate, which under pulldown isn't that of the pictures.
    codec_rate = Fraction(decoder.framerate) if decoder.name == "mpeg2video" and decoder.framerate else None
    sources = [
        (tag("timecode", track, container, *container.streams.data), wrapper_rate),
        (_frame_timecode(first), codec_rate),
        (_gop_timecode(first), codec_rate),
    ]
    for text, rate in sources:
        if match := _TIMECODE.fullmatch((text or "").strip()):
            return StartTimecode(match[1], int(match[3]), match[2] != ":", rate)
    return None


def _timecode_base(rate: Fraction) -> int:
    """Return how many frames a second of timecode has at this rate."""
    return max(int(rate + Fraction(1, 2)), 1)


def _frame_timecode(frame: VideoFrame) -> str | None:
    with suppress(UnicodeDecodeError):  # PyAV 18 insists on UTF-8 in all of a frame's tags
        return frame.metadata.get("timecode")
    return None


def _gop_timecode(frame: VideoFrame) -> str | None:
    """Decode the 25 bits of timecode in an MPEG-2 group header."""
    data = frame.side_data.get(Type.GOP_TIMECODE)
    if data is None:
        return None
    (bits,) = struct.unpack("q", bytes(data))
    mark = ";" if bits >> 24 & 1 else ":"
    return f"{bits >> 19 & 31:02d}:{bits >> 13 & 63:02d}:{bits >> 6 & 63:02d}{mark}{bits & 63:02d}"
