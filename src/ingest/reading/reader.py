"""Decode a video's frames in order, with their times, and measure its facts on the way."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, cast

import av
import cv2
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.format import Flags
from av.packet import Packet
from av.video.frame import VideoFrame

from ingest.errors import UnreadableVideo
from ingest.reading.avi import AviIndex
from ingest.reading.clock import Clock
from ingest.reading.colour import hdr_kind
from ingest.reading.container import (
    DECODER_OPTIONS,
    MAX_CONSECUTIVE_READ_ERRORS,
    check_duration,
    check_size,
    choose_video,
    demux,
    may_have_late_streams,
    open_media,
    tag,
)
from ingest.reading.damage import DamageTracker
from ingest.reading.filters import Cropper
from ingest.reading.headers import read_track_header
from ingest.reading.picture import Orientation, Picture
from ingest.reading.skipped_frame import SkippedFrame
from ingest.reading.skipping import make_frame_skipper
from ingest.reading.timecode import StartTimecode, read_start_timecode
from ingest.results import VideoFacts

_MIN_FRAME_THREADS = 10  # each holds a packet, so that the cores have work while a frame is shrunk
_MAX_SLICE_THREADS = 16  # FFmpeg's own limit
_MAX_UNSLICED_PIXELS = 720 * 608  # one thread decodes such MPEG-2 as fast as it can be analysed


@dataclass(frozen=True, slots=True)
class Frame:
    """One frame of a video, numbered from 0."""

    index: int
    time_s: float
    picture: Picture
    skipped: SkippedFrame | None = None  # if it was not decoded; its picture is that of the frame before


class _TimedFrame(NamedTuple):
    """A decoded frame with its pixel aspect ratio and the file's own timestamp for it."""

    decoded: VideoFrame
    aspect: Fraction
    stamp_s: float | None
    skipped: SkippedFrame | None = None


@contextmanager
def open_video(
    path: Path, skip_frames: bool = False, device: HWAccel | None = None, heartbeat: Callable[[], None] | None = None
) -> Iterator["VideoReader"]:
    """Open a file's main video track for one pass. `heartbeat` is called during long reads that give no frames."""
    with ExitStack() as exits:
        container = exits.enter_context(open_media(path, device))
        if not container.streams.video and may_have_late_streams(container):
            container = exits.enter_context(open_media(path, device, late_streams=True, heartbeat=heartbeat))
        yield VideoReader(path, container, skip_frames, heartbeat)


