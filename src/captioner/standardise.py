"""Scales features to zero mean and unit deviation. Backbone channels differ by orders of magnitude."""

import torch
from torch import Tensor, nn


class Standardise(nn.Module):
    """Standardises each channel by statistics that are saved with the weights."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("deviation", torch.ones(channels))

    def fit(self, sample: Tensor) -> None:  # [..., C]
        """Measure each channel's mean and deviation on a sample, [..., C]."""
        deviation, mean = torch.std_mean(sample.flatten(0, -2).float(), dim=0, correction=0)
        self.mean.copy_(mean)
        self.deviation.copy_(deviation.clamp_min(0.05 * deviation.mean() + 1e-3))  # don't amplify a dead channel

    def forward(self, features: Tensor) -> Tensor:  # [..., C]
        return (features - self.mean) / self.deviation
