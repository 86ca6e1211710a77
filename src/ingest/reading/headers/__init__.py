"""Read what FFmpeg or PyAV leave out of a wrapper's header: the crop and the timecode track's rate.

FFmpeg ignores MXF's display rectangle, PyAV 18 hides the crop of QuickTime and Matroska, and neither gives the rate.
"""

import os
import struct
from contextlib import suppress
from typing import BinaryIO

from av.container import InputContainer
from av.video.stream import VideoStream

from ingest.reading.headers import matroska, mov, mxf
from ingest.reading.headers.track import TrackHeader


def read_track_header(file: BinaryIO, container: InputContainer, track: VideoStream) -> TrackHeader:
    """Return the wrapper's facts about a video track. Other formats, and malformed headers, state nothing."""
    size = file.seek(0, os.SEEK_END)
    with suppress(struct.error, LookupError, ZeroDivisionError):
        match container.format.name.split(",")[0]:
            case "mov":
                return mov.read_header(file, size, track.id)
            case "matroska":
                return matroska.read_header(file, size, container.streams.video.index(track))
            case "mxf":
                return mxf.read_header(file, size, track.codec_context.width, track.codec_context.height)
    return TrackHeader()
