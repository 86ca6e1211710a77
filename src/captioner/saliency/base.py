"""The base class of saliency predictors, and operations on their maps."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from captioner.backbones import Features
from captioner.config import Channels, SaliencyConfig

MAP_SIDE = 64
CENTRE_DEVIATION = 0.25


class SaliencySource(nn.Module):
    """Maps features to a density of fixations, [B, 64, 64], that sums to 1 over each image."""

    def __init__(self, config: SaliencyConfig, channels: Channels) -> None:
        super().__init__()
        self.config = config

    def predict(self, features: Features) -> Tensor:
        """Return a non-negative map [B, H, W], of any size and scale."""
        raise NotImplementedError

    def fit(self, features: Features, densities: Tensor) -> None:
        """Fit whatever needs no gradient. It is called with each batch of the training set in turn."""

    def forward(self, features: Features) -> Tensor:
        maps = resize(self.predict(features).float(), (MAP_SIDE, MAP_SIDE))
        maps = maps / maps.amax(dim=(1, 2), keepdim=True).clamp_min(1e-20)
        maps = maps**self.config.sharpness * centre_prior(maps.device) ** self.config.centre_bias
        return as_density(blur(maps, self.config.blur))


def as_density(maps: Tensor) -> Tensor:
    """Scale each map to a sum of 1."""
    maps = maps + 1e-12  # an empty map becomes uniform
    return maps / maps.sum(dim=(-2, -1), keepdim=True)


def resize(maps: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(maps[:, None], size, mode="bilinear")[:, 0]


def cell_centres(count: int, device: torch.device) -> Tensor:
    """Return the centres of `count` equal cells, in 0–1."""
    return (torch.arange(count, device=device) + 0.5) / count


def centre_prior(device: torch.device) -> Tensor:
    """Return a central Gaussian, [64, 64]."""
    gaussian = torch.exp(-0.5 * ((cell_centres(MAP_SIDE, device) - 0.5) / CENTRE_DEVIATION) ** 2)
    return gaussian[:, None] * gaussian


def blur(maps: Tensor, deviation: float) -> Tensor:
    """Blur square maps with a Gaussian. `deviation` is a share of the side."""
    if not deviation:
        return maps
    places = cell_centres(maps.shape[-1], maps.device)
    kernel = torch.softmax(-0.5 * ((places[:, None] - places) / deviation) ** 2, dim=1)
    return kernel @ maps @ kernel.T
