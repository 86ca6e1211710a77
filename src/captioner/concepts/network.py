"""The concepts head, which learns labels, their locations and a search vector from captions alone."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from captioner.backbones import Features
from captioner.config import Channels, ConceptsConfig
from captioner.pooling import average_pool
from captioner.standardise import Standardise

VECTOR_WIDTH = 384  # the sentence encoder's
PRIOR_LOGIT = -6.0  # most labels are absent from most pictures


class ConceptInput(NamedTuple):
    """An image's features, pooled for the head. Nothing in it is learned, so training caches it."""

    cells: Tensor  # [B, L, D], of the last layer
    whole: Tensor  # [B, C + D]: the mean of every layer, and the summary


def make_concept_input(features: Features, grid: tuple[int, int]) -> ConceptInput:
    """Pool a backbone's features to the head's grid of (rows, columns)."""
    cells = average_pool(features.last_layer, grid).flatten(2).mT
    return ConceptInput(cells, torch.cat([features.grid.mean(dim=(2, 3)), features.summary], dim=1))


class ConceptNetwork(nn.Module):
    """Pools the cells with learned attention (`glimpse`), and predicts labels and a vector from that."""

    def __init__(self, config: ConceptsConfig, channels: Channels, labels: int) -> None:
        super().__init__()
        self.config = config
        self.standardise_cells = Standardise(channels.summary)
        self.standardise_whole = Standardise(channels.grid + channels.summary)
        self.glimpse = nn.Linear(channels.summary, config.glimpses, bias=False)
        inputs = channels.grid + (1 + config.glimpses) * channels.summary
        self.hidden = nn.Sequential(
            nn.Dropout(config.dropout / 2),
            nn.Linear(inputs, config.width),
            nn.LayerNorm(config.width),
            nn.GELU(),
            nn.Dropout(config.dropout),
        )
        self.to_labels = nn.Linear(config.width, labels)
        self.to_vector = nn.Linear(config.width, VECTOR_WIDTH)
        self.locator = nn.Linear(channels.summary, labels)
        nn.init.zeros_(self.locator.weight)
        for layer in (self.to_labels, self.locator):
            nn.init.constant_(layer.bias, PRIOR_LOGIT)

    def forward(self, inputs: ConceptInput) -> tuple[Tensor, Tensor]:
        """Return each label's logit [B, labels], and the unit search vector [B, 384]."""
        cells = self.standardise_cells(inputs.cells)
        glimpses = self.glimpse(cells).softmax(dim=1).mT @ cells
        hidden = self.hidden(torch.cat([self.standardise_whole(inputs.whole), glimpses.flatten(1)], dim=1))
        return self.to_labels(hidden).float(), F.normalize(self.to_vector(hidden).float(), dim=1)

    def locate(self, cells: Tensor, labels: Tensor) -> Tensor:
        """Return logits [B, K, L] that each cell shows each of `labels`, which is [K] or [B, K]."""
        weights = self.locator.weight[labels]
        logits: Tensor = (self.standardise_cells(cells) @ weights.mT).mT + self.locator.bias[labels][..., None]
        return logits.float()
