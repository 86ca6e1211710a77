"""Recognise pictures with nothing to describe. Each function takes a thumbnail, in which grain has averaged out."""

from itertools import groupby

import numpy as np

from ingest.downscaled import Pixels

THUMBNAIL_SIZE = (160, 90)
MAX_BLACK_LEVEL = 32  # tape and film black is seldom 0
_FLAT_RANGE = 16  # grey levels
_MAX_SPECK_WIDTH = 2  # pixels
_BAR_COLOURS = [0b110, 0b011, 0b010, 0b101, 0b100, 0b001]  # RGB bits: yellow, cyan, green, magenta, red, blue


def is_flat(picture: Pixels) -> bool:
    """Whether a picture is one colour but for a few specks. Several marks in one row count as lettering."""
    inside = picture[2:-2, 2:-2]
    sample = np.sort(inside[2::8, 2::8, 1], axis=None)  # rules out most pictures cheaply
    if sample[-1 - len(sample) // 8] - sample[len(sample) // 8] >= _FLAT_RANGE:
        return False
    levels = np.sort(inside.reshape(-1, 3).T.astype(np.int16, order="C"))
    specks = levels.shape[1] // 1000
    low, background, high = levels[:, specks], levels[:, levels.shape[1] // 2], levels[:, -1 - specks]
    if (high - low).max() >= _FLAT_RANGE:
        return False
    marks = (np.abs(inside - background) >= _FLAT_RANGE).any(-1)
    return bool(marks.sum(1).max() <= _MAX_SPECK_WIDTH)


def is_black(picture: Pixels) -> bool:
    """Whether a picture is flat and nearly black."""
    return is_flat(picture) and bool(picture.mean((0, 1)).max() < MAX_BLACK_LEVEL)


def is_colour_bars(picture: Pixels) -> bool:
    """Whether a picture is SMPTE or EBU bars, at 75% or 100%, with or without an ident across them."""
    upper = picture[: len(picture) * 55 // 100].astype(np.int16)
    columns = np.median(upper, axis=0)
    if (np.abs(upper - columns).max(-1) < 32).mean() < 0.7:
        return False
    runs = [(colour, len(list(run))) for colour, run in groupby((columns > 96) @ np.array([4, 2, 1]))]
    colours = [colour for colour, width in runs if width >= len(columns) / 20]
    return any(colours[start : start + 6] == _BAR_COLOURS for start in range(len(colours)))
