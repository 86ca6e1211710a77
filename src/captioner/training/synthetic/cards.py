"""Draws title cards, credits and slides, which archives are full of and photograph collections lack."""

import random
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSerif-Italic", "STIXGeneral", "STIXGeneralBol")
DARK = {"black": "#080808", "blue": "#14286e", "red": "#821414", "green": "#145028", "gray": "#484848"}
WIDTH, HEIGHT = 480, 360


def choose_font(rng: random.Random) -> Path:
    """Return the file of one of matplotlib's fonts."""
    return Path(matplotlib.get_data_path(), "fonts", "ttf", f"{rng.choice(FONTS)}.ttf")


def draw_card(sentences: Sequence[str], rng: random.Random) -> tuple[Image.Image, str]:
    """Return a card and its caption. Its text is from `sentences`, and the caption ignores what that says."""
    kind = rng.choice(["title", "title", "title", "credits", "slide"])
    dark = rng.choice(["black"] * 5 + list(DARK))
    is_light = rng.random() < (0.7 if kind == "slide" else 0.1)
    paper, ink = ("white", dark) if is_light else (dark, rng.choice(["white", "white", "white", "yellow"]))
    shade = "light" if is_light else "dark"  # the encoder often confuses the colours of ink and paper
    card = Image.new("RGB", (WIDTH, HEIGHT), DARK.get(paper, paper))
    draw, colour = ImageDraw.Draw(card), DARK.get(ink, ink)
    font_file = choose_font(rng)
    change_case = rng.choice([str.upper, str.title, str.capitalize])

    def write(place: tuple[float, float], lines: int, words: int, size: int, centred: bool = True) -> None:
        text = "\n".join(change_case(" ".join(rng.choice(sentences).split()[1:][:words])) for _ in range(lines))
        anchor, align = ("mm", "center") if centred else ("la", "left")
        draw.text(place, text, colour, ImageFont.truetype(font_file, size), anchor, size // 2, align)

    if kind == "credits":
        write((WIDTH / 2, HEIGHT / 2), rng.randint(8, 16), 3, rng.randint(12, 17))
        return card, f"A list of credits on a {shade} background."
    if kind == "slide":
        write((30, 20), 1, 3, 28, centred=False)
        write((50, 90), rng.randint(3, 7), 7, 17, centred=False)
        return card, "A slide with a heading and lines of text."
    if rng.random() < 0.4:
        for inset in range(14, rng.choice([15, 27]), 6):
            draw.rounded_rectangle((inset, inset, WIDTH - inset, HEIGHT - inset), rng.choice([0, 20]), None, colour, 2)
    words = rng.randint(1, 5)
    write((WIDTH / 2, HEIGHT * rng.uniform(0.4, 0.6)), rng.randint(1, 4), words, rng.randint(18, 70 // words + 14))
    return card, f"A title card with text on a {shade} background."
