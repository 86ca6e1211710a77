"""Opening a file as media and nothing else, and choosing its video track."""

import errno
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from ingest.errors import UnreadableVideo

MAX_SIDE = 16_384
MAX_PIXELS = 8192 * 8192
MAX_DURATION_S = 72 * 3600

_PLAYLIST_MARKS = (b"#EXTM3U", b"ffconcat", b"<MPD", b"<ASX", b"[playlist]", b"v=0")
_NOT_THE_FILM = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
# These demuxers exist to open other files or addresses.
_INDIRECT_FORMATS = {"concat", "dash", "hls", "image2", "imf", "lavfi", "rtp", "rtsp", "sap", "sdp", "vobsub"}
_OPEN_OPTIONS = {
    "format_whitelist": ",".join(sorted(av.formats_available - _INDIRECT_FORMATS)),
    "protocol_whitelist": "none",  # no such protocol: FFmpeg can read only what we hand it
    "merge_pmt_versions": "1",  # a transport stream's picture may move to another PID where recordings join
}


class _Bytes:
    """A file without its name, so that content alone decides the format, and a disk's errors stay `OSError`."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self.read, self.tell = file.read, file.tell

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._file.seek(offset, whence)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            return -errno.EINVAL  # a damaged index points outside any possible file


@contextmanager
def open_media(path: Path, device: HWAccel | None = None) -> Iterator[InputContainer]:
    """Tags are read as Latin-1, which loses no byte; `tag` gives their text."""
    with path.open("rb") as file:
        head = file.peek(1024)[:1024]
        if not head:
            raise UnreadableVideo("the file is empty")
        try:
            container = av.open(
                _Bytes(file), "r", container_options=_OPEN_OPTIONS, metadata_encoding="latin-1", hwaccel=device
            )
        except MemoryError:
            raise
        except av.FFmpegError as error:
            raise UnreadableVideo(_why_unopened(head)) from error
        with container:
            yield container


def choose_video(container: InputContainer) -> VideoStream:
    """The track that holds the film: not a cover or thumbnails; then a full-length one, the largest, the default."""
    tracks = [track for track in container.streams.video if not track.disposition & _NOT_THE_FILM]
    if not tracks:
        raise UnreadableVideo("the file holds only audio" if container.streams.audio else "the file has no video track")
    decodable = [track for track in tracks if track.codec_context is not None]
    if not decodable:
        raise UnreadableVideo("the video is in a codec that FFmpeg cannot decode")
    longest_s = max(_length_s(track) for track in decodable)
    return max(
        decodable,
        key=lambda track: (
            track.width > 0 and track.frames != 1,
            not 0 < _length_s(track) < longest_s / 2,
            track.width * track.height,
            bool(track.disposition & Disposition.default),
        ),
    )


def tag(name: str, *holders: InputContainer | av.stream.Stream) -> str | None:
    """The first holder's tag of that name. Old files hold Windows-1252 where the format asks for UTF-8."""
    for holder in holders:
        for key, value in holder.metadata.items():
            if key.lower() == name and value:
                try:
                    return value.encode("latin-1").decode()
                except UnicodeDecodeError:
                    return value.encode("latin-1").decode("cp1252", "replace")
    return None


def check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise UnreadableVideo(
            f"frames of {width}×{height} are past the limit of {MAX_SIDE} pixels a side and {MAX_PIXELS:,} in all"
        )


def check_duration(duration_s: float) -> None:
    if duration_s > MAX_DURATION_S:
        raise UnreadableVideo(
            f"the video lasts {duration_s / 3600:.1f} hours or more, past the limit of {MAX_DURATION_S // 3600} hours"
        )


def _length_s(track: VideoStream) -> float:
    if clock := re.fullmatch(r"(\d+):(\d+):(\d+(?:\.\d+)?)", tag("duration", track) or ""):  # Matroska's way
        return float(clock[1]) * 3600 + float(clock[2]) * 60 + float(clock[3])
    return float((track.duration or 0) * (track.time_base or 0))


def _why_unopened(head: bytes) -> str:
    if b"\0" not in head and any(mark in head for mark in _PLAYLIST_MARKS):
        return "the file is a playlist or script that points to other media, and those are never opened"
    if head[4:8] in (b"ftyp", b"mdat", b"wide"):
        return "the MP4 or QuickTime index (moov) is missing or damaged; the recording or upload probably stopped early"
    return "the file is not in a known media format, or its header is damaged"
