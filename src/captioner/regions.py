"""Turns maps into boxes: the salient regions, and the region that each word attended to."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from captioner.results import Box, Map, Region, Saliency, Word

SALIENT_LEVEL = 0.2  # of the map's peak
ATTENDED_LEVEL = 0.5
MIN_REGION_MASS = 0.02


def saliency_from_density(density: Map) -> Saliency:
    """Scale a density map to a peak of 1, and find its connected salient regions, heaviest first."""
    labels, _ = ndimage.label(density >= SALIENT_LEVEL * density.max())
    masses = np.bincount(labels.ravel(), density.ravel())[1:] / density.sum(dtype=np.float64)
    regions = [
        Region(_box(cells, density.shape), min(float(mass), 1.0))
        for cells, mass in zip(ndimage.find_objects(labels), masses, strict=True)
        if mass >= min(MIN_REGION_MASS, masses.max())
    ]
    return Saliency(density / density.max(), tuple(sorted(regions, key=lambda region: -region.mass)))


def word_regions(texts: Sequence[str], attention: Map, saliency: Saliency) -> tuple[Word, ...]:
    """Give each word its box and salient share. `attention` is [words or more, rows, columns]."""
    is_salient = Image.fromarray((saliency.density >= SALIENT_LEVEL).astype(np.float32))
    coverage = np.asarray(is_salient.resize((attention.shape[2], attention.shape[1]), Image.Resampling.BOX))
    shares = (attention * coverage).sum(axis=(1, 2)).clip(0, 1).tolist()
    return tuple(
        Word(text, _box_around_peak(weights), share, weights)
        for text, weights, share in zip(texts, attention, shares, strict=False)
    )


def _box_around_peak(attention: Map) -> Box:
    labels, _ = ndimage.label(attention >= ATTENDED_LEVEL * attention.max())
    return _box(ndimage.find_objects(labels)[labels.flat[attention.argmax()] - 1], attention.shape)


def _box(cells: tuple[slice, slice], shape: tuple[int, ...]) -> Box:
    (down, across), (rows, columns) = cells, shape
    return (
        across.start / columns,
        down.start / rows,
        (across.stop - across.start) / columns,
        (down.stop - down.start) / rows,
    )
