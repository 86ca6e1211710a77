"""What is known of each shot, and how strongly that says two shots are of one scene."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ingest.sound.ambience import QUIETEST_DB

Floats = NDArray[np.float32]

THUMBNAIL = (64, 36)
_LAYOUT = (8, 6)
_LUMA_BINS, _CHROMA_BINS = 6, 13


@dataclass(frozen=True)
class Traits:
    """A row for each shot. Where a shot has no vector or no sound, its row is NaN."""

    palettes: Floats
    layouts: Floats
    vectors: Floats
    sounds: Floats  # [shots, 2, bands] in decibels

    def __len__(self) -> int:
        return len(self.palettes)


def palette(thumbnail: Image.Image) -> Floats:
    """The square root of a colour histogram, of length 1. Each pixel is shared among its nearest bins."""
    luma, blue, red = np.asarray(thumbnail.convert("YCbCr"), np.float32).reshape(-1, 3).T
    # Relative to brightness, so that exposure matters little, and with finer bins near grey, where most scenes lie.
    blue, red = (_shares(0.5 + np.arcsinh((c - 128) / (luma + 40) * 16) / 6, _CHROMA_BINS) for c in (blue, red))
    tints = (blue[:, :, None] * red[:, None, :]).reshape(len(luma), -1)
    return unit_length(np.sqrt(_shares(np.sqrt(luma / 255), _LUMA_BINS).T @ tints).ravel())


def layout(thumbnail: Image.Image) -> Floats:
    """Where the light falls, which tells a camera position that returns, even in black and white."""
    grey = np.asarray(thumbnail.convert("L").resize(_LAYOUT, Image.Resampling.BOX), np.float32)
    return unit_length((grey - grey.mean()).ravel())


def unit_length(vector: Floats) -> Floats:
    return np.asarray(vector / max(float(np.linalg.norm(vector)), 1e-6), np.float32)


def measures(traits: Traits, one: NDArray[np.int_], two: NDArray[np.int_]) -> Floats:
    """[pairs, 4]: how alike the shots' palettes, layouts, vectors and sounds are."""
    palettes, layouts, vectors = (
        np.einsum("ij,ij->i", rows[one], rows[two]) for rows in (traits.palettes, traits.layouts, traits.vectors)
    )
    sounds = np.abs(traits.sounds[one] - traits.sounds[two]).mean((1, 2))
    both_silent = np.maximum(traits.sounds[one], traits.sounds[two]).max((1, 2)) < QUIETEST_DB + 1
    sounds[both_silent] = np.nan
    return np.stack([-np.log(1.02 - palettes), np.maximum(layouts - 0.6, 0), vectors, -np.log(1 + sounds)], axis=1)


def likeness(traits: Traits, one: NDArray[np.int_], two: NDArray[np.int_]) -> Floats:
    """The log-odds that each pair of shots is of one scene. A measure that is missing says nothing."""
    evidence = (measures(traits, one, two) - [0.9, 0, 0.5, -1.9]) * [4, 4, 4, 1]
    return np.asarray(np.nansum(evidence, axis=1), np.float32)


def _shares(values: Floats, bins: int) -> Floats:
    distances = np.abs(values.clip(0, 1)[:, None] * (bins - 1) - np.arange(bins, dtype=np.float32))
    return np.maximum(1 - distances, 0)
