"""Backbone channels differ in scale by orders of magnitude; heads learn far faster once that is gone."""

import torch
from torch import Tensor, nn


class Standardise(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("deviation", torch.ones(channels))

    def fit(self, sample: Tensor) -> None:  # [..., C]
        deviation, mean = torch.std_mean(sample.flatten(0, -2).float(), dim=0, correction=0)
        self.mean.copy_(mean)
        self.deviation.copy_(deviation.clamp_min(0.05 * deviation.mean() + 1e-3))  # a dead channel stays quiet

    def forward(self, features: Tensor) -> Tensor:  # [..., C]
        return (features - self.mean) / self.deviation
