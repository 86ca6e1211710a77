"""Paper A (Cornia et al. 2017): an LSTM with soft attention, plain or guided by saliency."""

import torch
from torch import Tensor, nn

from captioner.config import Channels, DecoderConfig
from captioner.decoders.base import Decoder, DecoderInput, EncodedImage, LstmState, StepOutput, lstm_update
from captioner.vocabulary import Vocabulary


class SoftAttention(nn.Module):
    """Additive attention over an image's regions."""

    def __init__(self, region_width: int, state_width: int, width: int) -> None:
        super().__init__()
        self.from_regions = nn.Linear(region_width, width)  # W_ae
        self.from_state = nn.Linear(state_width, width, bias=False)  # W_he
        self.v = nn.Parameter(torch.randn(width) / width**0.5)

    def scores(self, match: Tensor, saliency: Tensor) -> Tensor:
        return match @ self.v  # Eq. 2

    def forward(self, keys: Tensor, hidden: Tensor, saliency: Tensor) -> Tensor:
        """Return α, [B, K, L]. `keys` [B, L, A] is W_ae·a, which no word changes; `hidden` is [B, K, H]."""
        match = torch.tanh(keys[:, None] + self.from_state(hidden)[:, :, None])
        return self.scores(match, saliency[:, None]).softmax(dim=-1)  # Eq. 3


class SaliencyGuidedAttention(SoftAttention):
    """Blends one attention score for salient regions with one for context. `v` is the paper's v_sal."""

    def __init__(self, region_width: int, state_width: int, width: int) -> None:
        super().__init__(region_width, state_width, width)
        self.v_context = nn.Parameter(self.v.detach().clone())  # v_nosal: training starts from soft attention

    def scores(self, match: Tensor, saliency: Tensor) -> Tensor:
        salient, context = (match @ torch.stack([self.v, self.v_context], dim=1)).unbind(-1)  # Eq. 4 and Eq. 5
        return saliency * salient + (1 - saliency) * context  # Eq. 6


class AttentionDecoder(Decoder):
    """A one-layer LSTM that attends to the image's regions at each word."""

    def __init__(self, config: DecoderConfig, channels: Channels, vocabulary: Vocabulary) -> None:
        super().__init__(config, channels, vocabulary)
        attention = SaliencyGuidedAttention if config.kind == "guided" else SoftAttention
        self.attention = attention(self.region_width, config.width, config.attention_width)
        self.gates = nn.Linear(self.region_width + config.embedding_width + config.width, 4 * config.width)
        self.deep_output = nn.Linear(config.width + self.region_width, config.embedding_width)  # as in Xu et al. 2015
        self.from_summary = self._summary_network(channels.summary) if config.summary_width else None

    def _summary_network(self, summary_width: int) -> nn.Module:
        """Map the backbone's summary to biases of the gates and output. The paper has none.

        DINOv2's class token describes the scene better than any patch, and costs nothing per word.
        """
        return nn.Sequential(
            nn.Linear(summary_width, self.config.summary_width),
            nn.GELU(),
            nn.Dropout(self.config.dropout),
            nn.Linear(self.config.summary_width, 4 * self.config.width + self.config.embedding_width),
        )

    def encode(self, inputs: DecoderInput) -> EncodedImage:
        regions = self.standardise_regions(inputs.regions)
        widths = [4 * self.config.width, self.config.embedding_width]
        if self.from_summary is None:
            biases = regions.new_zeros(len(regions), sum(widths))
        else:
            biases = self.from_summary(self.dropout(self.standardise_summary(inputs.summary)))
        gate_bias, output_bias = biases[:, None].split(widths, dim=-1)
        return regions, self.attention.from_regions(regions), inputs.saliency, gate_bias, output_bias

    def start(self, encoded: EncodedImage, captions: int) -> LstmState:
        zeros = encoded[0].new_zeros(len(encoded[0]), captions, self.config.width)
        return zeros, zeros

    def step(self, encoded: EncodedImage, state: LstmState, embedded: Tensor) -> StepOutput:
        regions, keys, saliency, gate_bias, output_bias = encoded
        hidden, cell = state
        attention = self.attention(keys, hidden, saliency)
        context = self.dropout(attention @ regions)  # Eq. 1
        hidden, cell = lstm_update(self.gates(torch.cat([context, embedded, hidden], dim=-1)) + gate_bias, cell)
        output = self.deep_output(torch.cat([self.dropout(hidden), context], dim=-1)) + output_bias
        return StepOutput(output, attention, (hidden, cell))
