"""Decode a file's audio to 16 kHz, one second at a time, as mono downmixes or as separate channels."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import langcodes
import numpy as np
from av.audio.frame import AudioFrame
from av.audio.stream import AudioStream
from av.packet import Packet
from av.stream import Disposition, Stream
from numpy.typing import NDArray

from ingest.reading.container import open_media, tag
from ingest.sound.timeline import ticks_to_seconds, timed_packets

SAMPLE_RATE = 16_000
MAX_SILENT_PEAK = 10 ** (-66 / 20)  # above the dither of an unused track
COMMENTARY_DISPOSITIONS = Disposition.comment | Disposition.visual_impaired | Disposition.descriptions

Samples = NDArray[np.float32]
Soundtrack = tuple[int, ...]  # one track's stream index, or those of a left and a right mono track

_MAX_DRIFT_S = 0.06  # timestamps are rounded and jitter, so samples are counted until the two differ by this
_BUFFERED_SECONDS = 6  # held while other tracks catch up
_DOWNMIX_WEIGHTS = {"FC": 1.0, "LFE": 0.0}  # dialogue is in the centre
_DEFAULT_DOWNMIX_WEIGHT = 0.5


class Channel(NamedTuple):
    """One channel of a file's audio."""

    track: int  # the stream's index
    number: int  # from 0


class AudioTrack(NamedTuple):
    """What a file's header says of an audio track."""

    language: str | None
    channel_names: tuple[str, ...]  # such as FL and LFE; often only FFmpeg's guess from the count
    is_commentary: bool  # or audio description


class MonoSecond(NamedTuple):
    """One second of a soundtrack, mixed to mono."""

    soundtrack: Soundtrack
    start_s: int
    samples: Samples  # [SAMPLE_RATE]


class AudioReader:
    """Reads a file's audio on the picture's clock. Each read is one pass over the file, in bounded memory.

    With `late_streams`, tracks that first appear in mid-file are found too, by a search of the file during which
    `heartbeat` is called.
    """

    def __init__(
        self, path: Path, duration_s: float, late_streams: bool = False, heartbeat: Callable[[], None] | None = None
    ) -> None:
        self._duration_s = duration_s
        self._first_errors_s: dict[int, float] = {}  # by track
        with open_media(path) as container:
            listed_count = len(container.streams.audio)
        with open_media(path, late_streams=late_streams, heartbeat=heartbeat) as container:
            has_late_tracks = len(container.streams.audio) > listed_count
            self._open = partial(open_media, path, late_streams=has_late_tracks, heartbeat=heartbeat)
            streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
            self.tracks = {stream.index: _describe_track(stream) for stream in streams}
            self.soundtracks = _group_soundtracks(streams)
            self._undecodable = bool(container.streams.audio) and not streams

    def read_mono(self, soundtracks: Sequence[Soundtrack]) -> Iterator[MonoSecond]:
        """Yield a downmix of each soundtrack. Seconds without data are left out, and order isn't guaranteed."""
        silence = np.zeros(SAMPLE_RATE, np.float32)
        for soundtrack, start_s, sides in self._decode(soundtracks, _downmix_to_sides):
            left, right = (sides.get(Channel(soundtrack[0], side), silence) for side in (0, 1))
            yield MonoSecond(soundtrack, start_s, mix_pair(left, right))

    def read_channels(self, tracks: Iterable[int]) -> Iterator[tuple[int, dict[Channel, Samples]]]:
        """Yield each second's start and the samples of those channels that have data in it, unmixed."""
        for _, start_s, channels in self._decode([tuple(tracks)], _split_channels):
            yield start_s, channels

    def warnings(self, tracks: Iterable[int]) -> list[str]:
        """Return warnings about the damage that reads have met in these tracks."""
        if self._undecodable:
            return ["the sound is in a codec that FFmpeg cannot decode"]
        if errors_s := [self._first_errors_s[track] for track in tracks if track in self._first_errors_s]:
            return [f"some of the sound could not be decoded, first near {max(min(errors_s), 0):.2f} s"]
        return []

    def _decode(
        self,
        groups: Sequence[tuple[int, ...]],
        to_channels: Callable[[tuple[int, ...], int, AudioFrame], dict[Channel, Samples]],
    ) -> Iterator[tuple[tuple[int, ...], int, dict[Channel, Samples]]]:
        """Yield (group, start_s, channels) for each second of each group of tracks."""
        if not any(groups):
            return
        with self._open() as container:
            buffers = [_SecondsBuffer(group, self._duration_s) for group in groups]
            streams = {stream.index: stream for stream in container.streams.audio}
            decoders = {
                index: _TrackDecoder(streams[index], buffer, partial(to_channels, buffer.tracks, index))
                for buffer in buffers
                for index in buffer.tracks
            }
            for packet, offset_s in timed_packets(container, decoders):
                decoder = decoders[packet.stream_index]
                if not decoder.decode(packet, offset_s):
                    self._first_errors_s.setdefault(packet.stream_index, decoder.end_s)
                yield from decoder.buffer.release(keep=_BUFFERED_SECONDS)
            for decoder in decoders.values():
                with suppress(av.FFmpegError):  # recorded already, when its packets failed
                    decoder.flush()
            for buffer in buffers:
                yield from buffer.release(keep=0)


