"""Makes photographs look like frames of film and television: cropped close, graded, lettered or drawn.

What is left is often hard to make out. Captions that were written for the result teach a captioner to say less then.
"""

import random
from collections.abc import Sequence

from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

from captioner.training.synthetic.cards import choose_font
from captioner.training.synthetic.degrade import degrade

WIDTH = 384
SHADOWS = ("#000814", "#00140f", "#140800", "black")
MIDTONES = ("#2f6f8f", "#3f7f6f", "#a06a30", "#50508c", "#8c8c8c")


def as_frame(picture: Image.Image, words: Sequence[str], rng: random.Random) -> Image.Image:
    """Crop a picture and give it one look. Some get lettering from `words`, which says nothing about the picture."""
    picture = _crop(picture, rng)
    look = rng.choices(["plain", "graded", "worn", "drawn"], [4, 2, 3, 1])[0]
    if look == "graded":
        picture = _grade(picture, rng)
    elif look == "drawn":
        picture = _draw(picture, rng)
    if rng.random() < 0.18:
        _letter(picture, rng.choice(words), rng)
    return degrade(picture, [], rng) if look == "worn" else picture


def _crop(picture: Image.Image, rng: random.Random) -> Image.Image:
    shape = rng.choice([4 / 3, 4 / 3, 16 / 9])
    width = min(picture.width, picture.height * shape) * rng.choice([1, 1, rng.uniform(0.6, 1), rng.uniform(0.35, 0.7)])
    height = width / shape
    left, top = (picture.width - width) * rng.betavariate(2, 2), max(picture.height - height, 0) * rng.betavariate(1, 2)
    box = left, top, left + width, min(top + height, picture.height)
    return picture.resize((WIDTH, round(WIDTH / shape)), Image.Resampling.BICUBIC, box)


def _grade(picture: Image.Image, rng: random.Random) -> Image.Image:
    tinted = ImageOps.colorize(picture.convert("L"), rng.choice(SHADOWS), "white", rng.choice(MIDTONES))
    picture = Image.blend(picture, tinted, rng.uniform(0.3, 0.8))
    gamma = rng.uniform(1.2, 2.6)
    picture = picture.point(lambda level: round(255 * (level / 255) ** gamma))
    vignette = ImageOps.invert(Image.radial_gradient("L")).resize(picture.size).convert("RGB")
    return Image.blend(picture, ImageChops.multiply(picture, vignette), rng.random())


def _draw(picture: Image.Image, rng: random.Random) -> Image.Image:
    """Flatten the colours and outline the edges, as in a cel of a cartoon."""
    smooth = picture.filter(ImageFilter.MedianFilter(5))
    grey = smooth.convert("L")
    edges = ImageChops.subtract(grey.filter(ImageFilter.GaussianBlur(2.5)), grey.filter(ImageFilter.GaussianBlur(1)))
    flat = smooth.quantize(rng.randint(5, 10), Image.Quantize.FASTOCTREE).convert("RGB")
    flat = ImageEnhance.Color(ImageEnhance.Brightness(flat).enhance(1.25)).enhance(rng.choice([0, 1.3, 1.7]))
    flat.paste("black", mask=edges.point(lambda level: min(255, max(0, 50 * (level - 4)))))
    return flat


def _letter(picture: Image.Image, text: str, rng: random.Random) -> None:
    font_file = choose_font(rng)
    draw, font = ImageDraw.Draw(picture), ImageFont.truetype(font_file, rng.randint(15, 30))
    place = picture.width * rng.uniform(0.3, 0.7), picture.height * rng.choice([0.1, 0.75, 0.88])
    text = rng.choice([str.upper, str.title])(text)
    if rng.random() < 0.6:
        left, top, right, bottom = draw.textbbox(place, text, font, "mm")
        draw.rectangle((left - 12, top - 5, right + 12, bottom + 5), rng.choice(["black", "navy", "maroon", "teal"]))
    draw.text(place, text, rng.choice(["white", "white", "yellow"]), font, "mm", stroke_width=1, stroke_fill="black")
