"""Average pooling to a fixed grid, on any device."""

import torch
from torch import Tensor
from torch.nn import functional as F


def average_pool(maps: Tensor, size: tuple[int, int]) -> Tensor:
    """Pool [..., H, W] to `size` (rows, columns), with the values of `adaptive_avg_pool2d`.

    Apple's `mps` has that operator only where the size divides the input, so other sizes use two matrix products.
    """
    (height, width), (rows, columns) = maps.shape[-2:], size
    if height % rows == 0 and width % columns == 0:
        return F.adaptive_avg_pool2d(maps, size)
    return _window_weights(height, rows, maps) @ maps @ _window_weights(width, columns, maps).T


def _window_weights(inputs: int, outputs: int, like: Tensor) -> Tensor:
    """[outputs, inputs]. Row i averages from floor(i · inputs / outputs) up to ceil((i + 1) · inputs / outputs)."""
    source, target = torch.arange(inputs, device=like.device), torch.arange(outputs, device=like.device)[:, None]
    overlaps = ((source + 1) * outputs > target * inputs) & (source * outputs < (target + 1) * inputs)
    return overlaps.to(like.dtype) / overlaps.sum(dim=1, keepdim=True)
