import json
import re
import shutil
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from captioner.backbones import int8
from captioner.errors import DeviceError, ModelError
from captioner.inference import Captioner
from captioner.regions import saliency_of
from captioner.vlm import saved
from captioner.vlm.config import VlmConfig
from captioner.vlm.writer import VlmWriter


@pytest.fixture
def load(tiny_models, monkeypatch):
    monkeypatch.setattr(int8, "available", lambda device: False)  # so that results can be compared closely

    def writer(architecture="idefics3", **settings):
        config = VlmConfig(str(tiny_models[architecture]), max_tokens=9, **settings)
        return VlmWriter.load(config, torch.device("cpu"))

    return writer


@pytest.fixture
def images(photographs):
    return list(photographs.values())


def assert_same(captions, others):
    assert [caption.text for caption in captions] == [caption.text for caption in others]
    assert [caption.confidence for caption in captions] == pytest.approx([each.confidence for each in others], abs=1e-4)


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


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [("idefics3", {}), ("idefics3", {"bias": 4.0, "full_share": 0.25}), ("llava", {}), ("blip", {})],
)
def test_a_batch_gives_each_image_the_caption_that_it_gets_alone(load, images, saliencies, architecture, settings):
    writer = load(architecture, **settings)
    together = writer.caption(images, saliencies)
    assert_same(together, [writer.caption([image], [own])[0] for image, own in zip(images, saliencies, strict=True)])
    assert len({caption.confidence for caption in together}) == 4
    for caption in together:
        assert 0 < caption.confidence < 1
        assert re.fullmatch(r"[A-Z][\w :]*\.", caption.text)


def test_reading_the_prompt_once_gives_what_transformers_own_path_does(load, images, saliencies, monkeypatch):
    writer = load(full_share=1.0)
    ours = writer.caption(images, saliencies)
    monkeypatch.setattr(writer._tiles, "reading", lambda inputs, _: nullcontext(inputs))
    assert_same(ours, writer.caption(images, saliencies))


@pytest.mark.parametrize("settings", [{"bias": 4.0, "full_share": 1.0}, {"full_share": 0.25}])
def test_a_steered_caption_depends_on_the_map(load, images, saliencies, settings):
    captions = load(**settings).caption(images[:1] * 4, saliencies)
    assert len({round(caption.confidence, 5) for caption in captions}) == 4


def test_a_flat_map_biases_nothing(load, images):
    flat = [saliency_of(np.ones((64, 64), np.float32))] * 4
    assert_same(load(bias=4.0).caption(images, flat), load().caption(images, flat))


def test_little_memory_gives_smaller_batches_or_says_so(load, images, saliencies, monkeypatch):
    writer, room = load(), 1
    expected, write = writer.caption(images, saliencies), writer._write

    def write_if_room(batch, maps):
        if len(batch) > room:
            raise torch.OutOfMemoryError
        return write(batch, maps)

    monkeypatch.setattr(writer, "_write", write_if_room)
    assert_same(writer.caption(images, saliencies), expected)
    room = 0
    with pytest.raises(DeviceError, match="even one image"):
        writer.caption(images, saliencies)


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
    ("spoil", "cause"),
    [
        (shutil.rmtree, "no such folder"),
        (cut_weights_short, "deserializing"),
        (drop_a_matrix, "lack 1 weights"),
        (ask_to_run_own_code, "custom code"),
    ],
)
def test_an_unusable_folder_is_refused_with_the_cause(tiny_models, tmp_path, spoil, cause):
    spoil(folder := shutil.copytree(tiny_models["idefics3"], tmp_path / "model"))
    with pytest.raises(ModelError, match=cause):
        VlmWriter.load(VlmConfig(str(folder)), torch.device("cpu"))


def test_a_stopped_evaluation_carries_on(command, tiny_models, tmp_path, monkeypatch):
    batches, caption = [], VlmWriter.caption

    def stop_at_the_second_batch(writer, images, saliencies):
        batches.append(len(images))
        if len(batches) == 2:
            raise DeviceError("the GPU failed")
        return caption(writer, images, saliencies)

    monkeypatch.setattr(saved, "SAVE_EVERY", 8)
    monkeypatch.setattr(VlmWriter, "caption", stop_at_the_second_batch)
    monkeypatch.setenv("PATH", "")  # without Java, whose METEOR takes a minute to start
    arguments = ["eval", "--references", "captions.json", "--images", "images", "--json"]
    arguments += ["--model", f"vlm:{tiny_models['idefics3']}"]
    assert command(*arguments)[0] == 1
    status, output, _ = command(*arguments, "--report", tmp_path / "report.html")
    assert (status, batches) == (0, [8, 4, 4])
    assert json.loads(output)["Bleu_1"] > 0
    assert (tmp_path / "report.html").read_text().count("<h2>A") == 12
