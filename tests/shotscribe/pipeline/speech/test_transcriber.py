"""The parts around Whisper. tests/worker/stages/test_speech.py hears the model itself."""

from itertools import pairwise

import numpy as np
import pytest

from ingest.sound.audio import RATE, Second
from ingest.sound.transcript import LONGEST_LINE, Word, lines
from shotscribe.pipeline.speech.alignment import timed_words
from shotscribe.pipeline.speech.transcriber import transcribe
from shotscribe.pipeline.speech.voice import Utterance, VoiceDetector, voiced_spans
from shotscribe.pipeline.speech.whisper import Heard, repeated_tail
from tests.ingest.sound.recordings import audio_of, laid_out, spoken
from tests.needs import shared

PHRASE = "The lighthouse keeper counted seven ships."


def seconds(samples, first_s=0):
    return [Second((1,), first_s + number, part) for number, part in enumerate(samples.reshape(-1, RATE))]


def test_a_voice_is_found_once_wherever_it_lies_and_however_quiet():
    voice = spoken(PHRASE) / 50
    sound = seconds(laid_out(95, (3, voice), (88.5, voice))) + seconds(laid_out(5, (1, voice)), first_s=500)
    found = list(VoiceDetector().utterances(sound))
    assert [each.voice_s[0] for each in found] == pytest.approx([3, 88.5, 501], abs=0.15)
    assert [each.length_s for each in found] == pytest.approx([len(voice) / RATE + 0.4] * 3, abs=0.4)


def test_music_and_effects_hold_no_voice():
    audio = audio_of(shared("data/video/edited/big_buck_bunny_trailer.webm"))
    assert list(VoiceDetector().utterances(audio.read(audio.soundtracks))) == []


def test_unbroken_speech_is_cut_where_it_is_weakest_to_fit_a_window():
    probabilities = np.ones(1500, np.float32)
    probabilities[700] = 0.4
    assert voiced_spans(probabilities).tolist() == [[0, 700], [700, 1500]]


@pytest.mark.parametrize(
    ("tokens", "repeats"), [([1, 2] + [7, 8, 9] * 8, 21), ([7] * 24, 23), ([1] + [7, 8] * 4, 0), (list(range(99)), 0)]
)
def test_a_loop_is_told_from_a_persons_repeating(tokens, repeats):
    assert repeated_tail(tokens) == repeats


def test_words_are_whole_characters_and_leave_out_the_pause_after_them():
    pieces = [b" Caf", b"\xc3", b"\xa9", b",", b" now", "東".encode(), "京".encode()]
    attention = np.eye(8, dtype=np.float32).repeat(10, axis=1)[None]
    words = timed_words(
        list(range(7)), attention, lambda ids: b"".join(pieces[n] for n in ids).decode(errors="replace")
    )
    found = [(word.text, round(word.start_s, 2), round(word.end_s, 2)) for word in words]
    assert found == [(" Café,", 0, 0.6), (" now", 0.8, 1), ("東", 1, 1.2), ("京", 1.2, 1.4)]


def test_lines_are_sentences_that_fit_a_subtitle():
    text = "Dr. Lee came. Why? " + "and then some more " * 10
    found = list(lines([Word(n / 4, (n + 1) / 4, f" {word}") for n, word in enumerate(text.split())], "en"))
    assert [line.text for line in found[:2]] == ["Dr. Lee came.", "Why?"]
    assert " ".join(line.text for line in found) == text.strip()
    assert all(30 < len(line.text) <= LONGEST_LINE for line in found[2:])
    assert all(one.end_s <= two.start_s for one, two in pairwise(found))


class StopsEarly:
    batch_size = 4

    def __init__(self, *texts):
        self._texts = iter(texts)

    def hear(self, clips, *_):
        return [Heard("en", [Word(0, 1, next(self._texts))]) for _ in clips]


def test_what_whisper_skips_is_heard_again_and_grunts_are_dropped():
    utterances = [Utterance(at_s, np.ones(2 * RATE, np.float32), (at_s + 0.2, at_s + 1.8)) for at_s in (10, 50, 90)]
    whisper = StopsEarly(" One.", " Mmm...", " Three.")
    found = transcribe(utterances, lambda: whisper, None, lambda: None)
    assert [(line.text, line.start_s, line.end_s) for line in found] == [("One.", 10.2, 11), ("Three.", 90.2, 91)]
