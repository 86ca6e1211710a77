"""The concepts head. It learns from captions alone: what is in a picture, where, and how people would put it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from captioner.backbones import Features
from captioner.config import Channels, ConceptsConfig
from captioner.standardise import Standardise

VECTOR_WIDTH = 384  # the sentence encoder's
PRIOR_LOGIT = -6.0  # most labels are absent from most pictures


class Outline(NamedTuple):
    """An image at the head's resolution. Nothing in it is learned, so training makes it once."""

    cells: Tensor  # [B, L, D], of the last layer
    whole: Tensor  # [B, C + D]: the mean of every layer, and the summary


def outline_of(features: Features, grid: tuple[int, int]) -> Outline:
    cells = F.adaptive_avg_pool2d(features.last_layer, grid).flatten(2).mT
    return Outline(cells, torch.cat([features.grid.mean(dim=(2, 3)), features.summary], dim=1))


class ConceptNetwork(nn.Module):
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

    def forward(self, outline: Outline) -> tuple[Tensor, Tensor]:
        """Each label's logit [B, labels], and the vector [B, 384], of length 1."""
        cells = self.standardise_cells(outline.cells)
        glimpses = self.glimpse(cells).softmax(dim=1).mT @ cells
        hidden = self.hidden(torch.cat([self.standardise_whole(outline.whole), glimpses.flatten(1)], dim=1))
        return self.to_labels(hidden).float(), F.normalize(self.to_vector(hidden).float(), dim=1)

    def locate(self, cells: Tensor, labels: Tensor) -> Tensor:
        """Logits [B, K, L] that each cell shows each of `labels`, [K] or [B, K]."""
        weights = self.locator.weight[labels]
        logits: Tensor = (self.standardise_cells(cells) @ weights.mT).mT + self.locator.bias[labels][..., None]
        return logits.float()
