"""Paper B (Tavakoli et al. 2017): a residual LSTM that reads one saliency-weighted feature vector."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from captioner.config import Channels, DecoderConfig
from captioner.decoders.base import Decoder, DecoderInput, EncodedImage, LstmState, StepOutput, lstm_update
from captioner.vocabulary import Vocabulary

LAYERS = 3
WINDOW = 3


def boost(grid: Tensor, saliency: Tensor, config: DecoderConfig) -> Tensor:
    """Return F_sal [B, 9C] from features [B, C, H, W] and a map [B, H, W]. A uniform map gives the baseline."""
    windows = F.unfold(grid, WINDOW)  # F_l: [B, 9C, 25] on a 7×7 grid
    pooled = F.avg_pool2d(saliency, WINDOW, stride=1).flatten(1)  # Sal
    scaled = F.normalize(pooled, p=1 if config.boost_norm == "l1" else torch.inf)
    weights = 1 + scaled**config.boost_power  # Eq. 3
    return (windows * weights[:, None]).mean(dim=2)  # Eq. 2, averaged as its text says


class BoostedDecoder(Decoder):
    """A three-layer residual LSTM without attention."""

    def __init__(self, config: DecoderConfig, channels: Channels, vocabulary: Vocabulary) -> None:
        super().__init__(config, channels, vocabulary)
        feature_width = WINDOW**2 * self.region_width
        self.image_as_word = nn.Linear(feature_width, config.embedding_width)
        self.image_to_gates = nn.Linear(feature_width, 4 * config.width, bias=False)
        input_widths = [config.embedding_width] + [config.width] * (LAYERS - 1)
        self.layers = nn.ModuleList(nn.Linear(width + config.width, 4 * config.width) for width in input_widths)
        self.to_output = nn.Linear(config.width, config.embedding_width)

    def encode(self, inputs: DecoderInput) -> EncodedImage:
        grid = self.standardise_regions(inputs.regions).mT.unflatten(2, self.config.grid)
        # The nine parts are near copies, so without this their sum would saturate the gates in a few updates.
        feature = self.dropout(boost(grid, inputs.saliency.view(-1, *self.config.grid), self.config))[:, None] / WINDOW
        return self.image_as_word(feature), self.image_to_gates(feature)

    def start(self, encoded: EncodedImage, captions: int) -> LstmState:
        """Feed the embedded image as the step before the first word."""
        image = encoded[0].expand(-1, captions, -1)
        zeros = image.new_zeros(len(image), captions, self.config.width)
        return self.step(encoded, (zeros,) * 2 * LAYERS, image).state

    def step(self, encoded: EncodedImage, state: LstmState, embedded: Tensor) -> StepOutput:
        output, new_state = embedded, list[Tensor]()
        for depth, (layer, hidden, cell) in enumerate(zip(self.layers, state[::2], state[1::2], strict=True)):
            gates = layer(torch.cat([output, hidden], dim=-1))
            hidden, cell = lstm_update(gates + encoded[1] if depth == 0 else gates, cell)
            output = hidden if depth == 0 else hidden + output  # the residual; the recurrence keeps the plain state
            new_state += [hidden, cell]
        cells = self.config.grid[0] * self.config.grid[1]
        everywhere = output.new_full((*output.shape[:2], cells), 1 / cells)  # this model has no attention
        return StepOutput(self.to_output(self.dropout(output)), everywhere, tuple(new_state))
