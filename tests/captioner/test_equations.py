"""The papers' equations, against values worked out by hand."""

import math

import pytest
import torch
from torch.testing import assert_close

from captioner.backbones import Features
from captioner.config import Channels, DecoderConfig
from captioner.decoders import DECODERS
from captioner.decoders.attention import SaliencyGuidedAttention, SoftAttention
from captioner.decoders.base import DecoderInput, lstm_update, make_decoder_input
from captioner.decoders.boosted import boost
from captioner.saliency.sam import sam_loss
from captioner.training.caption_objectives import self_critical_loss
from captioner.vocabulary import Vocabulary

LN2, LN3 = math.log(2), math.log(3)
VOCABULARY = Vocabulary().extended(["a cat sleeps"], 1)


def attention_weights(attention, saliency):
    """Two regions whose φ(W_ae·a + W_he·h) are ½ and −½."""
    with torch.no_grad():
        attention.from_state.weight.fill_(1)
        keys = torch.tensor([[[math.atanh(0.5) - 0.25], [math.atanh(-0.5) - 0.25]]])
        return attention(keys, torch.tensor([[[0.25]]]), torch.tensor([saliency]))[0, 0].tolist()


def test_soft_attention():
    attention = SoftAttention(1, 1, 1)
    attention.v.data.fill_(LN3)  # e = ±½ ln 3, so the weights stand 3 to 1
    assert attention_weights(attention, [0.3, 0.9]) == pytest.approx([3 / 4, 1 / 4])


def test_saliency_guided_attention():
    attention = SaliencyGuidedAttention(1, 1, 1)
    attention.v.data.fill_(4 * LN2)
    attention.v_context.data.fill_(-4 * LN2)
    # e₁ = 1·2 ln 2 = ln 4; e₂ = ¼·(−2 ln 2) + ¾·2 ln 2 = ln 2
    assert attention_weights(attention, [1.0, 0.25]) == pytest.approx([4 / 6, 2 / 6])


@pytest.mark.parametrize(("equal_vectors", "all_ones"), [(True, False), (False, True), (False, False)])
def test_guided_is_soft_attention_only_with_equal_vectors_or_a_map_of_ones(equal_vectors, all_ones):
    torch.manual_seed(0)
    soft, guided = (
        DECODERS[kind](DecoderConfig(kind), Channels(6, 6), VOCABULARY).eval() for kind in ("soft", "guided")
    )
    context = soft.attention.v if equal_vectors else torch.randn_like(soft.attention.v)
    guided.load_state_dict({**soft.state_dict(), "attention.v_context": context})
    inputs = DecoderInput(
        torch.randn(2, 49, 6), torch.randn(2, 6), torch.ones(2, 49) if all_ones else torch.rand(2, 49)
    )
    words = torch.randint(len(VOCABULARY), (2, 3, 4))
    assert torch.allclose(guided(inputs, words), soft(inputs, words), atol=1e-5) == (equal_vectors or all_ones)


def test_lstm():
    # i = ¾, f = ¼, g = ½, o = ⅔; c = ¼·2 + ¾·½
    hidden, cell = lstm_update(torch.tensor([LN3, -LN3, math.atanh(0.5), LN2]), torch.tensor([2.0]))
    assert cell.item() == pytest.approx(0.875)
    assert hidden.item() == pytest.approx(2 / 3 * math.tanh(0.875))


def test_the_decoder_sees_the_last_layer_and_a_map_scaled_to_one():
    grid = torch.tensor([[9.0] * 4, [1, 3, 5, 7]]).view(1, 2, 1, 4)
    density = torch.tensor([[[0.1, 0.1, 0.3, 0.5]]])
    inputs = make_decoder_input(Features(grid, torch.zeros(1, 1)), density, DecoderConfig("guided", grid=(1, 2)))
    assert inputs.regions.flatten().tolist() == [2, 6]
    assert inputs.saliency.flatten().tolist() == pytest.approx([0.25, 1])


@pytest.mark.parametrize(
    ("settings", "weights"),
    [({}, (1 + 1 / 16, 1 + 9 / 16)), ({"boost_power": 1}, (1.25, 1.75)), ({"boost_norm": "peak"}, (1 + 1 / 9, 2))],
)
def test_boosting(settings, weights):
    grid = torch.arange(12.0).view(1, 1, 3, 4)  # two windows, whose saliency stands 1 to 3
    saliency = torch.tensor([0.0, 1, 0, 2]).expand(1, 3, 4) / 2
    left, right = torch.tensor([0.0, 1, 2, 4, 5, 6, 8, 9, 10]), torch.tensor([1.0, 2, 3, 5, 6, 7, 9, 10, 11])
    expected = (weights[0] * left + weights[1] * right) / 2
    assert_close(boost(grid, saliency, DecoderConfig("boosted", **settings))[0], expected)


def test_residual_layers_add_outputs_but_keep_plain_states():
    config = DecoderConfig("boosted", width=1, embedding_width=1)
    decoder = DECODERS["boosted"](config, Channels(1, 1), VOCABULARY).eval()
    for weights in decoder.parameters():
        weights.data.zero_()
    decoder.to_output.weight.data.fill_(1)
    # With zero weights every gate is ½ and g is 0, so h = ½ tanh(½ c). The image's gates open layer 1's o to ¾.
    encoded = (torch.zeros(1, 1, 1), torch.tensor([[[0, 0, 0, LN3]]]))
    state = tuple(torch.full((1, 1, 1), value) for value in (0, 2 * math.atanh(0.4)) * 3)
    output, _, state = decoder.step(encoded, state, torch.zeros(1, 1, 1))
    assert [hidden.item() for hidden in state[::2]] == pytest.approx([0.3, 0.2, 0.2])
    assert output.item() == pytest.approx(0.7)


def test_sam_loss():
    predicted, density = torch.tensor([[[3.0, 1]]]), torch.tensor([[[1.0, 3]]])
    fixations = torch.tensor([[[1.0, 3]]])
    kl, cc, nss = 0.25 * -LN3 + 0.75 * LN3, -1, 0.25 - 0.75
    assert sam_loss(predicted, density, fixations).item() == pytest.approx(10 * kl - 2 * cc - nss)


def test_self_critical_gradient_uses_the_other_samples_as_baseline():
    log_probabilities = torch.tensor([[-1.0, -2, -3]], requires_grad=True)
    loss = self_critical_loss(log_probabilities, torch.tensor([[4.0, 1, 1]]))
    loss.backward()
    assert loss.item() == pytest.approx(-2)
    assert log_probabilities.grad[0].tolist() == pytest.approx([-(4 - 1) / 3, -(1 - 2.5) / 3, -(1 - 2.5) / 3])
