"""Run faster-whisper on clips of up to 30 s: their language, their words, and when each word was said.

`WhisperModel.transcribe` isn't used: it encodes a clip again to report its language, and once more after its last word.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from faster_whisper import WhisperModel
from faster_whisper.feature_extractor import FeatureExtractor
from faster_whisper.tokenizer import Tokenizer

from ingest.sound.audio import SAMPLE_RATE, Samples
from ingest.sound.transcript import Word
from shotscribe.pipeline.speech.alignment import timed_words
from shotscribe.pipeline.speech.languages import from_whisper_code, to_whisper_code
from shotscribe.pipeline.speech.voice import normalize_peak

BEAM_SIZE = 5
MAX_TOKENS = 440  # the decoder has 448 positions, and the prompt takes some
MAX_TOKENS_PER_SECOND = 20  # fast speech in a script that takes several tokens a letter
MIN_LOOP_TOKENS = 24  # people do say "no, no, no"

# Whisper's authors drop a clip that is unlikely to be speech and whose text is unlikely too.
MAX_NO_SPEECH_PROBABILITY, MIN_CONFIDENT_LOG_PROBABILITY = 0.6, -1.0
MIN_LOG_PROBABILITY = -1.6  # mean over the tokens
MAX_STOCK_PHRASE_TOKENS = 6  # Whisper is often quite sure that a noise said "Thanks for watching!"
# Shouts and cheers pass the voice detector in short bursts, and sound like no language. Stricter limits then apply.
MIN_LANGUAGE_PROBABILITY = 0.5
MAX_NOISE_BURST_S = 3


@dataclass(frozen=True)
class EncodedClip:
    """The encoder's output for a clip."""

    states: Any  # a CTranslate2 StorageView
    length_s: float
    languages: dict[str, float]  # probabilities by BCP 47 code; empty for a model that knows only English


class Whisper:
    """A converted Whisper model, in 8-bit integers on a CPU and in half precision on a GPU."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self._model = WhisperModel(
            str(folder),
            device.type,
            device.index or 0,
            compute_type="int8" if device.type == "cpu" else "default",
            cpu_threads=torch.get_num_threads(),
        )
        self._features = FeatureExtractor(feature_size=self._model.model.n_mels)

    def encode(self, samples: Samples, padded_s: int = 30) -> EncodedClip:
        """Encode a clip and detect its language. Less padding than 30 s is faster, but too rough to decode."""
        padded = np.pad(normalize_peak(samples), (0, padded_s * SAMPLE_RATE - len(samples)))
        states = self._model.encode(self._features(padded, padding=0))
        detected = self._model.model.detect_language(states)[0] if self._model.model.is_multilingual else []
        languages = {from_whisper_code(token.strip("<|>")): probability for token, probability in detected}
        return EncodedClip(states, len(samples) / SAMPLE_RATE, languages)

    def decode(self, clip: EncodedClip, language: str) -> list[Word]:
        """Return the clip's words, timed from its start, or none if the text looks invented."""
        is_multilingual = self._model.model.is_multilingual
        tokenizer = Tokenizer(self._model.hf_tokenizer, is_multilingual, "transcribe", to_whisper_code(language))
        max_tokens = min(round(10 + MAX_TOKENS_PER_SECOND * clip.length_s), MAX_TOKENS)
        (result,) = self._model.model.generate(
            clip.states,
            [[*tokenizer.sot_sequence, tokenizer.no_timestamps]],
            beam_size=BEAM_SIZE,
            max_length=2 * max_tokens,  # CTranslate2 generates at most half of this
            return_scores=True,
            return_no_speech_prob=True,
        )
        tokens = remove_loop([token for token in result.sequences_ids[0] if token < tokenizer.eot])
        if is_hallucination(clip, len(tokens), result.scores[0], result.no_speech_prob):
            return []
        return timed_words(tokens, self._token_starts_s(clip, tokenizer, tokens), tokenizer.decode)

    def _token_starts_s(self, clip: EncodedClip, tokenizer: Tokenizer, tokens: list[int]) -> list[float]:
        """Return each token's start and the last one's end, by dynamic time warping of the cross-attention."""
        frame_count = int(clip.length_s * self._model.frames_per_second)
        (result,) = self._model.model.align(clip.states, tokenizer.sot_sequence, [tokens], frame_count)
        token_indices, steps = np.array(result.alignments).T
        firsts = np.searchsorted(token_indices, np.arange(len(tokens) + 1)).clip(max=len(steps) - 1)
        return [float(step) / self._model.tokens_per_second for step in steps[firsts]]


def is_hallucination(clip: EncodedClip, token_count: int, log_probability: float, no_speech_probability: float) -> bool:
    """Whether a clip's text is probably invented. `log_probability` is the mean over its tokens."""
    has_no_language = max(clip.languages.values(), default=1) < MIN_LANGUAGE_PROBABILITY
    may_be_noise = clip.length_s < MAX_NOISE_BURST_S or no_speech_probability > MAX_NO_SPEECH_PROBABILITY / 2
    if has_no_language and may_be_noise and log_probability < MIN_CONFIDENT_LOG_PROBABILITY / 2:
        return True
    if no_speech_probability > MAX_NO_SPEECH_PROBABILITY:
        return token_count <= MAX_STOCK_PHRASE_TOKENS or log_probability < MIN_CONFIDENT_LOG_PROBABILITY
    return not token_count or log_probability < MIN_LOG_PROBABILITY


def remove_loop(tokens: Sequence[int]) -> list[int]:
    """Cut the tokens after the first round of a phrase that comes four times or more in a row."""
    for start in range(len(tokens)):
        for period in range(1, (len(tokens) - start) // 4 + 1):
            rounds = max(4, -(-MIN_LOOP_TOKENS // period))
            if tokens[start : start + period * rounds] == list(tokens[start : start + period]) * rounds:
                return list(tokens[: start + period])
    return list(tokens)
