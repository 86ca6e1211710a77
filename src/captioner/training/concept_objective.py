"""What the concepts head is trained for: to name the captions' nouns, to place them, and to match the captions."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from captioner.concepts.labels import Labels
from captioner.concepts.network import ConceptNetwork, Outline
from captioner.data.cache import Rows
from captioner.data.captions import CaptionedImage
from captioner.evaluation.ranking import mean_average_precision
from captioner.training.loop import Objective

TEMPERATURE = 0.03
NEARNESS_WEIGHT = 2.0  # contrast alone ranks well, but leaves the vectors far from any sentence's
LABEL_WEIGHT = 0.1
LOCATED_IMAGES = 96  # of a batch; placing labels costs more than all the rest


class Contents(Objective):
    """`outlines` has a row for each of `images`, and `sentences` one for each of their captions in turn."""

    metric = "mean of mAP and recall at 1"
    network: ConceptNetwork

    def __init__(
        self,
        network: ConceptNetwork,
        labels: Labels,
        outlines: Rows,
        images: Sequence[CaptionedImage],
        sentences: Tensor,
        examples: int,
        device: torch.device,
    ) -> None:
        super().__init__()
        self.network, self.outlines, self.examples, self.device = network.to(device), outlines, examples, device
        self.sentences = sentences.split([len(image.captions) for image in images])
        self.named = [[labels.named_in(caption) for caption in image.captions] for image in images]

    def outline(self, images: Sequence[int]) -> Outline:
        return Outline(*self.outlines.gather(images, Outline._fields, self.device))

    def forward(self, examples: list[int]) -> Tensor:
        outline, shares = self.outline(examples), self._shares(examples)
        logits, vectors = self.network(outline)
        naming = F.binary_cross_entropy_with_logits(logits, shares, reduction="sum") / len(examples)
        placing = self._placing(outline.cells[:LOCATED_IMAGES], shares[:LOCATED_IMAGES])
        return LABEL_WEIGHT * (naming + placing) + self._matching(vectors, examples)

    def validate(self) -> float:
        images = range(self.examples, len(self.outlines))
        logits, vectors = self.network(self.outline(images))
        sentences, owners = self._captions(images)
        recall = float(((sentences @ vectors.T).argmax(dim=1) == owners).float().mean())
        return (recall + mean_average_precision(logits.cpu().numpy(), self._shares(images).cpu().numpy() > 0)) / 2

    def _placing(self, cells: Tensor, shares: Tensor) -> Tensor:
        """Nobody says where a thing is, so a picture has a label if its likeliest cells do."""
        labels = shares.any(dim=0).nonzero()[:, 0]
        pooled = self.network.locate(cells, labels).logsumexp(dim=2) - math.log(cells.shape[1])
        return F.binary_cross_entropy_with_logits(pooled, shares[:, labels], reduction="sum") / len(cells)

    def _matching(self, vectors: Tensor, images: Sequence[int]) -> Tensor:
        """Each caption must find its picture among the batch's, as a query will."""
        sentences, owners = self._captions(images)
        similarity = sentences @ vectors.T
        own = similarity.gather(1, owners[:, None])
        return F.cross_entropy(similarity / TEMPERATURE, owners) + NEARNESS_WEIGHT * (1 - own).mean()

    def _captions(self, images: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Their vectors, and the place in `images` of each one's picture."""
        sentences = [self.sentences[image] for image in images]
        owners = torch.repeat_interleave(torch.tensor([len(own) for own in sentences]))
        return torch.cat(sentences).to(self.device), owners.to(self.device)

    def _shares(self, images: Sequence[int]) -> Tensor:
        """[B, labels]: the share of each picture's captions that name each label."""
        shares = torch.zeros(len(images), self.network.to_labels.out_features)
        view = shares.numpy()
        for row, image in enumerate(images):
            for named in self.named[image]:
                view[row, list(named)] += 1 / len(self.named[image])
        return shares.clamp_max(1).to(self.device)