def is_silent(samples: Samples) -> bool:
    return bool(np.ptp(samples) < 2 * MAX_SILENT_PEAK)


def mix_pair(left: Samples, right: Samples) -> Samples:
    """Average two channels, inverting the right one if it is out of phase, since the sum would then be silent."""
    is_inverted = left @ right < -0.4 * (left @ left + right @ right)
    return (left - right if is_inverted else left + right) / 2


def language_tag(stream: Stream) -> str | None:
    """Return a stream's language as a BCP 47 tag. Containers hold ISO 639-2 codes, such as ger or deu for de."""
    code = tag("language", stream) or "und"
    return langcodes.standardize_tag(code) if langcodes.tag_is_valid(code) and code not in ("und", "mul") else None


def _describe_track(stream: AudioStream) -> AudioTrack:
    names = tuple(channel.name for channel in stream.codec_context.layout.channels)
    return AudioTrack(language_tag(stream), names, bool(stream.disposition & COMMENTARY_DISPOSITIONS))


def _group_soundtracks(tracks: list[AudioStream]) -> list[Soundtrack]:
    """Pair neighbouring mono tracks, as broadcast files store stereo. Default tracks come first, commentary last."""
    groups: list[list[AudioStream]] = []
    for track in tracks:
        if groups and len(groups[-1]) == 1 and _are_a_pair(groups[-1][0], track):
            groups[-1].append(track)
        else:
            groups.append([track])

    def rank(group: list[AudioStream]) -> tuple[bool, bool]:
        return bool(group[0].disposition & COMMENTARY_DISPOSITIONS), not group[0].disposition & Disposition.default

    return [tuple(track.index for track in group) for group in sorted(groups, key=rank)]


def _are_a_pair(left: AudioStream, right: AudioStream) -> bool:
    has_commentary = (left.disposition | right.disposition) & COMMENTARY_DISPOSITIONS
    is_same_language = tag("language", left) == tag("language", right)
    return is_same_language and not has_commentary and left.codec_context.channels == right.codec_context.channels == 1


class _SecondsBuffer:
    """Collects the samples of some tracks into whole seconds, by their times, whatever order they come in."""

    def __init__(self, tracks: tuple[int, ...], duration_s: float) -> None:
        self.tracks = tracks
        self._end = round(duration_s * SAMPLE_RATE)
        self._seconds: dict[int, dict[Channel, Samples]] = {}

    def add(self, start: int, channels: Mapping[Channel, Samples]) -> None:
        """Add samples that begin `start` samples after the first frame."""
        for channel, samples in channels.items():
            at, end = max(start, 0), min(start + len(samples), self._end)
            while at < end:
                second, offset = divmod(at, SAMPLE_RATE)
                count = min(SAMPLE_RATE - offset, end - at)
                stored = self._seconds.setdefault(second, {}).setdefault(channel, np.zeros(SAMPLE_RATE, np.float32))
                stored[offset : offset + count] += samples[at - start : at - start + count]
                at += count

    def release(self, keep: int) -> Iterator[tuple[tuple[int, ...], int, dict[Channel, Samples]]]:
        """Yield and forget all but the `keep` seconds that were begun last."""
        while len(self._seconds) > keep:
            second = next(iter(self._seconds))
            yield self.tracks, second, self._seconds.pop(second)


