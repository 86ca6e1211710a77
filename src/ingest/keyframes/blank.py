"""Pictures with nothing to describe. Each test takes a thumbnail, in which grain has averaged out."""

from itertools import groupby

import numpy as np

from ingest.shots.boundary import Pixels

BLACKEST_GREY = 32  # tape and film black is seldom 0
_FLAT_RANGE = 16  # grey levels
_WIDEST_SPECK = 2  # pixels
_BAR_COLOURS = [0b110, 0b011, 0b010, 0b101, 0b100, 0b001]  # RGB bits: yellow, cyan, green, magenta, red, blue


def is_flat(picture: Pixels) -> bool:
    """One colour, but for a few specks. Lettering, however little, is told from specks by its standing in a row."""
    inside = picture[2:-2, 2:-2]
    glance = np.sort(inside[2::8, 2::8, 1], axis=None)  # rules out most pictures cheaply
    if glance[-1 - len(glance) // 8] - glance[len(glance) // 8] >= _FLAT_RANGE:
        return False
    levels = np.sort(inside.reshape(-1, 3).T.astype(np.int16, order="C"))
    specks = levels.shape[1] // 1000
    low, ground, high = levels[:, specks], levels[:, levels.shape[1] // 2], levels[:, -1 - specks]
    if (high - low).max() >= _FLAT_RANGE:
        return False
    marks = (np.abs(inside - ground) >= _FLAT_RANGE).any(-1)
    return bool(marks.sum(1).max() <= _WIDEST_SPECK)


def is_black(picture: Pixels) -> bool:
    return is_flat(picture) and bool(picture.mean((0, 1)).max() < BLACKEST_GREY)


def is_colour_bars(picture: Pixels) -> bool:
    """SMPTE and EBU bars, at 75% or 100%, with or without an ident across them."""
    upper = picture[: len(picture) * 55 // 100].astype(np.int16)
    columns = np.median(upper, axis=0)
    if (np.abs(upper - columns).max(-1) < 32).mean() < 0.7:
        return False
    runs = [(colour, len(list(run))) for colour, run in groupby((columns > 96) @ np.array([4, 2, 1]))]
    colours = [colour for colour, width in runs if width >= len(columns) / 20]
    return any(colours[start : start + 6] == _BAR_COLOURS for start in range(len(colours)))
