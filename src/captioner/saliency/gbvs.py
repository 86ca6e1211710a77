"""Graph-based visual saliency (Harel, Koch and Perona 2006). Nothing in it is learned.

Both of its Markov chains are reversible, so their equilibria have closed forms and need no iteration.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from captioner.backbones import Features
from captioner.pooling import average_pool
from captioner.saliency.base import SaliencySource, cell_centres

SIDE = 24
ACTIVATION_SIGMA, NORMALISATION_SIGMA = 0.15, 0.06  # shares of the side
FLOOR = 0.02  # keeps the logarithm of an empty channel finite


class Gbvs(SaliencySource):
    """Predicts saliency from contrast in colour, intensity and orientation. Its backbone is `pixels`."""

    def predict(self, features: Features) -> Tensor:
        far, near = (proximity(SIDE, sigma, features.grid.device) for sigma in (ACTIVATION_SIGMA, NORMALISATION_SIGMA))
        total = torch.zeros(len(features.grid), SIDE * SIDE, device=features.grid.device)
        for channel in _channels(features.grid):
            maps = average_pool(channel, (SIDE, SIDE)).flatten(2) + FLOOR
            total += sum(normalise(activate(values, far), near) for values in maps.unbind(1)) / maps.shape[1]
        return total.view(-1, SIDE, SIDE)


def proximity(side: int, sigma: float, device: torch.device) -> Tensor:
    """Return the Gaussian F(i − p, j − q) between all pairs of cells, [L, L]."""
    places = cell_centres(side, device)
    along = torch.exp(-0.5 * ((places[:, None] - places) / sigma) ** 2)
    return torch.kron(along, along)


def activate(values: Tensor, proximity: Tensor) -> Tensor:
    """Return the equilibrium of the chain with weights |log(M(a) / M(b))|·F(a − b): each node's sum of weights."""
    logs = values.log()
    return F.normalize(((logs[:, :, None] - logs[:, None, :]).abs() * proximity).sum(dim=2), p=1)


def normalise(activation: Tensor, proximity: Tensor) -> Tensor:
    """Return the equilibrium of the chain with weights A(b)·F(a − b), which is A(a)·Σ A(b)·F(a − b)."""
    return F.normalize(activation * (activation @ proximity), p=1)


def _channels(colours: Tensor) -> list[Tensor]:
    """Return the colour, intensity and orientation maps, each [B, maps, H, W]."""
    red, green, blue = colours.split(1, dim=1)
    intensity = colours.mean(dim=1, keepdim=True)
    brightest = colours.amax(dim=1, keepdim=True).clamp_min(0.1)  # hue means nothing in the dark
    opponents = torch.cat([red - green, blue - torch.minimum(red, green)], dim=1).abs() / brightest
    waves = F.conv2d(F.pad(intensity, (4, 4, 4, 4), mode="replicate"), _gabor_filters(colours.device))
    return [opponents, intensity, waves.unflatten(1, (2, 4)).norm(dim=1)]


def _gabor_filters(device: torch.device) -> Tensor:
    """Return [8, 1, 9, 9]: even and then odd filters, at 0°, 45°, 90° and 135°."""
    offsets = torch.arange(-4.0, 5.0, device=device)
    down, across = offsets[:, None], offsets[None, :]
    angles = torch.arange(4, device=device).view(4, 1, 1) * math.pi / 4
    phase = (across * angles.cos() + down * angles.sin()) * 2 * math.pi / 5
    envelope = torch.exp(-(down**2 + across**2) / 8)
    filters = torch.cat([phase.cos(), phase.sin()]) * envelope / envelope.sum()
    return (filters - filters.mean(dim=(1, 2), keepdim=True))[:, None]
