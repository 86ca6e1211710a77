"""Open a media file safely, read its packets and tags, and choose its video track."""

import errno
import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.packet import Packet
from av.stream import Disposition
from av.video.stream import VideoStream

from ingest.errors import UnreadableVideo

MAX_SIDE = 16_384
MAX_PIXELS = 8192 * 8192
MAX_DURATION_S = 72 * 3600
MAX_CONSECUTIVE_READ_ERRORS = 100
DECODER_OPTIONS = {"max_pixels": str(2 * MAX_PIXELS)}  # twice, as decoders count their padding too

# Keyword arguments for `av.open` that keep a tag's undecodable bytes. PyAV 19 always does, and has no such argument.
TAG_OPTIONS: dict[str, Any] = {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}

_READ_BYTES = 1 << 18  # at a time, as each read must wait for the interpreter
_PLAYLIST_SIGNATURES = (b"#EXTM3U", b"ffconcat", b"<MPD", b"<ASX", b"[playlist]", b"v=0")
_STILL_DISPOSITIONS = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
# These demuxers exist to open other files or addresses.
_INDIRECT_FORMATS = {"concat", "dash", "hls", "image2", "imf", "lavfi", "rtp", "rtsp", "sap", "sdp", "vobsub"}
_OPEN_OPTIONS = {
    "format_whitelist": ",".join(sorted(av.formats_available - _INDIRECT_FORMATS)),
    "protocol_whitelist": "none",  # no such protocol: FFmpeg can read only what we hand it
    "merge_pmt_versions": "1",  # a transport stream's picture may move to another PID where recordings join
}
# These formats have no complete list of their streams, so FFmpeg learns of one only on meeting its packets.
_HEADERLESS_FORMATS = {"flv", "mpeg", "mpegts"}
_PROBE_WHOLE_FILE = {
    "probesize": str(2**60),
    "analyzeduration": str(2**60),
    "scan_all_pmts": "1",
    "fflags": "+nobuffer",  # otherwise every probed packet stays in memory
}
# The format is unknown until the file is open, so every demuxer is offered the options meant for transport streams.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)


class _NamelessFile:
    """Hides a file's name from FFmpeg, so that content alone decides the format. Disk errors stay `OSError`."""

    def __init__(self, file: io.BufferedReader, on_read: Callable[[], None] | None) -> None:
        self._file, self._on_read = file, on_read
        self.tell = file.tell

    def read(self, size: int) -> bytes:
        if self._on_read:
            self._on_read()
        return self._file.read(size)

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._file.seek(offset, whence)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            return -errno.EINVAL  # a damaged index points outside any possible file


@contextmanager
def open_media(
    path: Path, device: HWAccel | None = None, late_streams: bool = False, heartbeat: Callable[[], None] | None = None
) -> Iterator[InputContainer]:
    """Open a file for reading, or raise `UnreadableVideo` with the cause.

    FFmpeg lists the streams of a file's first seconds. With `late_streams`, those that first appear later are listed
    too, which costs an extra read of the whole file in the formats that allow such streams. `heartbeat` is called
    for each block of that read, so that it isn't taken for a hang.
    """
    with path.open("rb") as file:
        with _open(file, _OPEN_OPTIONS, device) as container:
            if not (late_streams and may_have_late_streams(container)):
                yield container
                return
        with _open(file, _OPEN_OPTIONS | _PROBE_WHOLE_FILE, device, heartbeat) as container:
            container.seek(0, unsupported_byte_offset=True)
            yield container


def open_file(file: io.BufferedReader) -> InputContainer:
    """Open a seekable file object as `open_media` does a path."""
    return _open(file, _OPEN_OPTIONS, None)


def may_have_late_streams(container: InputContainer) -> bool:
    """Whether the format lets a stream first appear in mid-file."""
    return container.format.name in _HEADERLESS_FORMATS


