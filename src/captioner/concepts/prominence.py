"""Which labels a picture has, and how much of its saliency falls on each."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from captioner.backbones import Features
from captioner.concepts.network import ConceptNetwork, outline_of

MOST_LABELS = 20
LIKENESS = 0.2  # a cell belongs to a thing from this cosine with the thing's surest cells
SOFTNESS = 0.07
LEAST_EVIDENCE = -4.0  # a logit; without it, a faint thing would spread over all that resembles its surroundings
SETTING_SHARE = 0.4  # every cell carries the whole setting; with all of that removed, a close-up would fall apart


class Findings(NamedTuple):
    labels: Tensor  # [B, K], likeliest first
    scores: Tensor  # [B, K]
    prominence: Tensor  # [B, K]
    vector: Tensor  # [B, 384]


def find_concepts(network: ConceptNetwork, features: Features, density: Tensor) -> Findings:
    logits, vector = network(outline_of(features, network.config.grid))
    likeliest, labels = logits.topk(min(MOST_LABELS, logits.shape[1]))
    return Findings(labels, likeliest.sigmoid(), prominence(extents(network, features, labels), density), vector)


def extents(network: ConceptNetwork, features: Features, labels: Tensor) -> Tensor:
    """[B, K, H, W], in 0–1. The locator finds only a thing's most telling part; the rest of it looks alike."""
    cells = features.last_layer.flatten(2).mT
    evidence = network.locate(cells, labels)
    looks = network.standardise_cells(cells)
    looks = F.normalize(looks - SETTING_SHARE * looks.mean(dim=1, keepdim=True), dim=2)
    likeness = F.normalize(evidence.softmax(dim=2) @ looks, dim=2) @ looks.mT
    extent = torch.sigmoid((likeness - LIKENESS) / SOFTNESS) * torch.sigmoid(evidence - LEAST_EVIDENCE)
    return torch.unflatten(extent, 2, features.grid.shape[2:])


def prominence(extent: Tensor, density: Tensor) -> Tensor:
    shares = F.adaptive_avg_pool2d(density, (extent.shape[2], extent.shape[3]))[:, None]
    return (extent * shares).sum(dim=(2, 3)) / shares.sum(dim=(2, 3))
