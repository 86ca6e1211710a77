"""A saliency predictor's training objective."""

from collections.abc import Sequence

import torch
from torch import Tensor

from captioner.backbones import Features
from captioner.data.cache import ChunkedRows
from captioner.data.fixations import FixatedImage
from captioner.saliency.base import MAP_SIDE, SaliencySource, resize
from captioner.saliency.sam import nss, sam_loss
from captioner.training.loop import Objective

BATCH_IMAGES = 64


class SaliencyObjective(Objective):
    """SAM's loss. `features` has a row for each of `images`, and the first `examples` are trained on."""

    metric = "NSS"
    network: SaliencySource

    def __init__(
        self,
        network: SaliencySource,
        features: ChunkedRows,
        images: Sequence[FixatedImage],
        examples: int,
        device: torch.device,
    ) -> None:
        super().__init__()
        self.network, self.features, self.examples, self.device = network.to(device), features, examples, device
        self.densities, self.counts = map(torch.stack, zip(*(image.grid_maps() for image in images), strict=True))

    def batch(self, images: list[int]) -> tuple[Features, Tensor, Tensor]:
        features = Features(*self.features.gather(images, Features._fields, self.device))
        return features, self.densities[images].to(self.device), self.counts[images].to(self.device)

    def fit_closed_form(self) -> None:
        """Fit a predictor that needs no gradient descent."""
        for part in torch.arange(self.examples).split(BATCH_IMAGES):
            self.network.fit(*self.batch(part.tolist())[:2])

    def forward(self, examples: list[int]) -> Tensor:
        features, density, counts = self.batch(examples)
        if torch.rand(()) < 0.5:  # mirrored features stand in for a mirrored image's
            features, density, counts = features._replace(grid=features.grid.flip(3)), density.flip(2), counts.flip(2)
        return sam_loss(resize(self.network.predict(features), (MAP_SIDE, MAP_SIDE)), density, counts)

    def validate(self) -> float:
        batches = (
            self.batch(part.tolist()) for part in torch.arange(self.examples, len(self.features)).split(BATCH_IMAGES)
        )
        return torch.cat([nss(self.network(features), counts) for features, _, counts in batches]).mean().item()
