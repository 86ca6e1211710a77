"""Random tensors on torch's default device: numbers, smooth curves in time and smooth fields in space."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.rand(shape) * (high - low) + low


def log_uniform(low: float, high: float, *shape: int) -> Tensor:
    return uniform(math.log(low), math.log(high), *shape).exp()


def chance(probability: float, *shape: int) -> Tensor:
    return torch.rand(shape) < probability


def sign(*shape: int) -> Tensor:
    return torch.randint(2, shape) * 2 - 1


def wander(count: int, frames: int, shortest: float, longest: float, curves: int = 1) -> Tensor:
    """count × frames × curves of about unit size, with periods between `shortest` and `longest` frames."""
    period = log_uniform(shortest, longest, count, 1, 1, 1) * uniform(1, 3, count, 1, curves, 3)
    phase = torch.arange(frames)[:, None, None] / period + torch.rand(count, 1, curves, 3)
    return (2 * math.pi * phase).sin().sum(-1) * 0.8


def burst(count: int, frames: int, shortest: float, longest: float) -> Tensor:
    """count × frames: one smooth bump from 0 to 1 and back, at a random time."""
    offset = torch.arange(frames) - uniform(0, frames, count, 1)
    return (-((2 * offset / log_uniform(shortest, longest, count, 1)) ** 2)).exp()


def enlarge(coarse: Tensor, height: int, width: int) -> Tensor:
    """… h w → … height width, smoothly."""
    rows = functional.interpolate(torch.eye(coarse.shape[-2])[None], height, mode="linear", align_corners=True)[0]
    columns = functional.interpolate(torch.eye(coarse.shape[-1])[None], width, mode="linear", align_corners=True)[0]
    return rows.T @ (coarse @ columns)


def coordinates(height: int, width: int) -> tuple[Tensor, Tensor]:
    """x and y of each pixel's centre, in −1 to 1."""
    y, x = torch.meshgrid((torch.arange(height) + 0.5) / height, (torch.arange(width) + 0.5) / width, indexing="ij")
    return 2 * x - 1, 2 * y - 1


def bounce(position: Tensor, length: Tensor | int) -> Tensor:
    """An index that runs to the end of `length` items and back, so that playing past the end makes no jump."""
    return ((position.long() + length - 1) % (2 * length - 2) - (length - 1)).abs()
