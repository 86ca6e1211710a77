import os
from unittest import mock

import pytest

from shotscribe.errors import SettingsError
from shotscribe.pipeline.registry import BUILT_IN, resolve
from shotscribe.settings import load_settings


@pytest.fixture(autouse=True)
def _own_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ):
        yield


def test_defaults():
    settings = load_settings()
    assert (settings.videos, settings.annotations_root) == ("./videos", "./annotations")
    assert (settings.model, settings.device) == ("default", "auto")
    assert (settings.scan_interval_s, settings.lease_s, settings.max_tries) == (10, 30, 3)
    assert settings.stages == ("shots", "captions", "concepts", "scenes")


@pytest.mark.parametrize("videos", ["s3://films", "s3://films/", "S3://films/in/#1"])
def test_a_bucket_keeps_its_own_annotations(videos):
    assert load_settings(videos=videos).annotations_root == "s3://films/annotations"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("captions", ("shots", "captions")), (" Captions, SHOTS,", ("shots", "captions")), ("all", (*BUILT_IN,))],
)
def test_stages_as_people_type_them(typed, meant):
    assert tuple(resolve(load_settings(stages=typed).stages)) == meant


def test_a_flag_beats_the_environment_which_beats_a_windows_env_file(tmp_path):
    lines = [
        "SHOTSCRIBE_VIDEOS=Überfahrt",
        "SHOTSCRIBE_LEASE_S = 5 # short",
        "SHOTSCRIBE_MAX_TRIES=7",
        "SHOTSCRIBE_MODEL=",
    ]
    (tmp_path / ".env").write_text("\r\n".join([*lines, "export AWS_PROFILE='films'"]), encoding="utf-8-sig")
    os.environ |= {"SHOTSCRIBE_MAX_TRIES": "8", "SHOTSCRIBE_DEVICE": "cuda"}
    settings = load_settings(device="cpu", model=None)
    assert (settings.videos, settings.lease_s, settings.max_tries) == ("Überfahrt", 5, 8)
    assert (settings.device, settings.model, os.environ["AWS_PROFILE"]) == ("cpu", "default", "films")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("DETECTOR", "best", "choose one of"),
        ("DEVICE", "gpu", "auto, cpu"),
        ("LEASE_S", "30s", "SHOTSCRIBE_LEASE_S is '30s'"),
        ("LEASE_S", "nan", "finite"),
        ("VIDEOS", "https://example.com/films", "AWS_ENDPOINT_URL"),
        ("VIDEOS", "s3://", "s3://bucket/prefix"),
        ("VIDEOS", "annotations/", "must differ"),
    ],
)
def test_a_bad_value_is_named(name, value, message):
    os.environ[f"SHOTSCRIBE_{name}"] = value
    with pytest.raises(SettingsError, match=message):
        load_settings()


def test_an_unknown_stage_is_named():
    with pytest.raises(SettingsError, match="no stage 'faces'; give all, or some of shots, captions"):
        resolve(load_settings(stages="shots,faces").stages)


def test_a_mistyped_setting_gets_one_warning_that_names_the_nearest(caplog):
    os.environ |= {"SHOTSCRIBE_VIDOES": "films", "SHOTSCRIBE_LEASE_S": "5"}
    assert load_settings().videos == load_settings().videos == "./videos"
    assert caplog.messages == ["SHOTSCRIBE_VIDOES is not a setting, and is ignored; the nearest is SHOTSCRIBE_VIDEOS"]


def test_an_env_file_in_utf16_is_named(tmp_path):
    (tmp_path / ".env").write_text("SHOTSCRIBE_LEASE_S=5\n", encoding="utf-16")
    with pytest.raises(SettingsError, match="UTF-8"):
        load_settings()
