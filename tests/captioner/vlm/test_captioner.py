import json
import re
import shutil
from unittest.mock import Mock

import pytest
import torch
from safetensors.torch import load_file, save_file

from captioner import hub
from captioner.backbones import int8
from captioner.errors import DeviceError, ModelError
from captioner.evaluation import vlm_cache as cache
from captioner.inference import Captioner
from captioner.vlm import tiles
from captioner.vlm.captioner import VlmCaptioner
from captioner.vlm.config import VlmConfig
from tests.captioner.vlm.conftest import assert_same


@pytest.fixture
def load(tiny_models, monkeypatch):
    monkeypatch.setattr(int8, "available", lambda device: False)  # so that results can be compared closely

    def load_tiny(architecture="idefics3"):
        return VlmCaptioner.load(VlmConfig(str(tiny_models[architecture]), max_tokens=9), torch.device("cpu"))

    return load_tiny


@pytest.fixture
def images(photographs):
    return list(photographs.values())


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_preset_names_what_coco_lacks(photographs, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    (described,) = Captioner.load("vlm", device).describe([photographs["astronaut"]])
    text = described.caption.text
    assert "astronaut" in text or "space" in text
    assert text.startswith("A")
    assert text.index(".") == len(text) - 1
    assert 0.3 < described.caption.confidence < 1
    assert described.saliency.regions


@pytest.mark.parametrize("architecture", ["idefics3", "llava", "blip"])
def test_a_batch_gives_each_image_the_caption_that_it_gets_alone(load, images, architecture):
    captioner = load(architecture)
    together = captioner.caption(images)
    assert_same(together, [captioner.caption([image])[0] for image in images])
    assert len({caption.confidence for caption in together}) == 4
    for caption in together:
        assert 0 < caption.confidence < 1
        assert re.fullmatch(r"[A-Z][\w :]*\.", caption.text)


def test_prefilling_once_gives_what_transformers_own_path_does(load, images, monkeypatch):
    captioner = load()
    ours = captioner.caption(images)
    monkeypatch.setattr(tiles, "prefill", lambda model, inputs, *_: inputs)
    assert_same(ours, captioner.caption(images))


def test_little_memory_gives_smaller_batches_or_says_so(load, images, monkeypatch):
    captioner, capacity = load(), 1
    expected, caption_batch = captioner.caption(images), captioner._caption_batch

    def caption_if_it_fits(batch):
        if len(batch) > capacity:
            raise torch.OutOfMemoryError
        return caption_batch(batch)

    monkeypatch.setattr(captioner, "_caption_batch", caption_if_it_fits)
    assert_same(captioner.caption(images), expected)
    capacity = 0
    with pytest.raises(DeviceError, match="even one image"):
        captioner.caption(images)


def test_a_cached_main_serves_while_the_pinned_revision_cannot_be_fetched(tiny_models, tmp_path, monkeypatch, caplog):
    repository = tmp_path / "models--owner--name"
    shutil.copytree(tiny_models["idefics3"], repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.model_info", request := Mock(side_effect=RuntimeError("no route")))
    VlmCaptioner.load(VlmConfig(f"owner/name@{'a' * 40}"), torch.device("cpu"))
    request.assert_not_called()
    monkeypatch.setitem(hub.REVISIONS, "owner/name", "b" * 40)
    VlmCaptioner.load(VlmConfig("owner/name"), torch.device("cpu"))
    assert "cached copy of main" in caplog.text
    with pytest.raises(ModelError, match="no route"):
        VlmCaptioner.load(VlmConfig("owner/name@v2"), torch.device("cpu"))


def cut_weights_short(folder):
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:5000])


def drop_a_matrix(folder):
    weights = load_file(folder / "model.safetensors")
    save_file(
        {name: tensor for name, tensor in weights.items() if "connector" not in name}, folder / "model.safetensors"
    )


def ask_to_run_own_code(folder):
    (folder / "own.py").write_text("raise SystemExit('it ran')")
    classes = {"AutoConfig": "own.Config", "AutoModelForImageTextToText": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (shutil.rmtree, "no such folder"),
        (cut_weights_short, "deserializing"),
        (drop_a_matrix, "lack 1 weights"),
        (ask_to_run_own_code, "custom code"),
    ],
)
def test_an_unusable_folder_is_refused_with_the_cause(tiny_models, tmp_path, corrupt, cause):
    corrupt(folder := shutil.copytree(tiny_models["idefics3"], tmp_path / "model"))
    with pytest.raises(ModelError, match=cause):
        VlmCaptioner.load(VlmConfig(str(folder)), torch.device("cpu"))


def test_a_stopped_evaluation_carries_on(command, tiny_models, tmp_path, monkeypatch):
    batches, caption = [], VlmCaptioner.caption

    def stop_at_the_second_batch(captioner, images):
        batches.append(len(images))
        if len(batches) == 2:
            raise DeviceError("the GPU failed")
        return caption(captioner, images)

    monkeypatch.setattr(cache, "SAVE_EVERY", 8)
    monkeypatch.setattr(VlmCaptioner, "caption", stop_at_the_second_batch)
    monkeypatch.setenv("PATH", "")  # without Java, whose METEOR takes a minute to start
    arguments = ["eval", "--references", "captions.json", "--images", "images", "--json"]
    arguments += ["--model", f"vlm:{tiny_models['idefics3']}"]
    assert command(*arguments)[0] == 1
    status, output, _ = command(*arguments, "--report", tmp_path / "report.html")
    assert (status, batches) == (0, [8, 4, 4])
    assert json.loads(output)["Bleu_1"] > 0
    assert (tmp_path / "report.html").read_text().count("<h2>A") == 12
