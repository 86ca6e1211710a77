"""The default model on the broadcast files and on real archive footage."""

import json

import pytest

from tests.needs import shared
from tests.shotscribe.pipeline.speech.running import run

TOLERANCE_S = 0.3
BROADCAST_FILES = (
    "c608_pop.mov",
    "c608_roll.mov",
    "english_spanish.mp4",
    "late_subpicture.vob",
    "ltc_right.mov",
    "phase_4ch.mkv",
    "rolling_captions.mkv",
    "speaker_per_track.mp4",
    "two_languages_4ch.mxf",
)


@pytest.fixture(scope="module")
def default_stage(load_stage):
    return load_stage(speech_model="small")


@pytest.mark.parametrize("name", BROADCAST_FILES)
def test_each_expected_phrase_is_found_once_at_its_time(default_stage, tmp_path, name):
    folder = shared("data/video/broadcast")
    transcript = run(default_stage, folder / name, tmp_path).transcript
    for expected in json.loads((folder / "expected.json").read_bytes())["files"][name]["speech"]:
        (line,) = [line for line in transcript if expected["phrase"] in line.text.lower()]
        assert (line.start_s, line.end_s) == pytest.approx((expected["start_s"], expected["end_s"]), abs=TOLERANCE_S)
    assert name == "english_spanish.mp4" or {line.language for line in transcript} == {"en"}


def test_a_cheering_crowd_says_nothing(default_stage, tmp_path):
    assert run(default_stage, shared("data/video/archive/berlin_wall_1989.mp4"), tmp_path).transcript == []


def test_a_short_line_in_a_noisy_recording_is_kept(default_stage, tmp_path):
    transcript = run(default_stage, shared("data/video/archive/shuttle_launch.mp4"), tmp_path).transcript
    assert "cleared the tower" in transcript[-1].text


def test_real_captions_are_used(stage, tmp_path):
    transcript = run(stage, shared("data/video/edited/nasa_webb_cleanroom.mp4"), tmp_path).transcript
    assert {line.origin for line in transcript} == {"subtitles"}
