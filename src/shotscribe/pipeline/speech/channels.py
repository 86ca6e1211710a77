"""Find which audio channels hold speech, and which of them hold the same speech."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, product

import numpy as np
from numpy.typing import NDArray

from ingest.sound.audio import SAMPLE_RATE, AudioReader, Channel, Samples, mix_pair
from shotscribe.pipeline.speech.voice import FRAME_SAMPLES, VoiceDetector, voiced_spans

MIN_CORRELATION = 0.7  # of two channels' waveforms in one second, for them to hold the same sound
MIN_COPY_GAIN = 0.3  # a channel that holds another's sound more quietly than this has only crosstalk
MAX_PAIR_DIFFERENCE = 0.2  # share of their speech in which the sides of a stereo pair may differ and still be mixed
MAX_DUPLICATE_DIFFERENCE_S = 0.5

_BLOCK_S = 20  # analysed at once
_CENTRE, _LFE = 2, 3  # channel numbers in surround layouts


@dataclass(frozen=True)
class SpeechSource:
    """A channel with speech, or a stereo pair whose sides hold the same speech."""

    channels: tuple[Channel, ...]

    @property
    def tracks(self) -> set[int]:
        return {channel.track for channel in self.channels}

    def read(self, audio: AudioReader, progress: Callable[[float], None]) -> Iterator[tuple[int, Samples]]:
        """Yield each second's start and its mono samples."""
        for start_s, channels in audio.read_channels(self.tracks):
            if sides := [channels[channel] for channel in self.channels if channel in channels]:
                yield start_s, mix_pair(*sides) if len(sides) == 2 else sides[0]
            progress(start_s)


class ChannelAnalysis:
    """Measures the speech in every channel, and compares each with the others, in one pass over the file."""

    def __init__(self, audio: AudioReader, detector: VoiceDetector, progress: Callable[[float], None]) -> None:
        self._audio, self._detector = audio, detector
        # Seconds of the first channel's speech in which the second channel:
        self._overlap_s: dict[tuple[Channel, Channel], float] = defaultdict(float)  # also has speech
        self._correlated_s: dict[tuple[Channel, Channel], float] = defaultdict(float)  # has the same sound
        self._copied_s: dict[tuple[Channel, Channel], float] = defaultdict(float)  # has it about as loud, or louder
        seconds = audio.read_channels(audio.tracks)
        while block := list(islice(seconds, _BLOCK_S)):
            self._add_block([channels for _, channels in block])
            progress(block[-1][0])

    def sources(self) -> list[SpeechSource]:
        """Return the distinct sources of speech, the likeliest to be the programme's first."""
        sources: list[SpeechSource] = []
        for channel in self._speech_channels():
            last = sources[-1].channels if sources else ()
            if len(last) == 1 and self._is_stereo_pair(last[0], channel):
                sources[-1] = SpeechSource((last[0], channel))
            elif not any(self._is_duplicate(channel, kept) for source in sources for kept in source.channels):
                sources.append(SpeechSource((channel,)))
        return sources

    def speech_s(self, source: SpeechSource) -> float:
        """Return the seconds of speech in a source."""
        return self.overlap_s(source, source)

    def overlap_s(self, first: SpeechSource, second: SpeechSource) -> float:
        """Return the seconds in which both sources have speech."""
        return max(self._overlap_s[pair] for pair in product(first.channels, second.channels))

    def _add_block(self, seconds: list[dict[Channel, Samples]]) -> None:
        channels = sorted({channel for second in seconds for channel in second})
        silence = np.zeros(SAMPLE_RATE, np.float32)
        samples = np.array([[second.get(channel, silence) for second in seconds] for channel in channels])
        voiced = np.array([self._voiced_frames(each.ravel()) for each in samples])  # [channels, frames]
        frame_seconds = np.arange(voiced.shape[1]) * FRAME_SAMPLES // SAMPLE_RATE
        by_second = samples.transpose(1, 0, 2)
        products = (by_second @ by_second.transpose(0, 2, 1))[frame_seconds]  # [frames, channels, channels]
        frame_s = FRAME_SAMPLES / SAMPLE_RATE
        for a, b in product(np.flatnonzero(voiced.any(1)), range(len(channels))):
            power_a, power_b, cross = products[:, a, a], products[:, b, b], products[:, a, b]
            correlated = voiced[a] & (cross**2 > MIN_CORRELATION**2 * power_a * power_b)
            pair = channels[a], channels[b]
            self._overlap_s[pair] += frame_s * int((voiced[a] & voiced[b]).sum())
            self._correlated_s[pair] += frame_s * int(correlated.sum())
            self._copied_s[pair] += frame_s * int((correlated & (power_b > MIN_COPY_GAIN**2 * power_a)).sum())

    def _voiced_frames(self, samples: Samples) -> NDArray[np.bool_]:
        probabilities = self._detector.probabilities(samples)
        voiced = np.zeros(len(probabilities), np.bool_)
        for first, end in voiced_spans(probabilities):
            voiced[first:end] = True
        return voiced

    def _speech_channels(self) -> list[Channel]:
        """Return the channels with speech in the order of the soundtracks. A surround track's centre leads it."""
        found = sorted(first for (first, second), seconds in self._overlap_s.items() if first == second and seconds)
        ordered: list[Channel] = []
        for track in (track for soundtrack in self._audio.soundtracks for track in soundtrack):
            channels = [channel for channel in found if channel.track == track]
            # Six separate channels are often labelled 5.1 too, but real surround has no speech in its LFE channel.
            is_labelled_surround = self._audio.tracks[track].channel_names[_CENTRE : _LFE + 1] == ("FC", "LFE")
            if is_labelled_surround and Channel(track, _LFE) not in channels:
                channels.sort(key=lambda channel: channel.number != _CENTRE)
            ordered += channels
        return ordered

    def _is_stereo_pair(self, left: Channel, right: Channel) -> bool:
        are_neighbours = left.number % 2 == 0 and right == Channel(left.track, left.number + 1)
        return (are_neighbours or (left.track, right.track) in self._audio.soundtracks) and all(
            self._correlated_s[one, other] >= (1 - MAX_PAIR_DIFFERENCE) * self._overlap_s[one, one]
            for one, other in [(left, right), (right, left)]
        )

    def _is_duplicate(self, channel: Channel, original: Channel) -> bool:
        speech_s, copied_s = self._overlap_s[channel, channel], self._copied_s[channel, original]
        return speech_s - copied_s <= min(MAX_DUPLICATE_DIFFERENCE_S, copied_s)
