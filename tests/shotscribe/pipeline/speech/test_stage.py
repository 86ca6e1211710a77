import numpy as np
import pytest
import torch

from archive.sidecar import Source
from captioner.errors import ModelError
from ingest.sound.audio import RATE
from shotscribe.pipeline.base import StageContext
from shotscribe.pipeline.registry import create
from shotscribe.pipeline.stages.speech import Speech
from shotscribe.settings import Settings
from tests.ingest.sound.recordings import beeps, film, laid_out, spoken
from tests.needs import shared

FIRST, SECOND = "The weather will be cold in the morning.", "Please open the window and close the door."


def loaded(**settings):
    stage = create("speech", Settings(**{"speech_model": "tiny", "device": "cpu"} | settings))
    stage.load()
    return stage


@pytest.fixture(scope="module")
def stage():
    return loaded()


def run(stage, video, folder, progress=lambda _: None):
    context = StageContext(Source(key="a", uri="a", version="1", bytes=1), video, folder, "assets/", lambda _: None)
    context.stage = "shots"
    shots = create("shots", Settings(detector="threshold"))
    shots.load()
    shots.run(context)
    context.stage, context.progress = stage.name, progress
    stage.run(context)
    return context.sidecar


def test_running_out_of_memory_halves_the_batch(stage, monkeypatch):
    def hear_in_little_memory(clips, *_):
        if len(clips) > 1:
            raise torch.OutOfMemoryError
        return clips

    monkeypatch.setattr(stage._whisper, "_hear", hear_in_little_memory)
    monkeypatch.setattr(stage._whisper, "batch_size", 4)
    assert stage._whisper.hear(list("abc"), None, None, None) == list("abc")


def test_speech_is_timed_on_the_track_that_has_it(stage, tmp_path):
    voice = laid_out(16, (1, spoken(FIRST)), (11, spoken(SECOND)))
    tone = 0.3 * np.sign(np.sin(np.arange(16 * RATE) * 0.5))
    video = film(tmp_path / "a.mxf", tone, 0 * tone, voice, voice, options="-ar 48000")
    positions_s = []
    first, second = run(stage, video, tmp_path, positions_s.append).transcript
    assert "cold in the morning" in first.text
    assert "close the door" in second.text
    assert (first.language, first.origin) == ("en", "speech")
    assert (first.start_s, second.start_s) == pytest.approx((1, 11), abs=0.25)
    assert second.end_s == pytest.approx(11 + len(spoken(SECOND)) / RATE, abs=0.5)
    assert " ".join(word.text for word in second.words) == second.text
    assert len(set(positions_s)) > 30


def test_the_language_is_detected(stage, tmp_path):
    voice = spoken("Guten Morgen, meine Damen und Herren. Heute ist das Wetter in Deutschland sehr schön.", "de")
    transcript = run(stage, film(tmp_path / "a.mkv", laid_out(8, (0.5, voice))), tmp_path).transcript
    assert {line.language for line in transcript} == {"de"}


def test_whisper_is_not_loaded_for_subtitles_tones_or_no_sound(tmp_path):
    stage = loaded()
    subtitled = run(stage, shared("data/video/edited/nasa_webb_cleanroom.mp4"), tmp_path / "a")
    assert {line.origin for line in subtitled.transcript} == {"subtitles"}
    for number, video in enumerate([film(tmp_path / "a.mkv", beeps(3, 1)), shared("data/video/awkward/tape_pal.dv")]):
        sidecar = run(stage, video, tmp_path / str(number))
        assert (sidecar.transcript, sidecar.warnings) == ([], [])
    assert not Speech.needs_video(sidecar)
    assert "_whisper" not in vars(stage)


def test_a_set_language_is_used_as_people_write_it(stage, tmp_path):
    assert {loaded(speech_language=name)._language for name in ("FR", "fr-CA", "fr_FR", "fre")} == {"fr"}
    french = loaded(speech_language="fr")
    french._whisper, voice = stage._whisper, spoken("Bonjour madame, comment allez-vous aujourd'hui ?", "fr")
    transcript = run(french, film(tmp_path / "a.mkv", laid_out(5, (0, voice))), tmp_path).transcript
    assert {line.language for line in transcript} == {"fr"}
    assert french.fingerprint() != stage.fingerprint()


def test_wrong_settings_are_named(tmp_path):
    with pytest.raises(ModelError, match="SPEECH_LANGUAGE is 'Klingon'; give one of af, am"):
        loaded(speech_language="Klingon")
    with pytest.raises(ModelError, match=r"has no config\.json"):
        loaded(speech_model=str(tmp_path))
    with pytest.raises(ModelError, match="give a size"):
        loaded(speech_model=str(tmp_path / "absent"))


def test_a_folders_fingerprint_follows_its_weights(tmp_path):
    fingerprints = set()
    for weights in b"one", b"two":
        (tmp_path / "model.safetensors").write_bytes(weights)
        fingerprints.add(create("speech", Settings(speech_model=str(tmp_path))).fingerprint())
    assert len(fingerprints) == 2


@pytest.mark.soak
def test_the_network_agrees_with_transformers(stage):
    import torch
    from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

    clip, tokens, network = spoken(FIRST), [50258, 50259, 50359, 50363, 440], stage._whisper._network
    features = WhisperFeatureExtractor()(clip, sampling_rate=RATE, return_tensors="pt").input_features
    with torch.inference_mode():
        reference = WhisperForConditionalGeneration.from_pretrained(stage._folder)
        expected = reference(features, decoder_input_ids=torch.tensor([tokens])).logits[0]
        memory = network.listen([clip])
        assert torch.allclose(torch.cat([network.step([token], memory)[0] for token in tokens]), expected, atol=0.01)
