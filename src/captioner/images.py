"""Finds image files, and opens them as upright 8-bit RGB pictures."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from captioner.config import Resampling
from captioner.errors import InputError

SUFFIXES = {".avif", ".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
MAX_BLANK_RANGE = 12  # of 255 levels


def open_image(path: Path) -> Image.Image:
    """Read an image file as upright RGB. Raises `InputError` if it can't be read."""
    try:
        with Image.open(path) as stored:
            return to_upright_rgb(stored)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a readable image ({error})") from None


def to_upright_rgb(image: Image.Image) -> Image.Image:
    """Apply the EXIF rotation, scale deep grey to 8 bits, and lay transparency over white."""
    image.load()
    if image.getexif():  # or it would be copied for nothing
        image = ImageOps.exif_transpose(image)
    if image.mode[0] in "IF":  # deep grey, which Pillow would clip; scans often use only the low 10 or 12 bits
        levels = np.nan_to_num(np.asarray(image)).clip(0)
        white = next((2**bits - 1 for bits in (1, 8, 10, 12, 16) if levels.max() < 2**bits), levels.max())
        image = Image.fromarray((levels * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def resize_pixels(image: Image.Image, size: tuple[int, int], resampling: Resampling = "bicubic") -> NDArray[np.uint8]:
    """Resize to (height, width), as [H, W, 3]. The picture is never cropped, so that maps cover all of it."""
    height, width = size
    return np.asarray(image.resize((width, height), Image.Resampling[resampling.upper()]))


def is_blank(pixels: NDArray[np.uint8]) -> bool:
    """Whether the picture is one flat colour, once grain and tape noise are averaged away."""
    cells = np.asarray(Image.fromarray(pixels).resize((16, 16), Image.Resampling.BOX))
    return bool(np.ptp(cells, axis=(0, 1)).max() < MAX_BLANK_RANGE)


def find_images(path: Path) -> list[Path]:
    """List a folder's images at any depth, without hidden files such as `._a.jpg`. A file lists itself."""
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in SUFFIXES
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    if not found:
        raise InputError(f"{path}: no images in this folder (looked for {' '.join(sorted(SUFFIXES))})")
    return found
