"""Image files as people save them become upright RGB pictures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from captioner.errors import InputError

SUFFIXES = {".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}


def open_image(path: Path) -> Image.Image:
    try:
        with Image.open(path) as stored:
            return as_rgb(ImageOps.exif_transpose(stored))
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a readable image ({error})") from None


def as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def scaled_pixels(images: Sequence[Image.Image], size: tuple[int, int]) -> NDArray[np.uint8]:
    """[B, H, W, 3]. Pictures are squeezed to the size, never cropped, so maps cover all of them."""
    height, width = size
    return np.stack([np.asarray(image.resize((width, height), Image.Resampling.BICUBIC)) for image in images])
