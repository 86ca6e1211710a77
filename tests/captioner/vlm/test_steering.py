import math

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from captioner.regions import saliency_of
from captioner.vlm.steering import cell_weights, key_bias, run_thinned, stand_ins


def test_cells_are_read_row_by_row():
    density = np.zeros((64, 64), np.float32)
    density[:32, 32:], density[32:48, :32] = 1, 1
    assert cell_weights([saliency_of(density)], 2).tolist() == [[0, 1, 0.5, 0]]


def test_the_bias_moves_attention_between_cells_and_adds_none():
    is_image = torch.tensor([[False, True, True, False]])
    bias = key_bias(is_image, torch.tensor([[1.0, 0.0]]), math.log(3))
    assert bias.exp()[0].tolist() == pytest.approx([1, 1.5, 0.5, 1])
    assert key_bias(is_image, torch.ones(1, 2), 2.0).abs().max() < 1e-6


def test_the_salient_cell_keeps_its_patches_and_the_rest_keep_one_in_four():
    assert stand_ins(torch.tensor([[0.2, 1, 0, 0.5]]), 0.25, 4).view(4, 4).tolist() == [
        [0, 0, 2, 3],
        [0, 0, 6, 7],
        [8, 8, 10, 10],
        [8, 8, 10, 10],
    ]


def test_thinning_loses_nothing_where_patches_equal_their_stand_ins():
    lengths = []

    def attend(tokens, mask):
        lengths.append(tokens.shape[1])
        return F.scaled_dot_product_attention(*[tokens[:, None]] * 3, attn_mask=mask)[:, 0]

    stand_in = stand_ins(torch.tensor([[0, 1.0, 0, 0], [0, 0, 1.0, 0]]), 0.25, 4)
    patches = torch.randn(2, 16, 5).take_along_dim(stand_in[..., None], dim=1)
    thinned = run_thinned([attend, attend], patches, stand_in)
    assert torch.allclose(thinned, attend(attend(patches, None), None), atol=1e-5)
    assert lengths == [7, 7, 16, 16]
