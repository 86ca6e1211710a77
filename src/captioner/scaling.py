"""Pictures become batches of pixels on the model's device."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from captioner.images import scaled_pixels

Size = tuple[int, int]
LARGEST_SENT_PIXELS = 1920 * 1080  # a larger photograph would take more of a GPU's memory than the model does


def scale_all(pictures: Sequence[Image.Image], sizes: Sequence[Size], device: torch.device) -> list[Tensor]:
    """[pictures, H, W, 3] for each size."""

    def scale(picture: Image.Image) -> list[Tensor]:
        if device.type != "cuda" or picture.width * picture.height > LARGEST_SENT_PIXELS:
            return [torch.tensor(scaled_pixels(picture, size)) for size in sizes]
        whole = torch.from_numpy(np.array(picture))
        return [whole] * len(sizes)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # Pillow scales without the GIL
        rows = [
            [resized(_sent(pixels, device), size) for pixels, size in zip(row, sizes, strict=True)]
            for row in pool.map(scale, pictures)
        ]
    return [torch.stack(column) for column in zip(*rows, strict=True)]


def resized(pixels: Tensor, size: Size) -> Tensor:
    """What `scaled_pixels` gives, to within rounding, on any device."""
    if pixels.shape[:2] == size:
        return pixels
    planes = F.interpolate(pixels.permute(2, 0, 1)[None].float(), size, mode="bicubic", antialias=True)
    return planes[0].permute(1, 2, 0).round().clamp(0, 255).byte()


def _sent(pixels: Tensor, device: torch.device) -> Tensor:
    return pixels.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else pixels.to(device)