class _TrackDecoder:
    """Decodes one track. A run of frames with one format and no gap is resampled about a second at a time."""

    def __init__(
        self, stream: AudioStream, buffer: _SecondsBuffer, to_channels: Callable[[AudioFrame], dict[Channel, Samples]]
    ) -> None:
        self.buffer = buffer
        self.end_s = 0.0
        self._decoder, self._to_channels = stream.codec_context, to_channels
        self._format: tuple[str, str, int] | None = None
        self._fifo, self._resampler = av.AudioFifo(), av.AudioResampler()
        self._position = 0  # of the resampler's next sample

    def decode(self, packet: "Packet[Any]", offset_s: float) -> bool:
        """Decode a packet into the buffer. Return False if it is damaged."""
        try:
            for frame in self._decoder.decode(packet):
                stamp_s = ticks_to_seconds(frame.pts, packet)
                self._add(frame, self.end_s if stamp_s is None else stamp_s + offset_s)
        except MemoryError:
            raise
        except av.FFmpegError:
            self._format = None
            return False
        return True

    def flush(self) -> None:
        if (rest := self._fifo.read()) is not None:
            self._resample(rest)
        self._resample(None)

    def _add(self, frame: AudioFrame, time_s: float) -> None:
        sound_format = frame.format.name, frame.layout.name, frame.sample_rate
        if sound_format != self._format or abs(time_s - self.end_s) > _MAX_DRIFT_S:
            self.flush()
            self._fifo, self._resampler = av.AudioFifo(), av.AudioResampler("flt", rate=SAMPLE_RATE)
            self._format, self.end_s, self._position = sound_format, time_s, round(time_s * SAMPLE_RATE)
        frame.pts = None
        self._fifo.write(frame)
        self.end_s += frame.samples / frame.sample_rate
        if self._fifo.samples >= frame.sample_rate:
            self._resample(self._fifo.read())

    def _resample(self, frame: AudioFrame | None) -> None:
        if frame is not None:
            frame.pts = None
        for resampled in self._resampler.resample(frame):
            if resampled is not None and resampled.samples:
                self.buffer.add(self._position, self._to_channels(resampled))
                self._position += resampled.samples


def _split_channels(_: tuple[int, ...], track: int, frame: AudioFrame) -> dict[Channel, Samples]:
    return {Channel(track, number): samples for number, samples in enumerate(_planar_samples(frame))}


def _downmix_to_sides(soundtrack: Soundtrack, track: int, frame: AudioFrame) -> dict[Channel, Samples]:
    """Reduce a frame to its soundtrack's left and right sides, as channels 0 and 1. Surround becomes one side."""
    channels = _planar_samples(frame)
    if len(channels) > 2:
        weights = [_DOWNMIX_WEIGHTS.get(channel.name, _DEFAULT_DOWNMIX_WEIGHT) for channel in frame.layout.channels]
        channels = np.array([weights], np.float32) @ channels
    return {Channel(soundtrack[0], side): samples for side, samples in enumerate(channels, soundtrack.index(track))}


def _planar_samples(frame: AudioFrame) -> Samples:
    """Return [channels, samples] within -1 and 1. Damaged floating-point audio can hold any value."""
    interleaved = np.asarray(frame.to_ndarray(), np.float32).reshape(frame.samples, -1)
    return np.asarray(np.nan_to_num(interleaved.T).clip(-1, 1))
