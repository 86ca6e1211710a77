"""A file's soundtracks, decoded to mono one second at a time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.audio.frame import AudioFrame
from av.audio.stream import AudioStream
from av.packet import Packet
from av.stream import Disposition
from numpy.typing import NDArray

from ingest.reading.container import open_media, tag
from ingest.sound.timeline import seconds, timed_packets

RATE = 16_000
SILENT_PEAK = 10 ** (-66 / 20)  # above the dither of an unused track

Samples = NDArray[np.float32]
Soundtrack = tuple[int, ...]  # one track's index in the file, or those of two mono tracks

ASIDES = Disposition.comment | Disposition.visual_impaired | Disposition.descriptions
_DRIFT_S = 0.06  # timestamps are rounded and jitter, so samples are counted until the two differ by this
_OPEN_SECONDS = 6  # held while the other track of a pair catches up
_CHANNEL_WEIGHTS = {"FC": 1.0, "LFE": 0.0}  # dialogue is in the centre
_OTHER_CHANNELS = 0.5


class Second(NamedTuple):
    soundtrack: Soundtrack
    start_s: int
    samples: Samples  # [RATE]


class Audio:
    def __init__(self, path: Path, duration_s: float) -> None:
        self._path, self._duration_s = path, duration_s
        self._faults_s: dict[Soundtrack, float] = {}
        with open_media(path) as container:
            tracks = container.streams.audio
            self.soundtracks = _soundtracks([track for track in tracks if track.codec_context is not None])
            self._undecodable = bool(tracks) and not self.soundtracks

    def read(self, soundtracks: Sequence[Soundtrack]) -> Iterator[Second]:
        """One pass over the file. Seconds without data are left out, and a stray timestamp puts one out of order."""
        if not soundtracks:
            return
        with open_media(self._path) as container:
            mixers = [_Mixer(soundtrack, self._duration_s) for soundtrack in soundtracks]
            streams = {stream.index: stream for stream in container.streams.audio}
            tracks = {index: _Track(streams[index], mixer) for mixer in mixers for index in mixer.soundtrack}
            for packet, offset_s in timed_packets(container, tracks):
                track = tracks[packet.stream_index]
                if not track.decode(packet, offset_s):
                    self._faults_s.setdefault(track.mixer.soundtrack, track.end_s)
                yield from track.mixer.release(keep=_OPEN_SECONDS)
            for track in tracks.values():
                with suppress(av.FFmpegError):  # noted already, when its packets failed
                    track.finish()
            for mixer in mixers:
                yield from mixer.release(keep=0)

    def warnings(self, soundtrack: Soundtrack | None) -> list[str]:
        if self._undecodable:
            return ["the sound is in a codec that FFmpeg cannot decode"]
        if soundtrack in self._faults_s:
            return [f"some of the sound could not be decoded, first near {max(self._faults_s[soundtrack], 0):.2f} s"]
        return []


def is_silent(samples: Samples) -> bool:
    return bool(np.ptp(samples) < 2 * SILENT_PEAK)


def _soundtracks(tracks: list[AudioStream]) -> list[Soundtrack]:
    """The likeliest to be the programme's first. Broadcast files store left and right as neighbouring mono tracks."""
    groups: list[list[AudioStream]] = []
    for track in tracks:
        if groups and len(groups[-1]) == 1 and _are_a_pair(groups[-1][0], track):
            groups[-1].append(track)
        else:
            groups.append([track])
    groups.sort(key=lambda group: (bool(group[0].disposition & ASIDES), not group[0].disposition & Disposition.default))
    return [tuple(track.index for track in group) for group in groups]


def _are_a_pair(left: AudioStream, right: AudioStream) -> bool:
    alike = tag("language", left) == tag("language", right) and not (left.disposition | right.disposition) & ASIDES
    return alike and left.channels == right.channels == 1


class _Mixer:
    """Lays stretches of sound where their times say, whatever order they come in."""

    def __init__(self, soundtrack: Soundtrack, duration_s: float) -> None:
        self.soundtrack = soundtrack
        self._end = round(duration_s * RATE)
        self._open: dict[int, Samples] = {}  # each [left and right, RATE]

    def add(self, start: int, channels: Samples, first_channel: int) -> None:
        at, end = max(start, 0), min(start + channels.shape[1], self._end)
        while at < end:
            second, within = divmod(at, RATE)
            count = min(RATE - within, end - at)
            sides = self._open.setdefault(second, np.zeros((2, RATE), np.float32))[first_channel:]
            sides[: len(channels), within : within + count] += channels[:, at - start : at - start + count]
            at += count

    def release(self, keep: int) -> Iterator[Second]:
        while len(self._open) > keep:
            second = next(iter(self._open))
            left, right = self._open.pop(second)
            # With one side wired backwards, as on some tape transfers, the sum would be silence.
            inverted = left @ right < -0.4 * (left @ left + right @ right)
            yield Second(self.soundtrack, second, (left - right if inverted else left + right) / 2)


class _Track:
    """Decodes one track. A run of frames with one format and no gap is resampled about a second at a time."""

    def __init__(self, stream: AudioStream, mixer: _Mixer) -> None:
        self.mixer = mixer
        self.end_s = 0.0
        self._decoder = stream.codec_context
        self._side = mixer.soundtrack.index(stream.index)
        self._format: tuple[str, str, int] | None = None
        self._fifo, self._resampler = av.AudioFifo(), av.AudioResampler()
        self._written = 0  # where the resampler's next sample belongs

    def decode(self, packet: "Packet[Any]", offset_s: float) -> bool:
        try:
            for frame in self._decoder.decode(packet):
                stamp_s = seconds(frame.pts, packet)
                self._add(frame, self.end_s if stamp_s is None else stamp_s + offset_s)
        except MemoryError:
            raise
        except av.FFmpegError:
            self._format = None
            return False
        return True

    def finish(self) -> None:
        if (rest := self._fifo.read()) is not None:
            self._resample(rest)
        self._resample(None)

    def _add(self, frame: AudioFrame, time_s: float) -> None:
        sound_format = frame.format.name, frame.layout.name, frame.sample_rate
        if sound_format != self._format or abs(time_s - self.end_s) > _DRIFT_S:
            self.finish()
            self._fifo, self._resampler = av.AudioFifo(), av.AudioResampler("flt", rate=RATE)
            self._format, self.end_s, self._written = sound_format, time_s, round(time_s * RATE)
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
                self.mixer.add(self._written, _one_or_two_channels(resampled), self._side)
                self._written += resampled.samples


def _one_or_two_channels(frame: AudioFrame) -> Samples:
    interleaved = np.asarray(frame.to_ndarray(), np.float32).reshape(frame.samples, -1)
    channels = np.nan_to_num(interleaved.T).clip(-1, 1)  # damaged floating-point sound can hold anything
    if len(channels) <= 2:
        return channels
    weights = [_CHANNEL_WEIGHTS.get(channel.name, _OTHER_CHANNELS) for channel in frame.layout.channels]
    mixed: Samples = np.array([weights], np.float32) @ channels
    return mixed
