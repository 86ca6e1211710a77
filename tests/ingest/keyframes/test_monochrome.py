import numpy as np
import pytest
from PIL import Image

from ingest.keyframes.monochrome import picture_colour, shot_colour
from tests.ingest.films import ASTRONAUT, CAT, COFFEE, ROCKET, ingest, view

SIZE = (320, 240)
PHOTOGRAPHS = [ASTRONAUT, CAT, COFFEE, ROCKET]


def image(rgb):
    return Image.fromarray(np.clip(rgb, 0, 255).round().astype(np.uint8))


def grey(rgb):
    return (rgb @ [0.299, 0.587, 0.114])[..., None] * np.ones(3)


def with_chroma_noise(rgb):
    """Add streaks of colour, two lines high, as worn tape does."""
    streaks = np.random.default_rng(0).normal(0, 6, (120, 40, 2)).repeat(2, 0).repeat(8, 1)
    return rgb + streaks @ [[0, -0.344, 1.772], [1.402, -0.714, 0]]


def with_logo(rgb):
    rgb = rgb.copy()
    rgb[12:48, 250:305] = 230, 20, 20
    return rgb


MONOCHROME = {
    "grey": grey,
    "sepia": lambda rgb: grey(rgb) * [1.35, 1.2, 0.94],
    "blue tint": lambda rgb: grey(rgb) * [0.5, 0.8, 1.2],
    "amber cast": lambda rgb: grey(rgb) + np.array([40, 5, -50]),
    "tape noise": lambda rgb: with_chroma_noise(grey(rgb)),
    "logo": lambda rgb: with_logo(grey(rgb)),
    "logo on sepia": lambda rgb: with_logo(grey(rgb) * [1.1, 1, 0.8]),
}
COLOUR = {
    "as it is": lambda rgb: rgb,
    "dim": lambda rgb: 0.2 * rgb,
    "pale": lambda rgb: 0.3 * rgb + 0.3 * grey(rgb) + 100,
    "graded blue": lambda rgb: rgb * [0.6, 0.9, 1.2],
    "teal and orange": lambda rgb: grey(rgb) + (grey(rgb) - grey(rgb).mean()) * [0.4, -0.1, -0.4],
    "tape noise": with_chroma_noise,
}


@pytest.mark.parametrize("look", MONOCHROME)
def test_one_tint_is_monochrome(look):
    assert {picture_colour(image(MONOCHROME[look](view(name, size=SIZE)))) for name in PHOTOGRAPHS} == {"monochrome"}


@pytest.mark.parametrize("look", COLOUR)
def test_weak_or_graded_colour_is_colour(look):
    assert {picture_colour(image(COLOUR[look](view(name, size=SIZE)))) for name in PHOTOGRAPHS} == {"colour"}


def test_a_shot_takes_the_commoner_value_of_its_keyframes():
    colour, flat = image(view(CAT)), Image.new("RGB", (1, 1), "blue")
    monochrome = colour.convert("L")
    assert shot_colour([monochrome, colour, monochrome]) == "monochrome"
    assert shot_colour([monochrome, colour, flat]) == "colour"
    assert shot_colour([flat]) is None
    assert shot_colour([]) is None


def test_ingest_and_stored_keyframes_agree_inside_bars(tmp_path):
    pictures = [image(MONOCHROME["amber cast"](view(CAT))), image(view(ASTRONAUT))]
    frames = [np.pad(picture, ((0, 0), (32, 32), (0, 0))) for picture in pictures for _ in range(20)]
    shots = ingest(tmp_path, frames).shots
    assert [shot.colour for shot in shots] == ["monochrome", "colour"]
    for shot in shots:
        assert shot_colour(Image.open(key.path).crop((32, 0, 192, 120)) for key in shot.keyframes) == shot.colour
