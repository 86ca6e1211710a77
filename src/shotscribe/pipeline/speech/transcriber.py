"""Pack utterances into Whisper's windows without the pauses between them, and put its words back in time."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, islice
from typing import TYPE_CHECKING

import numpy as np

from ingest.sound.transcript import Line, Word, words_to_lines
from shotscribe.pipeline.speech.languages import most_probable
from shotscribe.pipeline.speech.voice import Utterance

if TYPE_CHECKING:
    from shotscribe.pipeline.speech.whisper import EncodedClip, Whisper

WINDOW_S = 30
MIN_WORD_S = 0.02
MAX_WORD_TAIL_S = 0.7  # attention leaves an utterance's last word early, so the word is extended by up to this
MIN_RETRY_S = 1.0  # of speech that got no words
LANGUAGE_SAMPLE_WINDOWS = 4
MIN_LANGUAGE_PROBE_S = 1.5  # a shorter utterance says too little of its language
LANGUAGE_PROBE_PADDED_S = 8
MIN_PROBE_PROBABILITY = 0.5
USUAL_LANGUAGE_PRIOR = 5  # how many times likelier a window is to be in the video's usual language than in another

_GRUNTS = re.compile(r"(?:\W|\b(?:h?mm+|[aou]+h+|ugh|huh)\b)*", re.IGNORECASE)

Window = list[Utterance]


class Transcriber:
    """Turns utterances into lines. `load_whisper` isn't called unless someone speaks.

    `heartbeat` is called after each run of the model, to show that a slow machine hasn't hung.
    """

    def __init__(self, load_whisper: Callable[[], "Whisper"], heartbeat: Callable[[], None]) -> None:
        self._load_whisper, self._heartbeat = load_whisper, heartbeat

    def transcribe(self, utterances: Iterable[Utterance], language: str | None) -> list[Line]:
        """Return the lines in order of time. Without a `language`, each window's is detected."""
        lines: list[Line] = []
        word_counts: Counter[str] = Counter()  # by language
        for window in _pack_windows(utterances):
            for part in [window] if language else self._split_by_language(window):
                lines += self._transcribe_window(part, language, word_counts)
        return sorted((line for line in lines if not _GRUNTS.fullmatch(line.text)), key=lambda line: line.start_s)

    def detect_languages(self, utterances: Iterable[Utterance], speech_s: float) -> dict[str, float]:
        """Return each language's mean probability over a few windows spread through `speech_s` seconds of speech."""
        step = max(math.ceil(speech_s / WINDOW_S / LANGUAGE_SAMPLE_WINDOWS), 1)
        totals: dict[str, float] = defaultdict(float)
        for window in islice(_pack_windows(utterances), step // 2, None, step):
            clip = self._encode(window)
            for language, probability in clip.languages.items():
                totals[language] += probability * clip.length_s
        total = sum(totals.values())
        return {language: weight / total for language, weight in totals.items()}

    def _transcribe_window(self, window: Window, language: str | None, word_counts: Counter[str]) -> Iterator[Line]:
        """Whisper now and then loops, stops early or skips a sentence, so what got no words is decoded again alone."""
        while True:
            clip = self._encode(window)
            spoken = language or _choose_language(clip.languages, word_counts)
            words, window = _place_words(self._load_whisper().decode(clip, spoken), window)
            self._heartbeat()
            word_counts[spoken] += len(words)
            yield from words_to_lines(words, spoken)
            if not words or sum(each.voice_s[1] - each.voice_s[0] for each in window) < MIN_RETRY_S:
                return

    def _split_by_language(self, window: Window) -> Iterator[Window]:
        """Split a window wherever the language seems to change, since Whisper translates or skips a second one."""
        probed = [index for index, utterance in enumerate(window) if utterance.length_s >= MIN_LANGUAGE_PROBE_S]
        start, last_index, last_language = 0, 0, None
        for index in probed if len(probed) > 1 else []:
            padded_s = max(LANGUAGE_PROBE_PADDED_S, math.ceil(window[index].length_s))
            probabilities = self._encode([window[index]], padded_s).languages
            if max(probabilities.values(), default=0) < MIN_PROBE_PROBABILITY:
                continue
            language = most_probable(probabilities)
            if last_language not in (None, language):
                between = range(last_index + 1, index + 1)
                end = max(between, key=lambda at: window[at].voice_s[0] - window[at - 1].voice_s[1])  # longest pause
                yield window[start:end]
                start = end
            last_index, last_language = index, language
        yield window[start:]

    def _encode(self, window: Window, padded_s: int = WINDOW_S) -> "EncodedClip":
        clip = self._load_whisper().encode(np.concatenate([utterance.samples for utterance in window]), padded_s)
        self._heartbeat()
        return clip


def _choose_language(probabilities: dict[str, float], word_counts: Counter[str]) -> str:
    """Return the likeliest language of a window, favouring the one with most words so far."""
    usual = most_probable(word_counts) if word_counts.total() else None
    weighted = {code: each * (USUAL_LANGUAGE_PRIOR if code == usual else 1) for code, each in probabilities.items()}
    return most_probable(weighted) if weighted else "en"


def _pack_windows(utterances: Iterable[Utterance]) -> Iterator[Window]:
    window: Window = []
    for utterance in utterances:
        if window and sum(each.length_s for each in [*window, utterance]) > WINDOW_S:
            yield window
            window = []
        window.append(utterance)
    if window:
        yield window


def _place_words(words: list[Word], window: Window) -> tuple[list[Word], Window]:
    """Move each word to the video's clock, within the utterance that it overlaps most. Also return those with none."""
    packed_s = accumulate((each.length_s for each in window[:-1]), initial=0.0)
    shifts_s = np.array([each.start_s - at_s for each, at_s in zip(window, packed_s, strict=True)])
    starts_s, ends_s = np.array([each.voice_s for each in window]).T
    placed: list[Word] = []
    last_words: dict[int, int] = {}  # by utterance
    for word in words:
        firsts_s, lasts_s = np.maximum(word.start_s + shifts_s, starts_s), np.minimum(word.end_s + shifts_s, ends_s)
        best = int((lasts_s - firsts_s).argmax())
        start_s = float(min(firsts_s[best], ends_s[best] - MIN_WORD_S))
        placed.append(Word(start_s, max(float(lasts_s[best]), start_s + MIN_WORD_S), word.text))
        last_words[best] = len(placed) - 1
    for utterance, last in last_words.items():
        if 0 < ends_s[utterance] - placed[last].end_s <= MAX_WORD_TAIL_S:
            placed[last] = replace(placed[last], end_s=float(ends_s[utterance]))
    return placed, [each for number, each in enumerate(window) if number not in last_words]
