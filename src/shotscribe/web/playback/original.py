"""Finds a video's own file, and works out whether a browser can play it without a transcode."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import BinaryIO

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from archive.errors import ArchiveError, UnusableObject
from archive.identity import compare
from archive.library import Archive
from archive.object_files import open_object
from archive.sidecar import Sidecar, Video
from archive.stores.base import Entry, Store
from ingest.errors import UnreadableVideo
from ingest.reading.container import TAG_OPTIONS, choose_video
from ingest.reading.headers import read_track_header
from ingest.reading.headers.track import Rectangle

MAX_START_OFFSET_S = 0.02
# By container: the media type, and the video and audio codecs that current browsers decode in it.
_BROWSER_FORMATS = {
    "mov": ("video/mp4", {"h264", "av1", "vp9"}, {"aac", "mp3", "opus", "flac"}),
    "matroska": ("video/webm", {"vp8", "vp9", "av1"}, {"vorbis", "opus"}),
}


class Unplayable(Exception):
    """The video can't be played. The message gives the cause and any remedy."""


class OutsideVideosRoot(Unplayable):
    """The video was annotated from a place outside the videos root, so it isn't served."""


@dataclass(frozen=True)
class Crop:
    """The part of each frame that the wrapper says to show."""

    area: Rectangle
    frame_size: tuple[int, int]  # width and height before the crop
    pixel_aspect: Fraction | None  # only where FFmpeg's is wrong because it ignores the crop

    def oriented(self, rotation_deg: int, mirrored: bool) -> "Crop":
        """Return the same crop for frames that have been mirrored and then turned clockwise."""
        (left, top, width, height), (frame_width, frame_height) = self.area, self.frame_size
        left, aspect = frame_width - left - width if mirrored else left, self.pixel_aspect
        for _ in range(rotation_deg // 90):
            left, top, width, height = frame_height - top - height, left, height, width
            frame_width, frame_height, aspect = frame_height, frame_width, aspect and 1 / aspect
        return Crop(Rectangle(left, top, width, height), (frame_width, frame_height), aspect)


@dataclass(frozen=True)
class Tracks:
    """The stream indexes to play, and how the picture is to be shown."""

    video: int  # the one that was annotated
    audio: int | None
    crop: Crop | None
    media_type: str | None  # None unless browsers play the file, and on the sidecar's clock


@dataclass(frozen=True)
class SourceVideo:
    """One version of a video file in a store, with the facts from its sidecar."""

    store: Store
    entry: Entry
    facts: Video
    has_changed: bool = False  # since it was annotated

    @property
    def format_options(self) -> dict[str, str]:
        """FFmpeg options that allow only the annotated format, so that no file can act as a playlist."""
        return {"format_whitelist": self.facts.container or "mov,matroska"}

    def tracks(self) -> Tracks:
        return _probe(self)

    def browser_media_type(self) -> str | None:
        """Return the media type under which browsers play the file, or None if it needs a transcode."""
        return self.tracks().media_type if self.facts.container in _BROWSER_FORMATS else None

    def __hash__(self) -> int:
        return hash(self.entry)


def find_source_video(archive: Archive, sidecar: Sidecar) -> SourceVideo:
    """Find a sidecar's video, even if renamed. The sidecar's URI is never opened, as it may lie outside the root."""
    source = sidecar.source
    try:
        archive.videos.local_path(source.key)  # refuses a link that leads out of the root
        found = compare(archive, source)
        if found.moved_to and (moved := archive.videos.stat(found.moved_to.key)):
            archive.videos.local_path(moved.key)
            return SourceVideo(archive.videos, moved, sidecar.video)
    except UnusableObject as error:
        raise Unplayable(f"{error}.") from error
    watched = archive.is_under_videos_root(source.key, source.uri)
    if entry := found.entry:
        # Until a sidecar has an identity, only the size can tell a copy of its file from another video.
        is_same = found.state == "same" or (source.identity is None and entry.size == source.bytes)
        if is_same or watched:
            return SourceVideo(archive.videos, entry, sidecar.video, has_changed=not is_same)
    if watched:
        raise Unplayable("The video file has been moved or deleted since it was annotated.")
    raise OutsideVideosRoot("This video is outside the videos root, and nothing outside it is served.")


def forget_tracks() -> None:
    """Empty the cache of opened files, which holds their keys and facts."""
    _probe.cache_clear()


@lru_cache(maxsize=1024)
def _probe(original: SourceVideo) -> Tracks:
    """Open the file to choose its tracks and to read the wrapper's crop."""
    options = original.format_options | {"protocol_whitelist": "none"}
    try:
        with (
            open_object(original.store, original.entry) as file,
            av.open(file, "r", container_options=options, **TAG_OPTIONS) as container,
        ):
            video = choose_video(container)
            audio = next((track.index for track in container.streams.audio if _has_sound(track)), None)
            crop = _read_crop(file, container, video)
            return Tracks(
                video.index, audio, crop, None if crop else _browser_media_type(container, video, original.facts)
            )
    except av.FFmpegError as error:
        raise Unplayable(f"The video file can't be opened: {error.strerror}.") from error
    except ArchiveError as error:
        raise Unplayable(f"The video file can't be read: {error}.") from error
    except UnreadableVideo as error:
        raise Unplayable(f"The video file can't be played: {error}.") from error


def _read_crop(file: BinaryIO, container: InputContainer, video: VideoStream) -> Crop | None:
    header, size = read_track_header(file, container, video), (video.codec_context.width, video.codec_context.height)
    area = header.display_area
    return Crop(area, size, header.pixel_aspect) if area and area.crops(*size) else None


def _has_sound(track: av.AudioStream) -> bool:
    """Return whether a track can be decoded. A transport stream may list one that carries nothing."""
    return track.codec_context is not None and track.codec_context.sample_rate > 0


def _browser_media_type(container: InputContainer, video: VideoStream, facts: Video) -> str | None:
    media_type, video_codecs, audio_codecs = _BROWSER_FORMATS.get(facts.container, (None, set[str](), set[str]()))
    sound = [track.codec_context and track.codec_context.codec.canonical_name for track in container.streams.audio]
    is_8_bit_420 = video.codec_context.pix_fmt in ("yuv420p", "yuvj420p")
    decodes = facts.codec in video_codecs and is_8_bit_420 and set(sound) <= audio_codecs
    as_annotated = len(container.streams.video) == 1 and not (facts.interlaced or facts.hdr or facts.mirrored)
    # Browsers disagree on where a late start lies, and can't seek in a file that states no length.
    start_s = (video.start_time or 0) * float(video.time_base or 0)
    seeks = facts.complete and bool(container.duration) and abs(start_s) <= MAX_START_OFFSET_S
    return media_type if decodes and as_annotated and seeks else None
