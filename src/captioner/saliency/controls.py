"""Control maps, which ignore what an image shows. A gain that they also give isn't due to saliency."""

import torch
from torch import Tensor

from captioner.backbones import Features
from captioner.config import Channels, SaliencyConfig
from captioner.errors import ModelError
from captioner.saliency.base import MAP_SIDE, SaliencySource, centre_prior


class Uniform(SaliencySource):
    """A flat map."""

    def predict(self, features: Features) -> Tensor:
        return features.grid.new_ones(len(features.grid), 1, 1)


class Centre(SaliencySource):
    """A central Gaussian."""

    def predict(self, features: Features) -> Tensor:
        return centre_prior(features.grid.device).expand(len(features.grid), -1, -1)


class Shuffled(SaliencySource):
    """Another image's real fixations: a training map, chosen by a hash of this image's colours."""

    maps: Tensor

    def __init__(self, config: SaliencyConfig, channels: Channels) -> None:
        super().__init__(config, channels)
        self.register_buffer("maps", torch.empty(0, MAP_SIDE, MAP_SIDE))

    def fit(self, features: Features, densities: Tensor) -> None:
        self.maps = torch.cat([self.maps, densities / densities.amax(dim=(1, 2), keepdim=True)])

    def predict(self, features: Features) -> Tensor:
        checksum = (features.grid * 255).round().long().sum(dim=(1, 2, 3))
        return self.maps[checksum % len(self.maps)]


class Truth(SaliencySource):
    """A placeholder for measured fixations, which training and evaluation use in place of a prediction."""

    def predict(self, features: Features) -> Tensor:
        raise ModelError("this model reads measured fixations, so only `train` and `eval` run it, with --maps")
