"""Makes photographs look like frames of old film and tape."""

import io
import random
import re
import string
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

COLOUR_WORDS = re.compile(r"\b(red|green|blue|yellow|orange|pink|purple|brown|tan|gold|beige|blonde?|colou?r\w*)\b")


def degrade(picture: Image.Image, captions: Sequence[str], rng: random.Random) -> Image.Image:
    """Apply a random choice of faults. A picture keeps its colours if a caption names one."""
    if rng.random() < 0.7 and not COLOUR_WORDS.search(" ".join(captions).lower()):
        picture = _monochrome(picture, rng)
    for probability, fault in ((0.25, _subtitle), (0.2, _interlace), (0.6, _blur), (0.5, _expose), (0.5, _grain)):
        if rng.random() < probability:
            picture = fault(picture, rng)
    compressed = io.BytesIO()
    picture.save(compressed, "JPEG", quality=rng.randint(20, 80))
    return Image.open(compressed)


def _monochrome(picture: Image.Image, rng: random.Random) -> Image.Image:
    white = rng.choice(["white", "white", "white", "#f0dcb4"])  # some prints are sepia
    return ImageOps.colorize(picture.convert("L"), "black", white)


def _subtitle(picture: Image.Image, rng: random.Random) -> Image.Image:
    words = ("".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 7))) for _ in range(rng.randint(3, 6)))
    width, height = picture.size
    picture = picture.copy()
    draw = ImageDraw.Draw(picture)
    if rng.random() < 0.4:
        draw.rectangle((0, 0.84 * height, width, 0.96 * height), fill=rng.choice(["black", "navy", "maroon"]))
    style = {"anchor": "mm", "font_size": height / 15, "stroke_width": 1, "stroke_fill": "black"}
    draw.text((width / 2, 0.9 * height), " ".join(words), fill="white", **style)  # type: ignore[arg-type]
    return picture


def _interlace(picture: Image.Image, rng: random.Random) -> Image.Image:
    pixels = np.array(picture)
    pixels[::2] = np.roll(pixels[::2], rng.randint(2, 5), axis=1)
    return Image.fromarray(pixels)


def _blur(picture: Image.Image, rng: random.Random) -> Image.Image:
    return picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 1.8) * picture.width / 320))


def _expose(picture: Image.Image, rng: random.Random) -> Image.Image:
    picture = ImageEnhance.Contrast(picture).enhance(rng.uniform(0.55, 1.4))
    return ImageEnhance.Brightness(picture).enhance(rng.uniform(0.45, 1.2))


def _grain(picture: Image.Image, rng: random.Random) -> Image.Image:
    noise = np.random.default_rng(rng.getrandbits(32)).normal(0, rng.uniform(3, 14), (picture.height, picture.width, 1))
    return Image.fromarray((np.asarray(picture) + noise).clip(0, 255).astype(np.uint8))
