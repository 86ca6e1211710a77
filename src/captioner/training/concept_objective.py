"""The concepts head's training objective: predict the captions' nouns, locate them, and retrieve the image."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from captioner.concepts.labels import Labels
from captioner.concepts.network import ConceptInput, ConceptNetwork
from captioner.data.cache import ChunkedRows
from captioner.data.captions import CaptionedImage
from captioner.evaluation.ranking import mean_average_precision
from captioner.training.loop import Objective

TEMPERATURE = 0.03
COSINE_WEIGHT = 2.0  # contrast alone ranks well, but leaves the vectors far from any sentence's
LABEL_WEIGHT = 0.1
LOCATED_IMAGES = 96  # of a batch; placing labels costs more than all the rest


class ConceptObjective(Objective):
    """The sum of a label, a localisation and a retrieval loss.

    `concept_inputs` has a row for each of `images`, and `sentences` has one for each of their captions in turn.
    """

    metric = "mean of mAP and recall at 1"
    network: ConceptNetwork

    def __init__(
        self,
        network: ConceptNetwork,
        labels: Labels,
        concept_inputs: ChunkedRows,
        images: Sequence[CaptionedImage],
        sentences: Tensor,
        examples: int,
        device: torch.device,
    ) -> None:
        super().__init__()
        self.network, self.concept_inputs, self.examples, self.device = (
            network.to(device),
            concept_inputs,
            examples,
            device,
        )
        self.sentences = sentences.split([len(image.captions) for image in images])
        self.named = [[labels.ids_in_caption(caption) for caption in image.captions] for image in images]

    def batch_inputs(self, images: Sequence[int]) -> ConceptInput:
        return ConceptInput(*self.concept_inputs.gather(images, ConceptInput._fields, self.device))

    def forward(self, examples: list[int]) -> Tensor:
        inputs, targets = self.batch_inputs(examples), self._label_targets(examples)
        logits, vectors = self.network(inputs)
        label_loss = F.binary_cross_entropy_with_logits(logits, targets, reduction="sum") / len(examples)
        localisation_loss = self._localisation_loss(inputs.cells[:LOCATED_IMAGES], targets[:LOCATED_IMAGES])
        return LABEL_WEIGHT * (label_loss + localisation_loss) + self._retrieval_loss(vectors, examples)

    def validate(self) -> float:
        images = range(self.examples, len(self.concept_inputs))
        logits, vectors = self.network(self.batch_inputs(images))
        sentences, owners = self._captions(images)
        recall = float(((sentences @ vectors.T).argmax(dim=1) == owners).float().mean())
        return (
            recall + mean_average_precision(logits.cpu().numpy(), self._label_targets(images).cpu().numpy() > 0)
        ) / 2

    def _localisation_loss(self, cells: Tensor, targets: Tensor) -> Tensor:
        """Classify each image by its likeliest cells, as captions give no locations."""
        labels = targets.any(dim=0).nonzero()[:, 0]
        pooled = self.network.locate(cells, labels).logsumexp(dim=2) - math.log(cells.shape[1])
        return F.binary_cross_entropy_with_logits(pooled, targets[:, labels], reduction="sum") / len(cells)

    def _retrieval_loss(self, vectors: Tensor, images: Sequence[int]) -> Tensor:
        """Make each caption's vector closest to its own image's in the batch, as a query must be."""
        sentences, owners = self._captions(images)
        similarity = sentences @ vectors.T
        own = similarity.gather(1, owners[:, None])
        return F.cross_entropy(similarity / TEMPERATURE, owners) + COSINE_WEIGHT * (1 - own).mean()

    def _captions(self, images: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Return the captions' vectors, and the index in `images` of each one's image."""
        sentences = [self.sentences[image] for image in images]
        owners = torch.repeat_interleave(torch.tensor([len(own) for own in sentences]))
        return torch.cat(sentences).to(self.device), owners.to(self.device)

    def _label_targets(self, images: Sequence[int]) -> Tensor:
        """Return [B, labels]: the share of each image's captions that name each label."""
        targets = torch.zeros(len(images), self.network.to_labels.out_features)
        targets_array = targets.numpy()
        for row, image in enumerate(images):
            for named in self.named[image]:
                targets_array[row, list(named)] += 1 / len(self.named[image])
        return targets.clamp_max(1).to(self.device)