def demux(
    container: InputContainer, on_error: Callable[[av.FFmpegError, int], None] | None = None
) -> "Iterator[Packet[Any]]":
    """Yield the packets of all listed streams in file order, without PyAV's final flush packets.

    Reading goes on after an error, up to `MAX_CONSECUTIVE_READ_ERRORS`. `on_error` gets each error and its number in
    the run. A packet can be empty, which in Theora repeats the picture.
    """
    errors = 0
    while errors < MAX_CONSECUTIVE_READ_ERRORS:
        try:
            for packet in container.demux():
                if packet.size:
                    errors = 0
                if packet.size or packet.pts is not None:
                    yield packet
            return
        except IndexError:  # at the end of the file, PyAV 18 tries to flush streams that it never listed
            return
        except MemoryError:
            raise
        except av.FFmpegError as error:
            errors += 1
            if on_error:
                on_error(error, errors)


def choose_video(container: InputContainer) -> VideoStream:
    """Return the main video track: never a cover or thumbnails; a full-length one, then the largest, the default."""
    tracks = [track for track in container.streams.video if not track.disposition & _STILL_DISPOSITIONS]
    if not tracks:
        raise UnreadableVideo("the file holds only audio" if container.streams.audio else "the file has no video track")
    decodable = [track for track in tracks if track.codec_context is not None]
    if not decodable:
        raise UnreadableVideo("the video is in a codec that FFmpeg cannot decode")
    longest_s = max(_duration_s(track) for track in decodable)
    return max(
        decodable,
        key=lambda track: (
            track.codec_context.width > 0 and track.frames != 1,
            not 0 < _duration_s(track) < longest_s / 2,
            track.codec_context.width * track.codec_context.height,
            bool(track.disposition & Disposition.default),
        ),
    )


def tag(name: str, *holders: InputContainer | av.stream.Stream) -> str | None:
    """Return the first holder's tag of that name. Bytes that aren't UTF-8 are read as Windows-1252."""
    for holder in holders:
        for key, value in holder.metadata.items():
            if key.lower() == name and value:
                stored = value.encode(errors="surrogateescape")
                try:
                    return stored.decode()
                except UnicodeDecodeError:
                    return stored.decode("cp1252", "replace")
    return None


def check_size(width: int, height: int) -> None:
    """Raise `UnreadableVideo` if frames of this size are past the limits."""
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise UnreadableVideo(
            f"frames of {width}×{height} are past the limit of {MAX_SIDE} pixels a side and {MAX_PIXELS:,} in all"
        )


def check_duration(duration_s: float) -> None:
    """Raise `UnreadableVideo` if a video of this length is past the limit."""
    if duration_s > MAX_DURATION_S:
        raise UnreadableVideo(
            f"the video lasts {duration_s / 3600:.1f} hours or more, past the limit of {MAX_DURATION_S // 3600} hours"
        )


def _open(
    file: io.BufferedReader,
    options: dict[str, str],
    device: HWAccel | None,
    heartbeat: Callable[[], None] | None = None,
) -> InputContainer:
    file.seek(0)
    head = file.read(1024)
    if not head:
        raise UnreadableVideo("the file is empty")
    file.seek(0)
    try:
        source = _NamelessFile(file, heartbeat)
        opened = av.open(source, "r", container_options=options, buffer_size=_READ_BYTES, hwaccel=device, **TAG_OPTIONS)
        return cast(InputContainer, opened)
    except MemoryError:
        raise
    except av.FFmpegError as error:
        raise UnreadableVideo(_explain_open_failure(head)) from error


def _duration_s(track: VideoStream) -> float:
    if clock := re.fullmatch(r"(\d+):(\d+):(\d+(?:\.\d+)?)", tag("duration", track) or ""):  # Matroska's way
        return float(clock[1]) * 3600 + float(clock[2]) * 60 + float(clock[3])
    return float((track.duration or 0) * (track.time_base or 0))


def _explain_open_failure(head: bytes) -> str:
    if b"\0" not in head and any(mark in head for mark in _PLAYLIST_SIGNATURES):
        return "the file is a playlist or script that points to other media, and those are never opened"
    if head[4:8] in (b"ftyp", b"mdat", b"wide"):
        return "the MP4 or QuickTime index (moov) is missing or damaged; the recording or upload probably stopped early"
    return "the file is not in a known media format, or its header is damaged"
