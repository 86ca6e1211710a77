"""What the captioner says of an image. Boxes are x, y, width and height, in 0–1 of that image."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Box = tuple[float, float, float, float]
Map = NDArray[np.float32]


@dataclass(frozen=True)
class Word:
    text: str
    box: Box  # around the peak of its attention
    salient_share: float  # how much of its attention fell inside the salient regions
    attention: Map  # on the decoder's grid; sums to 1


@dataclass(frozen=True)
class Caption:
    text: str
    confidence: float
    words: tuple[Word, ...]


@dataclass(frozen=True)
class Region:
    box: Box
    mass: float  # the share of all fixations expected in it


@dataclass(frozen=True)
class Saliency:
    density: Map  # proportional to the density of fixations, with a peak of 1
    regions: tuple[Region, ...]  # heaviest first

    def at_size(self, size: tuple[int, int]) -> Map:
        """The density at (width, height)."""
        return np.asarray(Image.fromarray(self.density).resize(size, Image.Resampling.BILINEAR))

    def render(self, size: tuple[int, int]) -> Image.Image:
        density = self.at_size(size)
        return Image.fromarray((density * (255 / density.max())).round().astype(np.uint8))


@dataclass(frozen=True)
class Concept:
    label: str
    score: float  # how likely a person describing the image is to name it
    prominence: float  # the share of saliency that falls on it


@dataclass(frozen=True)
class Contents:
    concepts: tuple[Concept, ...]  # likeliest first
    vector: NDArray[np.float32]  # of length 1, in the sentence encoder's space


@dataclass(frozen=True)
class Description:
    """A part is None where it wasn't asked for, and all are for a blank image."""

    caption: Caption | None = None
    saliency: Saliency | None = None
    contents: Contents | None = None
