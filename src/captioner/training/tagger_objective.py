"""Calibrates the tagger, so that a label's score is the probability that a picture's captions name it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from captioner.concepts.labels import named_labels
from captioner.concepts.tagger import Tagger
from captioner.data.captions import CaptionedImage
from captioner.evaluation.ranking import mean_average_precision
from captioner.training.loop import Objective

FITTED_LABELS = 100  # of each picture, by their match: only such labels are ever stored


class TaggerObjective(Objective):
    """`embeddings` has a row for each of `images`, of which the first `examples` are for training."""

    metric = "mAP"
    network: Tagger

    def __init__(
        self,
        network: Tagger,
        labels: Sequence[str],
        embeddings: Tensor,
        images: Sequence[CaptionedImage],
        examples: int,
    ) -> None:
        super().__init__()
        self.network, self.embeddings, self.examples = network, embeddings, examples
        self.named = torch.zeros(len(images), len(labels), dtype=torch.bool)
        for row, numbers in enumerate(named_labels(labels, [image.captions for image in images])):
            self.named[row, sorted(numbers)] = True

    def fit(self) -> None:
        """Fit the four weights by logistic regression."""
        images = self.embeddings[: self.examples]
        self.network.mean_image.copy_(images.mean(dim=0))
        terms, named = [], []
        for rows in torch.arange(self.examples).split(256):
            evidence = self.network.evidence(images[rows])
            best = evidence[..., 0].topk(min(FITTED_LABELS, evidence.shape[1])).indices
            terms.append(evidence.take_along_dim(best[..., None], dim=1).flatten(0, 1))
            named.append(self.named[rows].gather(1, best).flatten())
        inputs, targets = torch.cat(terms), torch.cat(named).float()
        weights = torch.zeros(inputs.shape[1], requires_grad=True)
        optimizer = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            value = F.binary_cross_entropy_with_logits(inputs @ weights, targets)
            value.backward()
            return value

        optimizer.step(loss)
        self.network.calibration.copy_(weights.detach())

    def validate(self) -> float:
        logits = self.network.evidence(self.embeddings[self.examples :]) @ self.network.calibration
        return mean_average_precision(logits.numpy(), self.named[self.examples :].numpy())
