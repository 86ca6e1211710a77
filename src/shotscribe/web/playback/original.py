"""A video file under the videos root, and whether a browser can play it as it is."""

from dataclasses import dataclass
from functools import lru_cache

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from archive.errors import Unusable
from archive.library import Archive
from archive.sidecar import Sidecar, Video
from archive.stores.base import Entry, Store
from ingest.errors import UnreadableVideo
from ingest.reading.container import choose_video

SAME_START_S = 0.02
NETWORK_TIMEOUT_S = 30
# By container: the media type, and the video and audio codecs that current browsers decode in it.
_NATIVE = {
    "mov": ("video/mp4", {"h264", "av1", "vp9"}, {"aac", "mp3", "opus", "flac"}),
    "matroska": ("video/webm", {"vp8", "vp9", "av1"}, {"vorbis", "opus"}),
}


class Unplayable(Exception):
    """The message says why, and what would mend it."""


class Elsewhere(Unplayable):
    pass


@dataclass(frozen=True)
class Tracks:
    video: int  # the one that was annotated
    audio: int | None
    media_type: str | None  # None unless browsers play the file, and on the sidecar's clock


@dataclass(frozen=True)
class Original:
    store: Store
    entry: Entry
    facts: Video

    def opening(self) -> tuple[str, dict[str, str]]:
        """An address and options for FFmpeg. They allow one format, so that no file can act as a playlist."""
        address = self.store.source(self.entry.key)
        options = {"format_whitelist": self.facts.container or "mov,matroska"}
        if address.startswith("/"):
            return f"file:{address}", options | {"protocol_whitelist": "file"}
        network = {"protocol_whitelist": "http,https,httpproxy,tcp,tls", "rw_timeout": f"{NETWORK_TIMEOUT_S}000000"}
        return address, options | network | {"reconnect": "1"}

    def tracks(self) -> Tracks:
        return _probe(self)

    def native_type(self) -> str | None:
        """The media type under which browsers play it. Most formats are ruled out without opening the file."""
        return self.tracks().media_type if self.facts.container in _NATIVE else None

    def __hash__(self) -> int:
        return hash(self.entry)


def find_original(archive: Archive, sidecar: Sidecar) -> Original:
    """The file that a sidecar describes. The address in the sidecar is never opened: it may lie outside the root."""
    source = sidecar.source
    try:
        archive.videos.source(source.key)
        entry = archive.videos.stat(source.key)
    except Unusable as error:
        raise Unplayable(f"{error}.") from error
    watched = archive.watches(source.key, source.uri)
    if entry and (watched or entry.size == source.bytes):
        return Original(archive.videos, entry, sidecar.video)
    if watched:
        raise Unplayable("The video file has been moved or deleted since it was annotated.")
    raise Elsewhere("This video is outside the videos root, and nothing outside it is served.")


@lru_cache(maxsize=1024)
def _probe(original: Original) -> Tracks:
    address, options = original.opening()
    try:
        with av.open(address, container_options=options, metadata_encoding="latin-1") as container:
            video = choose_video(container)
            audio = next((track.index for track in container.streams.audio if _has_sound(track)), None)
            return Tracks(video.index, audio, _native_type(container, video, original.facts))
    except av.FFmpegError as error:  # its own text holds the address, which on S3 is signed
        raise Unplayable(f"The video file can't be opened: {error.strerror}.") from error
    except UnreadableVideo as error:
        raise Unplayable(f"The video file can't be played: {error}.") from error


def _has_sound(track: av.AudioStream) -> bool:
    """A transport stream may list a track that carries nothing."""
    return track.codec_context is not None and track.sample_rate > 0


def _native_type(container: InputContainer, video: VideoStream, facts: Video) -> str | None:
    media_type, video_codecs, audio_codecs = _NATIVE.get(facts.container, (None, set[str](), set[str]()))
    sound = [track.codec_context and track.codec_context.codec.canonical_name for track in container.streams.audio]
    decodes = facts.codec in video_codecs and video.pix_fmt in ("yuv420p", "yuvj420p") and set(sound) <= audio_codecs
    as_annotated = len(container.streams.video) == 1 and not (facts.interlaced or facts.hdr or facts.mirrored)
    # Browsers disagree on where a late start lies, and can't seek in a file that states no length.
    start_s = float((video.start_time or 0) * (video.time_base or 0))
    seeks = facts.complete and bool(container.duration) and abs(start_s) <= SAME_START_S
    return media_type if decodes and as_annotated and seeks else None
