"""Features of a shot, and the similarity of two shots."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from captioner.config import SIGLIP

Floats = NDArray[np.floating]

THUMBNAIL_SIZE = (64, 36)
_SAME_SOUND_DB = 2.0
_LAYOUT_SIZE = (8, 6)
_LUMA_BINS, _CHROMA_BINS = 8, 17
_TEXTURE_BINS = (4, 6, 8)  # of brightness, and of an edge's strength and direction


@dataclass(frozen=True)
class ShotFeatures:
    """A row for each shot. Where a shot has no vector or no sound, its row is NaN."""

    colours: Floats
    edges: Floats
    layouts: Floats
    vectors: Floats
    sounds: Floats  # [shots, 2, bands] in decibels
    encoder: str = ""  # of the vectors

    def __len__(self) -> int:
        return len(self.colours)


def colour_histogram(thumbnail: Image.Image) -> Floats:
    """Return a colour histogram, flattened so that a colour's presence counts more than its area."""
    luma, blue, red = np.asarray(thumbnail.convert("YCbCr"), np.float32).reshape(-1, 3).T
    # Relative to brightness, so that exposure matters little, and with finer bins near grey, where most scenes lie.
    blue, red = (_soft_bins(0.5 + np.arcsinh((c - 128) / (luma + 40) * 16) / 6, _CHROMA_BINS) for c in (blue, red))
    tints = (blue[:, :, None] * red[:, None, :]).reshape(len(luma), -1)
    return unit_length((_soft_bins(np.sqrt(luma / 255), _LUMA_BINS).T @ tints).ravel() ** 0.35)


def edge_histogram(thumbnail: Image.Image) -> Floats:
    """Return a histogram of edges, which needs no colour."""
    tones, strengths, directions = _TEXTURE_BINS
    grey = np.asarray(thumbnail.convert("L"), np.float32)
    down, across = (slopes.ravel() for slopes in np.gradient(grey))
    direction = np.eye(directions)[np.round(np.arctan2(down, across) / np.pi * directions).astype(int) % directions]
    edges = _soft_bins(np.log1p(np.hypot(down, across)) / 4.5, strengths)[:, :, None] * direction[:, None, :]
    return unit_length(np.sqrt(_soft_bins(np.sqrt(grey.ravel() / 255), tones).T @ edges.reshape(grey.size, -1)).ravel())


def brightness_layout(thumbnail: Image.Image) -> Floats:
    """Return a coarse map of brightness, which identifies a repeated camera position even in black and white."""
    grey = np.asarray(thumbnail.convert("L").resize(_LAYOUT_SIZE, Image.Resampling.BOX), np.float32)
    return unit_length((grey - grey.mean()).ravel())


def unit_length(vector: Floats) -> Floats:
    return np.asarray(vector / max(float(np.linalg.norm(vector)), 1e-6), np.float32)


def shot_similarities(features: ShotFeatures, steps: Sequence[int]) -> Floats:
    """Return [steps, shots, features]: the similarity of each shot to the one `step` later, or NaN past the last.

    Unrelated shots have about 0 in each feature, and so has a feature that is missing.
    """
    vectors, unrelated_cosine = (
        (_centred(features.vectors), 0.1) if features.encoder == SIGLIP else (features.vectors, 0.2)
    )
    found = np.full((len(steps), len(features), 5), np.nan, np.float32)
    for row, step in zip(found, steps, strict=True):
        row[:-step, 0] = -np.log(1.05 - _cosines(features.colours, step)) - 0.55
        row[:-step, 1] = -np.log(1.02 - _cosines(features.edges, step)) - 1.3
        row[:-step, 2] = np.maximum(_cosines(features.layouts, step) - 0.7, 0)
        row[:-step, 3] = np.nan_to_num(_cosines(vectors, step) - unrelated_cosine)
        row[:-step, 4] = np.nan_to_num(np.abs(features.sounds[:-step] - features.sounds[step:]).mean((1, 2)))
    # Sound counts only against how much it varies in this video: one hum or tune under every shot says nothing.
    difference_db = found[..., 4] + _SAME_SOUND_DB
    found[..., 4] = np.log(np.nanpercentile(difference_db, 75) / difference_db).clip(-0.3, 1)
    return found


def _centred(vectors: Floats) -> Floats:
    """Take most of the video's mean from each vector. SigLIP's hold a look, such as old film, that all shots share."""
    centred = vectors - 0.7 * np.nansum(vectors, axis=0) / (len(vectors) + 3)  # a short video's mean says less
    return np.asarray(centred / np.linalg.norm(centred, axis=1, keepdims=True))


def _cosines(rows: Floats, step: int) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows[:-step], rows[step:]))


def _soft_bins(values: Floats, bins: int) -> Floats:
    """Return [values, bins]: each value from 0 to 1, shared between its two nearest bins."""
    distances = np.abs(values.clip(0, 1)[:, None] * (bins - 1) - np.arange(bins, dtype=np.float32))
    return np.asarray(np.maximum(1 - distances, 0))
