"""Tell colour pictures from monochrome ones, which include sepia and tinted film."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ingest.keyframes.blank import THUMBNAIL_SIZE, is_flat
from ingest.results import Colour

Chroma = NDArray[np.complex128]  # Cb + iCr, in 8-bit levels

# A picture is in colour if its chroma strays from a tint by this share of its contrast, so dim ones need less.
MIN_CHROMA_PER_CONTRAST = 0.04
MIN_CHROMA_RANGE = (0.9, 2.4)  # the limits of that, in levels
TINT_TOLERANCE = 0.04  # the share of the tint's own strength that is added, as no tint is even
LOGO_SHARE = 0.12  # of a monochrome picture may be of any colour
CENTRE_LOGO_SHARE = 0.07  # the same for its middle, where logos are rare
NOISE_MARGIN = 1.25  # how many times the measured noise is discounted
CLIPPED_WEIGHT = 0.5  # of a clipped pixel, whose chroma says less
_COLUMNS, _ROWS, _CELL = 32, 18, 3  # cells, in which grain averages out, and their side in pixels
_CENTRE = np.s_[3:-4, 6:-6]
_LUMA_STEP = 8
_UNCLIPPED_LEVELS = (3, 235)  # a tint's hue turns once one of its channels can go no further
_LUMA, _CHROMA = np.array([0.299, 0.587, 0.114]), np.array([-0.1687 + 0.5j, -0.3313 - 0.4187j, 0.5 - 0.0813j])


def picture_colour(picture: Image.Image) -> Colour | None:
    """Classify a picture that has no black bars. Return None if it is one flat colour."""
    thumbnail = picture.resize(THUMBNAIL_SIZE, Image.Resampling.BOX).convert("RGB")
    if is_flat(np.asarray(thumbnail)):
        return None
    rgb = np.asarray(thumbnail.resize((_COLUMNS * _CELL, _ROWS * _CELL), Image.Resampling.BOX), float).reshape(-1, 3)
    luma, chroma = rgb @ _LUMA, rgb @ _CHROMA
    is_clipped = (rgb != rgb.clip(*_UNCLIPPED_LEVELS)) @ np.ones(3, bool)
    tint = _fit_tint(luma, chroma, is_clipped)
    residual = (chroma - tint) * np.where(is_clipped, CLIPPED_WEIGHT, 1)
    cells = np.einsum("rycx->rc", residual.reshape(_ROWS, _CELL, _COLUMNS, _CELL)) / _CELL**2
    found = max(_coherent_chroma(cells, LOGO_SHARE), _coherent_chroma(cells[_CENTRE], CENTRE_LOGO_SHARE))
    needed = np.clip(MIN_CHROMA_PER_CONTRAST * luma.std(), *MIN_CHROMA_RANGE) + TINT_TOLERANCE * np.abs(tint).mean()
    return "colour" if found > needed else "monochrome"


def shot_colour(pictures: Iterable[Image.Image]) -> Colour | None:
    """Classify a shot from its keyframes that aren't blank, each cropped to its picture box."""
    return majority_colour(map(picture_colour, pictures))


def majority_colour(colours: Iterable[Colour | None]) -> Colour | None:
    """Return the commoner of the keyframes' values, colour in a tie, or None if none has one."""
    known = [colour for colour in colours if colour]
    if not known:
        return None
    return "colour" if 2 * known.count("colour") >= len(known) else "monochrome"


def _fit_tint(luma: NDArray[np.float64], chroma: Chroma, is_clipped: NDArray[np.bool_]) -> Chroma:
    """Return each pixel's chroma under the best tint: one hue, whose strength depends on brightness alone.

    A grade with blue shadows and warm highlights has two hues, and so fits badly.
    """
    bins, fits = (luma / _LUMA_STEP).astype(int), np.ones(len(luma), bool)
    for _ in range(3):  # each round leaves out the pixels that fitted worst, such as a logo's
        counts = np.bincount(bins, fits)
        levels, blue, red = (
            np.bincount(bins, values * fits)[counts > 0] / counts[counts > 0]
            for values in (luma, chroma.real, chroma.imag)
        )
        free = np.interp(luma, levels, blue + 1j * red)
        hue = np.exp(1j * np.angle(chroma[fits & ~is_clipped].sum()))
        tint: Chroma = np.where(is_clipped, free, hue * (free * hue.conjugate()).real.clip(0))
        errors = np.abs(chroma - tint)
        fits = errors <= np.sort(errors)[int((1 - LOGO_SHARE) * len(errors))]
    return tint


def _coherent_chroma(cells: Chroma, ignored_share: float) -> float:
    """Return the chroma that cells share with those below them, leaving out the most colourful.

    Tape noise differs from line to line, so its products are negative as often as positive, and cancel.
    """
    products = np.sort((cells[1:] * cells[:-1].conj()).real, axis=None)
    ignored = int(ignored_share * len(products))
    return float(max(products[-1 - ignored] + NOISE_MARGIN * min(products[ignored], 0), 0) ** 0.5)
