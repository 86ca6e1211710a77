"""Each model loads and runs on a fake GPU, in the precision that it has on a real one."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch

from captioner.analysis.inputs.detector import Detector
from captioner.bridge.captioner import BridgeCaptioner
from captioner.evaluation.predictions import Predictor
from captioner.inference import Captioner
from captioner.vlm.captioner import VlmCaptioner
from captioner.vlm.config import VlmConfig
from shotscribe.pipeline.speech import whisper
from tests.fake_cuda import CUDA, fake_cuda


def texts(descriptions):
    return [each.caption.text for each in descriptions]


def assert_close_to(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        assert np.corrcoef(one.saliency.density.ravel(), other.saliency.density.ravel())[0, 1] > 0.99
        assert one.contents.vector @ other.contents.vector > 0.99
        assert one.contents.vector.dtype == one.saliency.density.dtype == np.float32
        assert one.contents.concepts[0].label in [concept.label for concept in other.contents.concepts[:3]]


@pytest.mark.parametrize("bfloat16", [True, False])
def test_the_default_model_agrees_with_the_cpu(tiny_default, photographs, monkeypatch, bfloat16):
    pictures = list(photographs.values())[:3]
    with monkeypatch.context() as patch:
        patch.setattr("captioner.backbones.precision.has_bfloat16", lambda _: False)
        patch.setattr("captioner.backbones.int8.available", lambda _: False)
        on_cpu = Captioner.load(tiny_default, "cpu").describe(pictures)
    with fake_cuda(bfloat16) as gpu:
        on_gpu = Captioner.load(tiny_default).describe(pictures)
    assert_close_to(on_gpu, on_cpu)
    assert gpu.products.keys() == {torch.float16, torch.float32, *[torch.bfloat16] * bfloat16}
    assert all(each.caption.words for each in on_gpu)
    assert bfloat16 or texts(on_gpu) == texts(on_cpu)  # random weights leave many words within bfloat16's rounding


def test_a_batch_waits_for_the_gpu_no_more_often_than_one_picture(tiny_default, photographs, gpu):
    captioner, pictures, waits = Captioner.load(tiny_default), list(photographs.values()), []
    first = texts(captioner.describe(pictures))
    assert len(set(first)) > 1
    for batch in (pictures[:0:-1], pictures):  # both replay the graphs of four pictures
        gpu.waits = 0
        assert texts(captioner.describe(batch)) == [first[pictures.index(picture)] for picture in batch]
        waits.append(gpu.waits)
    assert waits[0] == waits[1] < 25


def test_no_memory_after_the_encoders_graph_halves_the_batch(tiny_default, photographs, gpu, monkeypatch):
    caption, sizes = BridgeCaptioner.caption, []

    def caption_in_little_memory(captioner, inputs, saliencies):
        sizes.append(len(saliencies))
        assert len(sizes) < 9, "the same batch is tried for ever"
        if len(saliencies) > 1:
            raise torch.OutOfMemoryError
        return caption(captioner, inputs, saliencies)

    monkeypatch.setattr(BridgeCaptioner, "caption", caption_in_little_memory)
    assert all(texts(Captioner.load(tiny_default).describe([photographs["cat"]] * 2)))
    assert sizes == [2, 2, 1, 1]


def test_a_users_own_labels(tiny_default, photographs, gpu, monkeypatch, tmp_path):
    monkeypatch.setenv("CAPTIONER_CACHE", str(tmp_path))
    (description,) = Captioner.load(tiny_default, captions=False, labels=["w7", "w8"]).describe([photographs["cat"]])
    assert {concept.label for concept in description.contents.concepts} <= {"w7", "w8"}
    assert description.contents.concepts


def test_the_classic_model_with_its_real_weights(photographs, gpu):
    (description,) = Captioner.load("classic").describe([photographs["cat"]])
    assert "cat" in description.caption.text
    assert description.contents.concepts[0].label == "cat"
    assert gpu.products.keys() == {torch.float16, torch.float32}


@pytest.mark.parametrize("model", ["gbvs", "centre", "uniform"])
def test_saliency_without_a_network_agrees_with_the_cpu(photographs, gpu, model):
    (on_cpu,), (on_gpu,) = (
        Captioner.load(model, device, captions=False, contents=False).describe([photographs["cat"]])
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(on_gpu.saliency.density, on_cpu.saliency.density, atol=0.03)


@pytest.mark.parametrize(
    ("architecture", "bfloat16"), [("idefics3", True), ("idefics3", False), ("llava", True), ("blip", False)]
)
def test_vision_language_models(tiny_models, photographs, architecture, bfloat16):
    config = VlmConfig(str(tiny_models[architecture]), min_tokens=2, max_tokens=3)
    with fake_cuda(bfloat16) as gpu:
        captions = VlmCaptioner.load(config, CUDA).caption([photographs["cat"], photographs["rocket"]])
    assert [0 < caption.confidence <= 1 for caption in captions] == [True, True]
    assert gpu.products.most_common(1)[0][0] == (torch.bfloat16 if bfloat16 else torch.float16)


def test_evaluation(tiny_default, data_set, gpu, tmp_path):
    predictor = Predictor(["cat0.png", "rocket0.png"], [data_set / "images"], tmp_path, CUDA)
    assert len(predictor.saliency(tiny_default)) == 2
    assert [bool(each.caption.words) for each in predictor.captions(tiny_default)] == [True, True]


def test_the_object_detector(photographs, gpu, tmp_path):
    photographs["cat"].save(tmp_path / "cat.jpg")
    (found,) = Detector(200, tmp_path, CUDA)([tmp_path / "cat.jpg"])
    assert "cat" in [detection.category for detection in found]


@pytest.mark.parametrize(
    ("device", "expected"),
    [("cpu", ("cpu", 0, "int8")), ("cuda", ("cuda", 0, "default")), ("cuda:1", ("cuda", 1, "default"))],
)
def test_whisper_is_given_its_device_and_precision(monkeypatch, tmp_path, device, expected):
    """CTranslate2 runs Whisper, so fake tensors can't reach it. `default` is the stored float16."""
    monkeypatch.setattr(whisper, "WhisperModel", model := Mock(return_value=Mock(model=Mock(n_mels=80))))
    whisper.Whisper(tmp_path, torch.device(device))
    assert (*model.call_args.args[1:], model.call_args.kwargs["compute_type"]) == expected
