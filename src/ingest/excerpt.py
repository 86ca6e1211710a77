"""Samples a video without reading all of it: its length and format, and a piece of it as a file of its own."""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.packet import Packet
from av.video.stream import VideoStream

from ingest.errors import UnreadableVideo
from ingest.reading.container import check_duration, check_size, choose_video, demux, open_file

OUTLINE_BYTES = 2 << 20  # of packets show the bit rate
MAX_HEADER_RATIO = 10  # a header that claims this many times the length that the bit rate gives is wrong
MAX_STEP_S = 10  # between two frames; more is a jump of the clock
MAX_KEYFRAME_WAIT_S = 60
EXCERPT_FORMATS = ("nut", "matroska")  # between them they hold nearly every codec


class Outline(NamedTuple):
    duration_s: float
    codec: str
    width: int
    height: int


def read_outline(file: io.BufferedReader, size: int) -> Outline:
    """Read the header and first packets of a file of `size` bytes. Raises `UnreadableVideo`."""
    with open_file(file) as container:
        video, read, duration_s = choose_video(container), 0, 0.0
        codec = video.codec_context
        check_size(codec.width, codec.height)
        for packet, duration_s in _timed_packets(container, video):
            if (read := read + packet.size) > (OUTLINE_BYTES if duration_s else 100 * OUTLINE_BYTES):
                by_rate_s, claimed_s = duration_s * size / read, (container.duration or 0) / av.time_base
                duration_s = claimed_s if duration_s <= claimed_s < MAX_HEADER_RATIO * by_rate_s else by_rate_s
                check_duration(claimed_s if duration_s == claimed_s else 0)
                break
        if not duration_s:
            raise UnreadableVideo("the video track has no frames")
        return Outline(duration_s, codec.name, codec.width, codec.height)


def cut_excerpt(file: io.BufferedReader, start_s: float, length_s: float, path: Path) -> None:
    """Copy the picture and sound from the keyframe nearest to a time, without decoding. Raises `UnreadableVideo`."""
    for name in EXCERPT_FORMATS:
        with suppress(av.FFmpegError, ValueError), open_file(file) as container:
            if start_s:
                container.seek((container.start_time or 0) + round(start_s * av.time_base))
            if _copy(container, length_s, path, name):
                return
    raise UnreadableVideo("no excerpt of it can be cut")


def _copy(container: InputContainer, length_s: float, path: Path, format_name: str) -> bool:
    """Return whether any picture was copied."""
    video, started_s = choose_video(container), None
    tracks = [video, *(track for track in container.streams.audio if track.codec_context)]
    with path.open("wb") as file, av.open(file, "w", format_name) as excerpt:
        copies = {track.index: excerpt.add_stream_from_template(track, opaque=True) for track in tracks}
        for copy in copies.values():
            copy.codec_context.codec_tag = "\0\0\0\0"
        for packet, time_s in _timed_packets(container, video):
            if started_s is None and packet.stream.index == video.index and packet.is_keyframe:
                started_s = time_s
            if time_s >= (MAX_KEYFRAME_WAIT_S if started_s is None else started_s + length_s):
                break
            if started_s is not None and packet.stream.index in copies:
                packet.pts = packet.dts if packet.pts is None else packet.pts
                packet.stream = copies[packet.stream.index]
                excerpt.mux(packet)
    return started_s is not None


def _timed_packets(container: InputContainer, video: VideoStream) -> "Iterator[tuple[Packet[Any], float]]":
    """Yield each packet with the seconds of picture so far, which don't follow any jump of the file's clock."""
    frame_s, time_s, last = 1 / float(video.average_rate or video.guessed_rate or 25), 0.0, None
    for packet in demux(container):
        if packet.stream.index == video.index and not packet.is_discard:
            step_s = float((packet.dts - last) * packet.time_base) if packet.dts is not None and last is not None else 0
            time_s, last = time_s + (step_s if 0 < step_s <= MAX_STEP_S else frame_s), packet.dts
        yield packet, time_s
