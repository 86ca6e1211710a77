import platform
import shutil
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch.nn.functional import cosine_similarity
from torch.testing import assert_close

from captioner.backbones import int8, layers, load_backbone
from captioner.backbones.convolutional import Vgg16
from captioner.config import BACKBONES
from captioner.errors import ModelError
from captioner.hub import model_folder
from captioner.images import resize_pixels

CPU = torch.device("cpu")
EXACT = replace(BACKBONES["dinov2"], int8=False)

x86_only = pytest.mark.skipif(platform.machine().lower() not in {"x86_64", "amd64"}, reason="needs an x86 CPU")


@pytest.fixture(scope="module")
def pixels(photographs):
    return torch.from_numpy(np.stack([resize_pixels(photographs[name], (224, 168)) for name in ("cat", "rocket")]))


def test_our_dinov2_equals_the_transformers_one(pixels):
    from transformers import Dinov2Model

    folder = model_folder(EXACT.source, ["model.safetensors"])
    ours, theirs = load_backbone(EXACT, CPU), Dinov2Model.from_pretrained(folder).requires_grad_(False)
    states = theirs((pixels.permute(0, 3, 1, 2) / 255 - ours.mean) / ours.deviation, output_hidden_states=True)
    inner = [theirs.layernorm(states.hidden_states[layer]) for layer in (6, 9)]
    expected = torch.cat([*inner, states.last_hidden_state], dim=2)
    grid, summary = ours(pixels)
    assert grid.shape == (2, 3 * 384, 16, 12)
    assert_close(grid.flatten(2).mT, expected[:, 1:], atol=2e-3, rtol=0)
    assert_close(summary, states.pooler_output, atol=2e-3, rtol=0)


def test_int8_stays_close_to_float(pixels):
    exact, fast = load_backbone(EXACT, CPU)(pixels), load_backbone(BACKBONES["dinov2"], CPU)(pixels)
    assert cosine_similarity(exact.grid, fast.grid).mean() > 0.97
    assert cosine_similarity(exact.summary, fast.summary).min() > 0.97


@x86_only
def test_int8_is_used_where_its_operator_works():
    assert isinstance(load_backbone(BACKBONES["dinov2"], CPU).network.blocks[0].qkv, int8.Int8Linear)


@x86_only
@pytest.mark.parametrize(
    ("operators", "cause"),
    [
        (object(), "no attribute 'qlinear_prepack'"),
        (Mock(**{"qlinear_pointwise.side_effect": RuntimeError("expected 14 arguments")}), "14 arguments"),
        (Mock(**{"qlinear_pointwise.return_value": torch.zeros(2, 5, 32)}), "off by"),
    ],
)
def test_a_missing_failing_or_wrong_int8_operator_leaves_float32(pixels, monkeypatch, caplog, operators, cause):
    monkeypatch.setattr(layers, "_passes_trial", layers._passes_trial.__wrapped__)
    monkeypatch.setattr(torch.ops, "onednn", operators)
    fallback = load_backbone(BACKBONES["dinov2"], CPU)
    assert cause in caplog.text
    assert torch.equal(fallback(pixels[:1, :56, :56]).grid, load_backbone(EXACT, CPU)(pixels[:1, :56, :56]).grid)


def test_resnet_joins_its_stages_on_the_last_grid(pixels):
    grid, summary = load_backbone(replace(BACKBONES["resnet50"], layers=(3, 4)), CPU)(pixels)
    assert grid.shape == (2, 1024 + 2048, 7, 6)
    assert_close(summary, grid[:, 1024:].mean(dim=(2, 3)))


def test_vgg_loads_torchvisions_layout_from_a_folder(pixels, tmp_path):
    written = Vgg16((5,))
    convolutions = [0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28]
    weights = {
        f"features.{n}.{part}": getattr(written.features[n], part) for n in convolutions for part in ("weight", "bias")
    }
    save_file({**weights, "head.fc.weight": torch.zeros(1)}, tmp_path / "model.safetensors")
    backbone = load_backbone(replace(BACKBONES["vgg16"], source=str(tmp_path)), CPU)
    grid, _ = backbone(pixels[:1, :64, :64])
    assert grid.shape == (1, 512, 2, 2)
    assert_close(
        grid, written.features((pixels[:1, :64, :64].permute(0, 3, 1, 2) / 255 - backbone.mean) / backbone.deviation)
    )


def test_the_default_backbone_can_come_from_a_folder(monkeypatch, tmp_path, pixels):
    expected = load_backbone(EXACT, CPU)(pixels[:1]).summary
    monkeypatch.setenv("CAPTIONER_BACKBONE", str(tmp_path))
    with pytest.raises(ModelError, match=f"from {tmp_path}"):
        load_backbone(EXACT, CPU)
    shutil.copytree(model_folder(EXACT.source, ["model.safetensors"]), tmp_path, dirs_exist_ok=True)
    assert_close(load_backbone(EXACT, CPU)(pixels[:1]).summary, expected)


def test_a_layer_that_the_backbone_lacks_is_named():
    with pytest.raises(ModelError, match=r"layers 1 to 12, not \(6, 13\)"):
        load_backbone(replace(EXACT, layers=(6, 13)), CPU)
