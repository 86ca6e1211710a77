from dataclasses import replace

import numpy as np
import pytest
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import save_file
from torch.nn.functional import cosine_similarity
from torch.testing import assert_close

from captioner.backbones import load_backbone
from captioner.backbones.convolutional import Vgg16
from captioner.config import BACKBONES
from captioner.errors import ModelError
from captioner.images import scaled_pixels

CPU = torch.device("cpu")
EXACT = replace(BACKBONES["dinov2"], int8=False)


@pytest.fixture(scope="module")
def pixels(photographs):
    return torch.from_numpy(np.stack([scaled_pixels(photographs[name], (224, 168)) for name in ("cat", "rocket")]))


def test_our_dinov2_equals_the_transformers_one(pixels):
    from transformers import Dinov2Model

    ours, theirs = load_backbone(EXACT, CPU), Dinov2Model.from_pretrained(EXACT.source).requires_grad_(False)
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
    snapshot_download(EXACT.source, allow_patterns=["config.json", "model.safetensors"], local_dir=tmp_path)
    assert_close(load_backbone(EXACT, CPU)(pixels[:1]).summary, expected)


def test_a_layer_that_the_backbone_lacks_is_named():
    with pytest.raises(ModelError, match=r"layers 1 to 12, not \(6, 13\)"):
        load_backbone(replace(EXACT, layers=(6, 13)), CPU)
