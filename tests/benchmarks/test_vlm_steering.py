import math

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional as F

from benchmarks.vlm_steering import (
    SteeredCaptioner,
    Steering,
    cell_weights,
    key_bias,
    representative_patches,
    run_thinned,
)
from captioner.backbones import int8
from captioner.regions import saliency_from_density
from captioner.vlm.config import VlmConfig
from tests.captioner.vlm.conftest import assert_same, idefics3, save_tiny_model

IMAGES = [
    Image.fromarray(np.random.default_rng(seed).integers(256, size=(8, 8, 3), dtype=np.uint8)) for seed in range(4)
]
QUARTERS = [
    saliency_from_density(np.kron(cells.reshape(2, 2), np.ones((32, 32), "f"))) for cells in np.eye(4, dtype="f")
]


@pytest.fixture(scope="module")
def captioner(tmp_path_factory):
    folder = save_tiny_model(idefics3, tmp_path_factory.mktemp("idefics3"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(int8, "available", lambda device: False)  # so that results can be compared closely
        return SteeredCaptioner.load(VlmConfig(str(folder), max_tokens=9), torch.device("cpu"))


def test_a_batch_gives_each_image_the_caption_that_it_gets_alone(captioner):
    steering = Steering(bias=4.0, full_share=0.25)
    alone = [captioner.caption_steered([IMAGES[n]], [QUARTERS[n]], steering)[0] for n in range(4)]
    assert_same(captioner.caption_steered(IMAGES, QUARTERS, steering), alone)


@pytest.mark.parametrize("steering", [Steering(bias=4.0), Steering(full_share=0.25)])
def test_a_steered_caption_depends_on_the_map(captioner, steering):
    captions = captioner.caption_steered(IMAGES[:1] * 4, QUARTERS, steering)
    assert len({round(caption.confidence, 5) for caption in captions}) == 4


def test_a_flat_map_biases_nothing(captioner):
    flat = [saliency_from_density(np.ones((64, 64), np.float32))] * 4
    assert_same(captioner.caption_steered(IMAGES, flat, Steering(bias=4.0)), captioner.caption(IMAGES))


def test_cells_are_read_row_by_row():
    density = np.zeros((64, 64), np.float32)
    density[:32, 32:], density[32:48, :32] = 1, 1
    assert cell_weights([saliency_from_density(density)], 2).tolist() == [[0, 1, 0.5, 0]]


def test_the_bias_moves_attention_between_cells_and_adds_none():
    is_image = torch.tensor([[False, True, True, False]])
    bias = key_bias(is_image, torch.tensor([[1.0, 0.0]]), math.log(3))
    assert bias.exp()[0].tolist() == pytest.approx([1, 1.5, 0.5, 1])
    assert key_bias(is_image, torch.ones(1, 2), 2.0).abs().max() < 1e-6


def test_the_salient_cell_keeps_its_patches_and_the_rest_keep_one_in_four():
    assert representative_patches(torch.tensor([[0.2, 1, 0, 0.5]]), 0.25, 4).view(4, 4).tolist() == [
        [0, 0, 2, 3],
        [0, 0, 6, 7],
        [8, 8, 10, 10],
        [8, 8, 10, 10],
    ]


def test_thinning_loses_nothing_where_patches_equal_their_representatives():
    lengths = []

    def attend(tokens, mask):
        lengths.append(tokens.shape[1])
        return F.scaled_dot_product_attention(*[tokens[:, None]] * 3, attn_mask=mask)[:, 0]

    representatives = representative_patches(torch.tensor([[0, 1.0, 0, 0], [0, 0, 1.0, 0]]), 0.25, 4)
    patches = torch.randn(2, 16, 5).take_along_dim(representatives[..., None], dim=1)
    thinned = run_thinned([attend, attend], patches, representatives)
    assert torch.allclose(thinned, attend(attend(patches, None), None), atol=1e-5)
    assert lengths == [7, 7, 16, 16]
