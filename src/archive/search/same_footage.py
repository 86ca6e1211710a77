"""Decides from two shots' keyframes and signatures whether they are the same footage. In doubt, they are not."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from archive.search.embeddings import Floats
from archive.search.signatures import Alignment
from archive.sidecar import Box

COARSE_SIZE, FINE_SIZE = (96, 54), (256, 144)
MARGIN = 0.04  # of each side is ignored, as copies are cropped differently there
MIN_CONTRAST = 16  # grey levels from the darkest to the brightest; less is a blank frame

MAX_SAME_FRAME_DIFFERENCE = 0.45  # at any pixel of the coarse thumbnails, in standard deviations of their grey levels
MIN_CAMERA_MOVE_CORRELATION = 0.87
MIN_CAMERA_MOVE_EDGE_CHANGE = 0.24
MIN_CAMERA_MOVE_DIFFERENCE = 0.13  # at half of the pixels, or only the subject has moved

MIN_GRAPHIC_FLAT_SHARE = 0.5  # of neighbouring pixels are equal in a title card, a slide or a map
MAX_GRAPHIC_DIFFERENCE = 0.14  # at any pixel of the fine thumbnails, as a share of their contrast


class Thumbnails(NamedTuple):
    """A keyframe in grey and without its black bars, at two sizes."""

    coarse: Floats  # with a mean of 0 and a deviation of 1
    fine: Floats | None  # from 0 to 1; only for a graphic, where one changed letter makes another shot


def make_thumbnails(jpeg: bytes, picture_box: Box) -> Thumbnails | None:
    """Return a keyframe's thumbnails, or None if it is blank or damaged."""
    try:
        with Image.open(io.BytesIO(jpeg)) as image:
            image.draft("L", FINE_SIZE)
            grey = image.convert("L")
            coarse, fine = (_shrink(grey, picture_box, size) for size in (COARSE_SIZE, FINE_SIZE))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None
    if np.ptp(coarse) < MIN_CONTRAST:
        return None
    is_graphic = np.mean(np.abs(np.diff(coarse)) < 1) >= MIN_GRAPHIC_FLAT_SHARE
    return Thumbnails(
        (coarse - coarse.mean()) / coarse.std(), (fine - fine.min()) / np.ptp(fine) if is_graphic else None
    )


def is_same_footage(
    one: Thumbnails, other: Thumbnails, *, equal_length: bool, alignment: Alignment | None = None
) -> bool:
    """Return whether the shots of two keyframes are the same footage.

    They are if their signatures show the same motion, unless both are graphics, whose lettering is too fine for a
    signature. They also are if the keyframes are the same frame and the motion doesn't differ. Without an `alignment`,
    two moments of one camera move count in shots of equal length.
    """
    if alignment and alignment.is_different_motion:
        return False
    if alignment and alignment.is_same_motion and (one.fine is None or other.fine is None):
        return True
    difference = np.abs(one.coarse - other.coarse)
    if difference.max() <= MAX_SAME_FRAME_DIFFERENCE:
        return one.fine is None or other.fine is None or np.abs(one.fine - other.fine).max() <= MAX_GRAPHIC_DIFFERENCE
    return bool(
        equal_length
        and alignment is None
        and one.fine is other.fine is None
        and np.mean(one.coarse * other.coarse) >= MIN_CAMERA_MOVE_CORRELATION
        and np.median(difference) >= MIN_CAMERA_MOVE_DIFFERENCE
        and _edge_change(one.coarse, other.coarse) >= MIN_CAMERA_MOVE_EDGE_CHANGE
    )


def _edge_change(one: Floats, other: Floats) -> float:
    """Return the median relative change of the strongest quarter of the edges: near 0 under a steady camera."""
    before, after = np.array(np.gradient(one)), np.array(np.gradient(other))
    strength = np.abs(before) + np.abs(after)
    strong = strength >= np.percentile(strength, 75)
    return float(np.median(np.abs(before - after)[strong] / strength[strong]))


def _shrink(grey: Image.Image, picture_box: Box, size: tuple[int, int]) -> Floats:
    x, y, width, height = picture_box
    left, right = ((x + share * width) * grey.width for share in (MARGIN, 1 - MARGIN))
    top, bottom = ((y + share * height) * grey.height for share in (MARGIN, 1 - MARGIN))
    small = grey.resize(size, Image.Resampling.BILINEAR, (left, top, right, bottom))
    return np.asarray(small.filter(ImageFilter.GaussianBlur(1)), np.float32)
