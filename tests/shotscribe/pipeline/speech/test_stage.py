import shutil

import numpy as np
import pytest
import torch

from captioner.errors import DeviceError, ModelError
from captioner.hub import model_folder
from ingest.sound.audio import SAMPLE_RATE
from shotscribe.pipeline.registry import create
from shotscribe.pipeline.speech import device
from shotscribe.pipeline.speech.conversion import MODEL_FILES
from shotscribe.pipeline.stages.speech import Speech
from shotscribe.settings import Settings
from tests.ingest.sound.recordings import beeps, place_sounds, spoken, write_video
from tests.needs import shared
from tests.shotscribe.pipeline.speech.running import run

FIRST, SECOND = "The weather will be cold in the morning.", "Please open the window and close the door."
GERMAN = "Heute ist das Wetter in Deutschland sehr schön und wir gehen mit den Kindern nach Hause."


def test_speech_is_timed_on_the_track_that_has_it(stage, tmp_path):
    voice = place_sounds(16, (1, spoken(FIRST)), (11, spoken(SECOND)))
    tone = 0.3 * np.sign(np.sin(np.arange(16 * SAMPLE_RATE) * 0.5))
    video = write_video(tmp_path / "a.mxf", tone, 0 * tone, voice, voice, options="-ar 48000")
    positions_s = []
    first, second = run(stage, video, tmp_path, positions_s.append).transcript
    assert "in the morning" in first.text
    assert "close the door" in second.text
    assert (first.language, first.origin) == ("en", "speech")
    assert (first.start_s, second.start_s) == pytest.approx((1, 11), abs=0.25)
    assert second.end_s == pytest.approx(11 + len(spoken(SECOND)) / SAMPLE_RATE, abs=0.5)
    assert " ".join(word.text for word in second.words) == second.text
    assert len(set(positions_s)) > 16


def test_each_language_of_a_video_is_detected(stage, tmp_path):
    voice = place_sounds(16, (0.5, spoken(FIRST)), (4.5, spoken(GERMAN, "de")), (12.5, spoken(SECOND)))
    first, *middle, last = run(stage, write_video(tmp_path / "a.mkv", voice), tmp_path).transcript
    assert (first.language, {line.language for line in middle}, last.language) == ("en", {"de"}, "en")
    assert "deutschland" in " ".join(line.text for line in middle).lower()


def test_whisper_is_not_loaded_for_tones_or_no_sound(load_stage, tmp_path):
    stage = load_stage()
    videos = write_video(tmp_path / "a.mkv", beeps(3, 1)), shared("data/video/awkward/tape_pal.dv")
    for number, video in enumerate(videos):
        sidecar = run(stage, video, tmp_path / str(number))
        assert (sidecar.transcript, sidecar.warnings) == ([], [])
    assert not Speech.needs_video(sidecar)
    assert "_whisper" not in vars(stage)


def test_a_set_language_is_used_as_people_write_it(stage, load_stage, tmp_path):
    assert {load_stage(speech_language=name)._language for name in ("FR", "fr-CA", "fr_FR", "fre")} == {"fr"}
    french, voice = load_stage(speech_language="fr"), spoken("Bonjour madame, comment allez-vous aujourd'hui ?", "fr")
    transcript = run(french, write_video(tmp_path / "a.mkv", place_sounds(5, (0, voice))), tmp_path).transcript
    assert {line.language for line in transcript} == {"fr"}
    assert french.fingerprint() != stage.fingerprint()


def test_wrong_settings_are_named(load_stage, tmp_path):
    with pytest.raises(ModelError, match="SPEECH_LANGUAGE is 'Klingon'; give one of af, am"):
        load_stage(speech_language="Klingon")
    with pytest.raises(ModelError, match=r"has no config\.json"):
        load_stage(speech_model=str(tmp_path))
    with pytest.raises(ModelError, match="give a size"):
        load_stage(speech_model=str(tmp_path / "absent"))


def test_a_folder_saved_by_transformers_is_converted_once_and_never_in_part(load_stage, tmp_path):
    source, cache = model_folder("openai/whisper-tiny", MODEL_FILES), tmp_path / "cache"
    (folder := tmp_path / "model").mkdir()
    for name in MODEL_FILES:
        shutil.copy(source / name, folder)
    (folder / "model.safetensors").write_bytes(b"damaged")
    with pytest.raises(ModelError, match="can't convert the speech model"):
        load_stage(speech_model=str(folder), cache=cache)
    assert not list(cache.rglob("model.bin"))

    shutil.copy(source / "model.safetensors", folder)
    load_stage(speech_model=str(folder), cache=cache)
    (converted,) = cache.rglob("model.bin")
    written_ns = converted.stat().st_mtime_ns
    stage = load_stage(speech_model=str(folder), cache=cache)
    (line,) = run(stage, write_video(tmp_path / "a.mkv", place_sounds(4, (0.5, spoken(FIRST)))), tmp_path).transcript
    assert "in the morning" in line.text
    assert converted.stat().st_mtime_ns == written_ns


def test_a_folders_fingerprint_follows_its_weights(tmp_path):
    fingerprints = set()
    for weights in b"one", b"two":
        (tmp_path / "model.safetensors").write_bytes(weights)
        fingerprints.add(create("speech", Settings(speech_model=str(tmp_path))).fingerprint())
    assert len(fingerprints) == 2


def test_a_gpu_fault_leaves_the_stage_as_it_is(stage, tmp_path, monkeypatch):
    fault = RuntimeError("CUDA failed with error out of memory")

    def fail(*_):
        raise fault

    monkeypatch.setattr(stage._whisper, "encode", fail)
    with pytest.raises(RuntimeError) as raised:
        run(stage, write_video(tmp_path / "a.mkv", place_sounds(4, (0.5, spoken(FIRST)))), tmp_path)
    assert raised.value is fault


def test_a_gpu_without_cublas_12_is_refused_unless_it_was_chosen_automatically(monkeypatch, caplog):
    monkeypatch.setattr(device, "choose_device", lambda _: torch.device("cuda"))
    monkeypatch.setattr(device, "CUBLAS", "libcublas.so.absent")
    assert device.choose_speech_device("auto").type == "cpu"
    assert "nvidia-cublas-cu12" in caplog.text
    with pytest.raises(DeviceError, match="nvidia-cublas-cu12"):
        device.choose_speech_device("cuda")
