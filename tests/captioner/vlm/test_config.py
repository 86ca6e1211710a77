import shutil
from dataclasses import replace

import pytest

from captioner.errors import ModelError
from captioner.vlm.config import DEFAULT_SOURCE, VlmConfig, vlm_config


@pytest.mark.parametrize(
    ("model", "source"),
    [("vlm", DEFAULT_SOURCE), ("vlm:owner/name", "owner/name"), ("vlm: ~/my models/a:b", "~/my models/a:b")],
)
def test_a_model_is_named_after_the_colon(model, source):
    assert vlm_config(model).source == source


@pytest.mark.parametrize("model", ["default", "vlm2", "./vlm", "runs/vlm:1"])
def test_other_names_are_left_to_checkpoints(model):
    assert vlm_config(model) is None


def test_an_empty_name_is_not_taken_for_the_default():
    with pytest.raises(ModelError, match="names no model"):
        vlm_config("vlm:")


def test_fingerprints_are_those_that_release_0_1_stored():
    assert VlmConfig("HuggingFaceTB/SmolVLM-256M-Instruct").fingerprint() == "705cbcd7424e49f5"
    assert VlmConfig("owner/name").fingerprint() == "805d22f578954ca1"


def test_the_fingerprint_follows_the_name_and_the_settings():
    configs = [VlmConfig(), VlmConfig("owner/name"), replace(VlmConfig(), prompt="What is it?")]
    assert len({config.fingerprint() for config in configs}) == 3


def test_the_fingerprint_follows_a_folders_weights_and_not_its_place(tmp_path):
    weights = bytearray(8_000_000)
    (tmp_path / "a").mkdir()
    (tmp_path / "a/model.safetensors").write_bytes(weights)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    (tmp_path / "b/.DS_Store").write_text("left by a file browser")
    original, copy = VlmConfig(str(tmp_path / "a")), VlmConfig(str(tmp_path / "b"))
    assert original.fingerprint() == copy.fingerprint()
    weights[5_000_000:5_010_000] = b"\1" * 10_000  # one small matrix, retrained
    (tmp_path / "b/model.safetensors").write_bytes(weights)
    assert original.fingerprint() != copy.fingerprint()
