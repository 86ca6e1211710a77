"""Resizes pictures into batches of pixels on the model's device."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from captioner.config import BackboneConfig, Resampling
from captioner.images import resize_pixels

Size = tuple[int, int]
MAX_GPU_RESIZE_PIXELS = 1920 * 1080  # a larger photograph would take more of a GPU's memory than the model does


def resize_batch(
    pictures: Sequence[Image.Image], backbones: Sequence[BackboneConfig], device: torch.device
) -> list[Tensor]:
    """Return one uint8 batch [pictures, H, W, 3] for each backbone. A GPU does its own resizing."""

    def scale(picture: Image.Image) -> list[Tensor]:
        if device.type != "cuda" or picture.width * picture.height > MAX_GPU_RESIZE_PIXELS:
            return [torch.tensor(resize_pixels(picture, each.size, each.resampling)) for each in backbones]
        whole = torch.from_numpy(np.array(picture))
        return [whole] * len(backbones)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # Pillow scales without the GIL
        rows = [
            [
                resize_tensor(_to_device(pixels, device), each.size, each.resampling)
                for pixels, each in zip(row, backbones, strict=True)
            ]
            for row in pool.map(scale, pictures)
        ]
    return [torch.stack(column) for column in zip(*rows, strict=True)]


def resize_tensor(pixels: Tensor, size: Size, resampling: Resampling = "bicubic") -> Tensor:
    """Resize [H, W, 3] on any device, to the values of `resize_pixels` within rounding."""
    if pixels.shape[:2] == size:
        return pixels
    planes = F.interpolate(pixels.permute(2, 0, 1)[None].float(), size, mode=resampling, antialias=True)
    return planes[0].permute(1, 2, 0).round().clamp(0, 255).byte()


def _to_device(pixels: Tensor, device: torch.device) -> Tensor:
    return pixels.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else pixels.to(device)
