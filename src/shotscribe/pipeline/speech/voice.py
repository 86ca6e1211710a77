"""Find speech with Silero's voice activity detector, since Whisper invents text for silence and music."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import distribution

import numpy as np
from numpy.typing import NDArray

from ingest.sound.audio import SAMPLE_RATE, Samples, is_silent

MAX_UTTERANCE_S = 28
MARGIN_S = 0.2  # of sound is kept on each side of a voice

FRAME_SAMPLES = 512  # the model gives one probability for each frame
_CONTEXT_SAMPLES = 64  # before a frame, which the model also sees
_FRAME_S = FRAME_SAMPLES / SAMPLE_RATE
_ONSET_PROBABILITY, _SUSTAIN_PROBABILITY = 0.5, 0.25  # a voice must reach the first, and lasts while above the second
_MIN_VOICE_S = 0.15
_BLOCK_S = 90  # analysed at once
_MAX_GAIN = 50.0


@dataclass(frozen=True)
class Utterance:
    """A stretch of unbroken speech, with a margin on each side."""

    start_s: float
    samples: Samples
    voice_s: tuple[float, float]  # its start and end without the margins

    @property
    def length_s(self) -> float:
        return len(self.samples) / SAMPLE_RATE


class VoiceDetector:
    """Silero's model, on onnxruntime."""

    def __init__(self) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        # Importing silero_vad would import torch, and set the whole process to one thread.
        model = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])

    def utterances(self, seconds: Iterable[tuple[int, Samples]]) -> Iterator[Utterance]:
        """Yield the utterances in a stream of (start_s, one second of samples), in bounded memory."""
        buffered, start, end_s = np.empty(0, np.float32), 0, 0
        for second_s, samples in seconds:
            if second_s != end_s:
                yield from self._find_utterances(buffered, start)
                buffered, start = buffered[:0], second_s * SAMPLE_RATE
            buffered, end_s = np.concatenate([buffered, samples]), second_s + 1
            if len(buffered) >= _BLOCK_S * SAMPLE_RATE:
                found = self._find_utterances(buffered, start)
                # One that runs up to the end is analysed again, with what follows it.
                unfinished = found and found[-1].start_s + found[-1].length_s > end_s - 1
                resume = round((found.pop().start_s if unfinished else end_s - 1) * SAMPLE_RATE)
                yield from found
                buffered, start = buffered[resume - start :], resume
        yield from self._find_utterances(buffered, start)

    def probabilities(self, samples: Samples) -> Samples:
        """Return the probability of speech in each frame."""
        count = -(-len(samples) // FRAME_SAMPLES)
        if not count or is_silent(samples):
            return np.zeros(count, np.float32)
        padded = np.pad(normalize_peak(samples), (_CONTEXT_SAMPLES, count * FRAME_SAMPLES - len(samples)))
        frames = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT_SAMPLES + FRAME_SAMPLES)[::FRAME_SAMPLES]
        state = np.zeros((1, 1, 128), np.float32)
        (found,) = self._session.run(["speech_probs"], {"input": frames.copy(), "h": state, "c": state})
        return np.asarray(found).ravel()

    def _find_utterances(self, samples: Samples, start: int) -> list[Utterance]:
        spans = voiced_spans(self.probabilities(samples)) * FRAME_SAMPLES
        between = np.concatenate([[0], (spans[:-1, 1] + spans[1:, 0]) // 2, [len(samples)]])
        margin = round(MARGIN_S * SAMPLE_RATE)
        found = []
        for number, (first, end) in enumerate(spans.tolist()):
            left, right = max(first - margin, int(between[number])), min(end + margin, int(between[number + 1]))
            voice_s = (start + first) / SAMPLE_RATE, (start + min(end, right)) / SAMPLE_RATE
            found.append(Utterance((start + left) / SAMPLE_RATE, samples[left:right].copy(), voice_s))
        return found


def normalize_peak(samples: Samples) -> Samples:
    """Scale audio to a peak of 0.7, amplifying at most 50 times. Silero and Whisper miss quiet speech."""
    return samples * min(_MAX_GAIN, 0.7 / max(float(np.abs(samples).max()), 1e-6))


def voiced_spans(probabilities: Samples) -> NDArray[np.int_]:
    """Return [spans, 2] of first and end frames. Short pauses are bridged, and long spans cut where least voiced."""
    edges = np.flatnonzero(np.diff(probabilities > _SUSTAIN_PROBABILITY, prepend=False, append=False)).reshape(-1, 2)
    joined: list[list[int]] = []
    for first, end in edges.tolist():
        if joined and (first - joined[-1][1]) * _FRAME_S < 1.5 * MARGIN_S:
            joined[-1][1] = end
        else:
            joined.append([first, end])
    max_frames = int(MAX_UTTERANCE_S / _FRAME_S)
    spans = []
    for first, end in joined:
        if (probabilities[first:end] > _ONSET_PROBABILITY).sum() * _FRAME_S < _MIN_VOICE_S:
            continue
        while end - first > max_frames:
            cut = first + max_frames // 2 + int(probabilities[first + max_frames // 2 : first + max_frames].argmin())
            spans.append((first, cut))
            first = cut
        spans.append((first, end))
    return np.array(spans, int).reshape(-1, 2)
