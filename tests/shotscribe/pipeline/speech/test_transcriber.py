"""The parts around Whisper. test_stage.py runs the model itself."""

from itertools import pairwise

import numpy as np
import pytest

from ingest.sound.audio import SAMPLE_RATE
from ingest.sound.transcript import MAX_LINE_LENGTH, MAX_LINE_S, Word, words_to_lines
from shotscribe.pipeline.speech.alignment import timed_words
from shotscribe.pipeline.speech.transcriber import Transcriber
from shotscribe.pipeline.speech.voice import Utterance, VoiceDetector, voiced_spans
from shotscribe.pipeline.speech.whisper import EncodedClip, remove_loop
from tests.ingest.sound.recordings import open_audio, place_sounds, spoken
from tests.needs import shared

PHRASE = "The lighthouse keeper counted seven ships."


def seconds(samples, first_s=0):
    return list(enumerate(samples.reshape(-1, SAMPLE_RATE), first_s))


def test_a_voice_is_found_once_wherever_it_lies_and_however_quiet():
    voice = spoken(PHRASE) / 50
    sound = seconds(place_sounds(95, (3, voice), (88.5, voice))) + seconds(place_sounds(5, (1, voice)), first_s=500)
    found = list(VoiceDetector().utterances(sound))
    assert [each.voice_s[0] for each in found] == pytest.approx([3, 88.5, 501], abs=0.15)
    assert [each.length_s for each in found] == pytest.approx([len(voice) / SAMPLE_RATE + 0.4] * 3, abs=0.4)


def test_music_and_effects_hold_no_voice():
    audio = open_audio(shared("data/video/edited/big_buck_bunny_trailer.webm"))
    sound = ((start_s, samples) for _, start_s, samples in audio.read_mono(audio.soundtracks))
    assert list(VoiceDetector().utterances(sound)) == []


def test_unbroken_speech_is_cut_where_it_is_weakest_to_fit_a_window():
    probabilities = np.ones(1500, np.float32)
    probabilities[700] = 0.4
    assert voiced_spans(probabilities).tolist() == [[0, 700], [700, 1500]]


@pytest.mark.parametrize(
    ("tokens", "kept"), [([1, 2] + [7, 8, 9] * 8 + [7], 5), ([7] * 24, 1), ([1] + [7, 8] * 4, 9), (list(range(99)), 99)]
)
def test_a_loop_is_told_from_a_persons_repeating(tokens, kept):
    assert remove_loop(tokens) == tokens[:kept]


def words_of(pieces):
    """Return the words of tokens that spell these bytes and last 0.2 s each."""
    starts_s = np.arange(len(pieces) + 1) * 0.2
    return timed_words(
        list(range(len(pieces))), starts_s, lambda ids: b"".join(pieces[n] for n in ids).decode(errors="replace")
    )


def test_words_are_whole_characters_and_leave_out_the_pause_after_them():
    words = words_of([b" Caf", b"\xc3", b"\xa9", b",", b" now", " 東京".encode(), "に".encode()])
    found = [(word.text, round(word.start_s, 2), round(word.end_s, 2)) for word in words]
    assert found == [(" Café,", 0, 0.6), (" now", 0.8, 1), (" 東京", 1, 1.2), ("に", 1.2, 1.4)]


@pytest.mark.parametrize(
    "expected",
    [["สะพาน", "เปิด", "ให้", "รถ", "วิ่ง"], ["ສະບາຍດີ", "ທຸກຄົນ"], ["မြန်မာနိုင်ငံ", "သည်", "လှပ", "သည်။"]],
    ids=["th", "lo", "my"],
)
def test_scripts_without_spaces_get_timed_words_and_short_lines(expected):
    text = "".join(expected * 8)
    words = words_of([character.encode() for character in text])
    assert [word.text for word in words] == expected * 8
    assert all(one.start_s < one.end_s <= two.start_s + 1e-6 for one, two in pairwise(words))
    lines = list(words_to_lines(words, "und"))
    assert "".join(line.text for line in lines) == text
    assert all(line.end_s - line.start_s <= MAX_LINE_S for line in lines)


def test_lines_are_sentences_that_fit_a_subtitle():
    text = "Dr. Lee came. Why? " + "and then some more " * 10
    found = list(words_to_lines([Word(n / 4, (n + 1) / 4, f" {word}") for n, word in enumerate(text.split())], "en"))
    assert [line.text for line in found[:2]] == ["Dr. Lee came.", "Why?"]
    assert " ".join(line.text for line in found) == text.strip()
    assert all(30 < len(line.text) <= MAX_LINE_LENGTH for line in found[2:])
    assert all(one.end_s <= two.start_s for one, two in pairwise(found))


class StopsEarly:
    """Stands in for a Whisper that gives only the first word of each clip."""

    def __init__(self, *texts):
        self._texts = iter(texts)

    def encode(self, *_):
        return EncodedClip(None, 2, {})

    def decode(self, *_):
        return [Word(0, 1, next(self._texts))]


def test_what_whisper_skips_is_decoded_again_and_grunts_are_dropped():
    samples = np.ones(2 * SAMPLE_RATE, np.float32)
    utterances = [Utterance(at_s, samples, (at_s + 0.2, at_s + 1.8)) for at_s in (10, 50, 90)]
    whisper = StopsEarly(" One.", " Mmm...", " Three.")
    found = Transcriber(lambda: whisper, lambda: None).transcribe(utterances, None)
    assert [(line.text, line.start_s, line.end_s) for line in found] == [("One.", 10.2, 11), ("Three.", 90.2, 91)]
