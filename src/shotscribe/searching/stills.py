"""Reads the picture that a person searches by, and prepares it as a keyframe is prepared."""

import io
import os

import numpy as np
from PIL import Image, UnidentifiedImageError

from archive.errors import InvalidInput
from captioner.images import to_upright_rgb
from captioner.paths import expand_home
from ingest.keyframes.borders import BorderFinder
from shotscribe.pipeline.boxes import pixel_box

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF")  # Pillow hands some others to outside programs
MAX_SIDE = 1280  # pixels

Still = str | os.PathLike[str] | bytes | Image.Image  # a file's path or contents, or a picture


def read_still(still: Still) -> Image.Image:
    """Return the picture upright, in RGB and without black bars. Raises `InvalidInput` if it can't be read."""
    picture = (to_upright_rgb(still) if isinstance(still, Image.Image) else _open(still)).copy()
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    box = BorderFinder().picture_box(np.asarray(picture).max(axis=2))
    return picture.crop(pixel_box(box, picture.size))


def _open(still: str | os.PathLike[str] | bytes) -> Image.Image:
    name = "the picture" if isinstance(still, bytes) else os.fspath(still)
    try:
        with Image.open(io.BytesIO(still) if isinstance(still, bytes) else expand_home(name), formats=FORMATS) as file:
            return to_upright_rgb(file)
    except UnidentifiedImageError as error:
        raise InvalidInput(f"{name} is not an image in any of these formats: {', '.join(FORMATS)}") from error
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InvalidInput(f"{name} can't be read: {getattr(error, 'strerror', None) or error}") from error
