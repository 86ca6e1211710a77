"""Where someone speaks, by Silero's detector. It spares Whisper the silence and music, for which it invents text."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import distribution

import numpy as np
from numpy.typing import NDArray

from ingest.sound.audio import RATE, Audio, Samples, Second, Soundtrack, is_silent

LONGEST_UTTERANCE_S = 28
MARGIN_S = 0.2  # of sound is kept on each side of a voice

_FRAME, _CONTEXT = 512, 64  # samples that the model judges at a time, and those before them that it also sees
_FRAME_S = _FRAME / RATE
_SURE, _UNSURE = 0.5, 0.25  # a voice must reach the first probability, and lasts while above the second
_SHORTEST_VOICE_S = 0.15
_STRETCH_S = 90  # judged at once
_SURVEY_STRETCH_S = 20
_MOST_GAIN = 50.0


@dataclass(frozen=True)
class Utterance:
    start_s: float
    samples: Samples
    voice_s: tuple[float, float]  # its start and end without the margins

    @property
    def length_s(self) -> float:
        return len(self.samples) / RATE


class VoiceDetector:
    def __init__(self) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        # Importing silero_vad would import torch, and set the whole process to one thread.
        model = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])

    def choose(self, audio: Audio, progress: Callable[[float], None]) -> Soundtrack | None:
        """The first soundtrack with at least half the speech of any: not silence, timecode or effects alone."""
        if len(audio.soundtracks) < 2:
            return next(iter(audio.soundtracks), None)
        held: dict[Soundtrack, list[Samples]] = defaultdict(list)
        voiced = dict.fromkeys(audio.soundtracks, 0)
        for soundtrack, start_s, samples in audio.read(audio.soundtracks):
            held[soundtrack].append(samples)
            if len(held[soundtrack]) == _SURVEY_STRETCH_S:
                voiced[soundtrack] += self._voiced_frames(held.pop(soundtrack))
            progress(start_s)
        for soundtrack, rest in held.items():
            voiced[soundtrack] += self._voiced_frames(rest)
        return next(soundtrack for soundtrack, frames in voiced.items() if frames >= max(voiced.values()) / 2)

    def utterances(self, seconds: Iterable[Second]) -> Iterator[Utterance]:
        held, start, end_s = np.empty(0, np.float32), 0, 0
        for _, second_s, samples in seconds:
            if second_s != end_s:
                yield from self._find(held, start)
                held, start = held[:0], second_s * RATE
            held, end_s = np.concatenate([held, samples]), second_s + 1
            if len(held) >= _STRETCH_S * RATE:
                found = self._find(held, start)
                # One that runs up to the end is judged again, with what follows it.
                unfinished = found and found[-1].start_s + found[-1].length_s > end_s - 1
                resume = round((found.pop().start_s if unfinished else end_s - 1) * RATE)
                yield from found
                held, start = held[resume - start :], resume
        yield from self._find(held, start)

    def probabilities(self, samples: Samples) -> Samples:
        """One for each frame."""
        count = -(-len(samples) // _FRAME)
        if not count or is_silent(samples):
            return np.zeros(count, np.float32)
        padded = np.pad(levelled(samples), (_CONTEXT, count * _FRAME - len(samples)))
        frames = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT + _FRAME)[::_FRAME]
        state = np.zeros((1, 1, 128), np.float32)
        (found,) = self._session.run(["speech_probs"], {"input": frames.copy(), "h": state, "c": state})
        return np.asarray(found).ravel()

    def _voiced_frames(self, seconds: list[Samples]) -> int:
        return int((self.probabilities(np.concatenate(seconds)) > _SURE).sum())

    def _find(self, samples: Samples, start: int) -> list[Utterance]:
        spans = voiced_spans(self.probabilities(samples)) * _FRAME
        between = np.concatenate([[0], (spans[:-1, 1] + spans[1:, 0]) // 2, [len(samples)]])
        margin = round(MARGIN_S * RATE)
        found = []
        for number, (first, end) in enumerate(spans.tolist()):
            left, right = max(first - margin, int(between[number])), min(end + margin, int(between[number + 1]))
            voice_s = (start + first) / RATE, (start + min(end, right)) / RATE
            found.append(Utterance((start + left) / RATE, samples[left:right].copy(), voice_s))
        return found


def levelled(samples: Samples) -> Samples:
    """Both models miss speech that was recorded far too quietly."""
    return samples * min(_MOST_GAIN, 0.7 / max(float(np.abs(samples).max()), 1e-6))


def voiced_spans(probabilities: Samples) -> NDArray[np.int_]:
    """[spans, 2]: each one's first frame and end. Short pauses are bridged, and long spans cut where least voiced."""
    edges = np.flatnonzero(np.diff(probabilities > _UNSURE, prepend=False, append=False)).reshape(-1, 2)
    joined: list[list[int]] = []
    for first, end in edges.tolist():
        if joined and (first - joined[-1][1]) * _FRAME_S < 1.5 * MARGIN_S:
            joined[-1][1] = end
        else:
            joined.append([first, end])
    longest = int(LONGEST_UTTERANCE_S / _FRAME_S)
    spans = []
    for first, end in joined:
        if (probabilities[first:end] > _SURE).sum() * _FRAME_S < _SHORTEST_VOICE_S:
            continue
        while end - first > longest:
            cut = first + longest // 2 + int(probabilities[first + longest // 2 : first + longest].argmin())
            spans.append((first, cut))
            first = cut
        spans.append((first, end))
    return np.array(spans, int).reshape(-1, 2)
