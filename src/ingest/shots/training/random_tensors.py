"""Random tensors on torch's default device: numbers, smooth curves in time and smooth fields in space."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.rand(shape) * (high - low) + low


def log_uniform(low: float, high: float, *shape: int) -> Tensor:
    return uniform(math.log(low), math.log(high), *shape).exp()


def bernoulli(probability: float, *shape: int) -> Tensor:
    """Return booleans that are each true with this probability."""
    return torch.rand(shape) < probability


def random_sign(*shape: int) -> Tensor:
    """Return −1 or 1 at random."""
    return torch.randint(2, shape) * 2 - 1


def smooth_noise(count: int, frames: int, shortest: float, longest: float, curves: int = 1) -> Tensor:
    """Return count × frames × curves of about unit size, with periods from `shortest` to `longest` frames."""
    period = log_uniform(shortest, longest, count, 1, 1, 1) * uniform(1, 3, count, 1, curves, 3)
    phase = torch.arange(frames)[:, None, None] / period + torch.rand(count, 1, curves, 3)
    return (2 * math.pi * phase).sin().sum(-1) * 0.8


def random_bump(count: int, frames: int, shortest: float, longest: float) -> Tensor:
    """Return count × frames: one Gaussian bump at a random time, `shortest` to `longest` frames wide."""
    offset = torch.arange(frames) - uniform(0, frames, count, 1)
    return (-((2 * offset / log_uniform(shortest, longest, count, 1)) ** 2)).exp()


def upsample(coarse: Tensor, height: int, width: int) -> Tensor:
    """Interpolate the last two axes linearly to height × width."""
    rows = functional.interpolate(torch.eye(coarse.shape[-2])[None], height, mode="linear", align_corners=True)[0]
    columns = functional.interpolate(torch.eye(coarse.shape[-1])[None], width, mode="linear", align_corners=True)[0]
    return rows.T @ (coarse @ columns)


def coordinates(height: int, width: int) -> tuple[Tensor, Tensor]:
    """Return x and y of each pixel's centre, in −1 to 1."""
    y, x = torch.meshgrid((torch.arange(height) + 0.5) / height, (torch.arange(width) + 0.5) / width, indexing="ij")
    return 2 * x - 1, 2 * y - 1


def reflect_index(position: Tensor, length: Tensor | int) -> Tensor:
    """Reflect a position into `length` items, so that playing past the end runs back with no jump."""
    return ((position.long() + length - 1) % (2 * length - 2) - (length - 1)).abs()
