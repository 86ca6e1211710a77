"""Utterances are packed into Whisper's windows without the pauses between them, and its words put back in time."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, islice
from typing import TYPE_CHECKING

import numpy as np

from ingest.sound.audio import RATE
from ingest.sound.transcript import Line, Word, lines
from shotscribe.pipeline.speech.voice import Utterance, levelled

if TYPE_CHECKING:
    from shotscribe.pipeline.speech.whisper import Whisper

WINDOW_SAMPLES = 30 * RATE
SHORTEST_WORD_S = 0.02
WORTH_ANOTHER_TRY_S = 1.0

_NO_WORDS = re.compile(r"(?:\W|\b(?:h?mm+|[aou]+h+|ugh|huh)\b)*", re.IGNORECASE)  # how a grunt or a yawn is written

Window = list[Utterance]


def transcribe(
    utterances: Iterable[Utterance], load: Callable[[], "Whisper"], language: str | None, on_step: Callable[[], None]
) -> list[Line]:
    """`load` isn't called unless someone speaks. `on_step` shows that a large model on a slow machine hasn't hung."""
    found: list[Line] = []
    languages: Counter[str] = Counter()
    windows = _windows(utterances)
    for first in windows:
        whisper = load()
        batch = [first, *islice(windows, whisper.batch_size - 1)]
        # Whisper now and then loops, stops early or skips a sentence. Heard apart, such a part usually comes right.
        while batch:
            clips = [levelled(np.concatenate([each.samples for each in window])) for window in batch]
            again: list[Window] = []
            for window, heard in zip(batch, whisper.hear(clips, language, languages, on_step), strict=True):
                words, missed = _placed(heard.words, window)
                found += lines(words, heard.language)
                if words and sum(each.voice_s[1] - each.voice_s[0] for each in missed) >= WORTH_ANOTHER_TRY_S:
                    again.append(missed)
            batch = again
    return sorted((line for line in found if not _NO_WORDS.fullmatch(line.text)), key=lambda line: line.start_s)


def _windows(utterances: Iterable[Utterance]) -> Iterator[Window]:
    window: Window = []
    for utterance in utterances:
        if window and sum(len(each.samples) for each in [*window, utterance]) > WINDOW_SAMPLES:
            yield window
            window = []
        window.append(utterance)
    if window:
        yield window


def _placed(words: list[Word], window: Window) -> tuple[list[Word], Window]:
    """The words on the video's clock, each within the voice that it overlaps most; and the utterances with none."""
    packed_s = accumulate((each.length_s for each in window[:-1]), initial=0.0)
    shifts_s = np.array([each.start_s - at_s for each, at_s in zip(window, packed_s, strict=True)])
    starts_s, ends_s = np.array([each.voice_s for each in window]).T
    placed, used = [], set()
    for word in words:
        firsts_s, lasts_s = np.maximum(word.start_s + shifts_s, starts_s), np.minimum(word.end_s + shifts_s, ends_s)
        best = int((lasts_s - firsts_s).argmax())
        start_s = float(min(firsts_s[best], ends_s[best] - SHORTEST_WORD_S))
        placed.append(Word(start_s, max(float(lasts_s[best]), start_s + SHORTEST_WORD_S), word.text))
        used.add(best)
    return placed, [each for number, each in enumerate(window) if number not in used]
