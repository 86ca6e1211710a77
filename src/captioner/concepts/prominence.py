"""Finds a picture's labels, and how much of its saliency falls on each."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from captioner.backbones import Features
from captioner.concepts.network import ConceptNetwork, make_concept_input
from captioner.pooling import average_pool

MAX_LABELS = 20
MIN_COSINE = 0.2  # with an object's likeliest cells, from which a cell belongs to the object
COSINE_TEMPERATURE = 0.07
MIN_EVIDENCE_LOGIT = -4.0  # keeps a faint object's mask from spreading over similar background
MEAN_REMOVED_SHARE = 0.4  # of the image's mean feature, which every cell carries; removing all breaks up a close-up


class ConceptOutput(NamedTuple):
    """The likeliest labels of a batch of images, and their search vectors."""

    labels: Tensor  # [B, K], likeliest first
    scores: Tensor  # [B, K]
    prominence: Tensor  # [B, K]
    vector: Tensor  # [B, 384]


def find_concepts(network: ConceptNetwork, features: Features, density: Tensor) -> ConceptOutput:
    """Run the concepts head on a batch. `density` is its saliency, [B, 64, 64]."""
    logits, vector = network(make_concept_input(features, network.config.grid))
    likeliest, labels = logits.topk(min(MAX_LABELS, logits.shape[1]))
    return ConceptOutput(
        labels, likeliest.sigmoid(), prominence(label_masks(network, features, labels), density), vector
    )


def label_masks(network: ConceptNetwork, features: Features, labels: Tensor) -> Tensor:
    """Return a soft mask for each label, [B, K, H, W] in 0–1.

    The locator finds only an object's most distinctive part, so the mask grows to the cells with similar features.
    """
    cells = features.last_layer.flatten(2).mT
    evidence = network.locate(cells, labels)
    embeddings = network.standardise_cells(cells)
    embeddings = F.normalize(embeddings - MEAN_REMOVED_SHARE * embeddings.mean(dim=1, keepdim=True), dim=2)
    cosines = F.normalize(evidence.softmax(dim=2) @ embeddings, dim=2) @ embeddings.mT
    masks = torch.sigmoid((cosines - MIN_COSINE) / COSINE_TEMPERATURE) * torch.sigmoid(evidence - MIN_EVIDENCE_LOGIT)
    return torch.unflatten(masks, 2, features.grid.shape[2:])


def prominence(masks: Tensor, density: Tensor) -> Tensor:
    """Return the share of saliency that falls on each mask, [B, K]."""
    shares = average_pool(density, (masks.shape[2], masks.shape[3]))[:, None]
    return (masks * shares).sum(dim=(2, 3)) / shares.sum(dim=(2, 3))