class VideoReader:
    """Iterates once over a video's frames. After that, until the file closes, `facts` and `warnings` are final."""

    def __init__(
        self,
        path: Path,
        container: InputContainer,
        skip_frames: bool,
        heartbeat: Callable[[], None] | None,
    ) -> None:
        self.may_skip = True  # whether skipping frames is worthwhile for now
        self._path, self._container, self._heartbeat = path, container, heartbeat
        self._track = track = choose_video(container)
        self._decoder = track.codec_context
        self._time_base = track.time_base
        self._rates = [track.guessed_rate, track.average_rate, self._decoder.framerate]
        self.nominal_rate = next((Fraction(rate) for rate in self._rates if rate and rate <= 300), Fraction(25))
        step_s = float(1 / self.nominal_rate)
        self._is_stream = bool(container.format.flags & cast(int, Flags.ts_discont.value))
        # Ogg's stamps count frames, so a gap in them is a held picture.
        self._clock = Clock(step_s, may_jump=self._is_stream and container.format.name != "ogg")
        self._empty_packets_repeat = (
            self._decoder.name == "theora"
        )  # where an empty packet means the same picture again
        self._damage = DamageTracker(container, track, step_s)
        self._avi = AviIndex(track) if container.format.name == "avi" else None
        self._skipper = make_frame_skipper(container, track, self.nominal_rate) if skip_frames else None
        check_size(self._decoder.width, self._decoder.height)
        check_duration(self._damage.stated_duration_s)
        with path.open("rb") as file:
            self._header = read_track_header(file, container, track)
        self._cropper = Cropper(self._header.display_area)
        # A wrapper's pixel shape overrides the codec's; otherwise the codec's is followed, as it can change midway.
        stated_aspect = self._header.pixel_aspect or track.sample_aspect_ratio
        self._fixed_aspect = stated_aspect if stated_aspect != self._decoder.sample_aspect_ratio else None
        self._open_decoder()
        self._first: VideoFacts | None = None
        self._timecode: StartTimecode | None = None
        self._count = 0
        self._interlaced = 0

    def __iter__(self) -> Iterator[Frame]:
        orientation = Orientation()
        for current, following in pairwise(chain(self._decode(), [None])):
            assert current is not None
            decoded, aspect, _, skipped = current
            check_size(decoded.width, decoded.height)
            if not self._count:  # read once: side data ties a frame in a cycle that only the garbage collector frees
                orientation = Orientation.of(decoded)
                self._first = self._first_facts(Picture(decoded, aspect, orientation))
                self._timecode = read_start_timecode(self._container, self._track, decoded, self._header.timecode_rate)
            time_s = self._place(current, following.stamp_s if following else None)
            self._count += 1
            picture = Picture(decoded, aspect, orientation, decoded.interlaced_frame and not self._clock.in_pulldown)
            self._interlaced += picture.interlaced
            yield Frame(self._count - 1, time_s, picture, skipped)
        if not self._count:
            raise UnreadableVideo("no frame of the video could be decoded: it is empty, damaged or encrypted")
        if self._count == 1 and self._container.format.name.endswith("_pipe"):
            raise UnreadableVideo("the file is a still image, not a video")
        if may_have_late_streams(self._container):
            self._count_late_tracks()

    @property
    def facts(self) -> VideoFacts:
        assert self._first is not None, "no frame has been read"
        rate = self._clock.rate(self._rates)
        return replace(
            self._first,
            duration_s=self._clock.end_s,
            frame_count=self._count,
            frame_rate=f"{rate.numerator}/{rate.denominator}",
            start_timecode=self._timecode.at_rate(rate) if self._timecode else None,
            complete=not self._damage.warnings(self._clock.end_s),
            variable_frame_rate=self._clock.variable,
            interlaced=2 * self._interlaced > self._count,
        )

    @property
    def warnings(self) -> list[str]:
        found = self._damage.warnings(self._clock.end_s)
        if jumps_s := self._clock.jumps_s:
            times = "once, at" if len(jumps_s) == 1 else f"{len(jumps_s)} times, first at"
            found.append(f"the file's clock restarts or jumps {times} {jumps_s[0]:.2f} s; times run on across it")
        return found

    def _count_late_tracks(self) -> None:
        """Count the audio and subtitle tracks again, with those that first appear in mid-file."""
        assert self._first is not None
        with open_media(self._path, late_streams=True, heartbeat=self._heartbeat) as container:
            streams = container.streams
            self._first = replace(self._first, audio_tracks=len(streams.audio), subtitle_tracks=len(streams.subtitles))

    def _open_decoder(self) -> None:
        if self._empty_packets_repeat:  # a repeat needs its frame at once
            self._decoder.thread_count = 1
        elif self._decoder.name in ("mpeg1video", "mpeg2video"):
            # Each thread takes an equal part of a frame. FFmpeg would add one to the cores, and wait for that part.
            is_small = self._decoder.width * self._decoder.height <= _MAX_UNSLICED_PIXELS
            self._decoder.thread_count = 1 if is_small else min(cv2.getNumberOfCPUs(), _MAX_SLICE_THREADS)
        else:
            self._decoder.thread_count = _MIN_FRAME_THREADS if (os.cpu_count() or 1) < _MIN_FRAME_THREADS else 0
        self._decoder.thread_type, self._decoder.options = "AUTO", dict(DECODER_OPTIONS)
        try:
            self._decoder.open()
        except (MemoryError, BlockingIOError):  # no memory, or no threads: the machine's fault
            raise
        except av.FFmpegError as error:
            raise UnreadableVideo(f"the {self._decoder.name} video's header is damaged or unsupported") from error

    def _packets(self) -> "Iterator[Packet[Any] | None]":
        """Yield the video packets to decode, then None to drain the decoder."""
        for packet in demux(self._container, self._on_read_error):
            if packet.size:
                yield from self._filter_packet(packet)
            elif self._empty_packets_repeat and packet.stream_index == self._track.index:
                yield packet
        yield None

    def _on_read_error(self, error: av.FFmpegError, consecutive: int) -> None:
        if consecutive == 1:
            self._damage.record_fault(self._clock.end_s)
        if consecutive == MAX_CONSECUTIVE_READ_ERRORS:
            self._damage.record_stop(str(error.strerror).lower())

    def _filter_packet(self, packet: "Packet[Any]") -> "list[Packet[Any]]":
        """Check any track's packet for damage and time, and return it in a list if it should be decoded."""
        ours = packet.stream_index == self._track.index
        if ours and self._avi and self._avi.restamp(packet):
            self._damage.record_fault(self._clock.end_s)
        if self._is_stream and not ours and packet.pts is not None and (unit := packet.time_base):
            self._clock.cover(packet.pts * unit.numerator / unit.denominator)
        self._damage.check_packet(packet, self._clock.end_s)
        # Half a packet fails in the decoder, and its threads then drop the good frames behind it.
        usable = ours and (self._is_stream or not packet.is_corrupt)
        return [packet] if usable and not self._skips_packet(packet) else []

    def _skips_packet(self, packet: "Packet[Any]") -> bool:
        if not self._skipper:
            return False
        undamaged = not self._damage.found and not self._clock.jumps_s
        whole_frames = self._count > 0 and (self._skipper.skips_interlaced or not self._interlaced)
        steady = not self._clock.in_pulldown  # else a frame's flags differ from those of the one before
        return self._skipper.should_skip(packet, allowed=undamaged and whole_frames and steady and self.may_skip)

    def _decode(self) -> Iterator[_TimedFrame]:
        """Yield the frames in display order. A skipped or repeated frame carries the picture before it."""
        last: _TimedFrame | None = None
        for packet in self._packets():
            if packet is not None and not packet.size:
                if last:
                    yield last._replace(stamp_s=self._seconds(packet.pts))
                continue
            try:
                frames = self._decoder.decode(packet)
            except MemoryError:
                raise
            except av.FFmpegError as error:
                if isinstance(error, BlockingIOError):  # an earlier error has jammed the decoder
                    self._decoder.flush_buffers()
                if self._count or not self._is_stream:  # a recording of a broadcast begins between keyframes
                    self._damage.record_fault(self._clock.end_s)
                continue
            for frame in frames:
                for skipped in self._skipper.pop_skipped_before(frame.pts) if self._skipper else ():
                    if last:
                        yield last._replace(stamp_s=self._seconds(skipped.stamp), skipped=skipped)
                last = _TimedFrame(self._cropper.crop(frame), self._pixel_aspect(), self._stamp_s(frame))
                yield last

    def _pixel_aspect(self) -> Fraction:
        aspect = self._fixed_aspect or self._decoder.sample_aspect_ratio
        return Fraction(aspect) if aspect and 0.1 <= float(aspect) <= 10 else Fraction(1)

    def _place(self, timed: _TimedFrame, next_stamp_s: float | None) -> float:
        """Return a frame's time in seconds, and record any damage that the time shows."""
        frame, due_s = timed.decoded, self._clock.end_s
        time_s = self._clock.place(timed.stamp_s, next_stamp_s, self._duration_s(timed.skipped or frame))
        if self._clock.dropped_out:
            self._damage.record_fault(due_s)
        self._damage.check_frame(None if timed.skipped else frame, time_s, time_s - due_s)
        check_duration(time_s)
        return time_s

    def _stamp_s(self, frame: VideoFrame) -> float | None:
        """Return a frame's timestamp. AVI uses `dts`, as FFmpeg guesses its `pts` wrongly for reordered frames."""
        return self._seconds(frame.dts if self._avi else frame.best_effort_timestamp)

    def _duration_s(self, frame: VideoFrame | SkippedFrame) -> float | None:
        duration_s = self._seconds(frame.duration)
        return duration_s if duration_s and duration_s > 0.0015 else None  # one tick of a fine clock is a placeholder

    def _seconds(self, ticks: int | None) -> float | None:
        unit = self._time_base
        return None if ticks is None or not unit else ticks * unit.numerator / unit.denominator

    def _first_facts(self, picture: Picture) -> VideoFacts:
        container = self._container
        return VideoFacts(
            duration_s=0.0,
            frame_count=0,
            frame_rate="",
            width=picture.size[0],
            height=picture.size[1],
            start_timecode=None,
            complete=False,
            container=container.format.name.split(",")[0],
            codec=self._decoder.codec.canonical_name,
            rotation_deg=picture.orientation.clockwise_deg,
            mirrored=picture.orientation.mirrored,
            hdr=hdr_kind(picture.decoded),
            audio_tracks=len(container.streams.audio),
            subtitle_tracks=len(container.streams.subtitles),
            title=tag("title", container),
        )
