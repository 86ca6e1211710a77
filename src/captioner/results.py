"""The results of `Captioner.describe`. Boxes are x, y, width and height, in 0–1 of the image."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from captioner.config import ENCODER

Box = tuple[float, float, float, float]
Map = NDArray[np.float32]


@dataclass(frozen=True)
class Word:
    """A word of a caption, and its evidence in the picture."""

    text: str
    box: Box  # around the peak of its attention
    salient_share: float  # how much of its attention fell inside the salient regions
    attention: Map  # on the decoder's grid; sums to 1


@dataclass(frozen=True)
class Caption:
    """A sentence, and how sure the model is of it."""

    text: str
    confidence: float  # the geometric mean of its words' probabilities or, from a bridge, of their support
    words: tuple[Word, ...]
    unsure: bool = False  # only a bridge marks captions so


@dataclass(frozen=True)
class Region:
    """A connected salient area."""

    box: Box
    mass: float  # the share of all fixations expected in it


@dataclass(frozen=True)
class Saliency:
    """Where people are expected to look."""

    density: Map  # proportional to the density of fixations, with a peak of 1
    regions: tuple[Region, ...]  # heaviest first

    def at_size(self, size: tuple[int, int]) -> Map:
        """Return the density, resized to (width, height)."""
        return np.asarray(Image.fromarray(self.density).resize(size, Image.Resampling.BILINEAR))

    def render(self, size: tuple[int, int]) -> Image.Image:
        """Return the density as a grey image of (width, height), white at its peak."""
        density = self.at_size(size)
        return Image.fromarray((density * (255 / density.max())).round().astype(np.uint8))


@dataclass(frozen=True)
class Concept:
    """A thing that the image shows."""

    label: str
    score: float  # how likely a person describing the image is to name it
    prominence: float  # the share of saliency that falls on it


@dataclass(frozen=True)
class ConceptsAndVector:
    """An image's concepts and its search vector."""

    concepts: tuple[Concept, ...]  # likeliest first
    vector: NDArray[np.float32]  # of length 1
    encoder: str = ENCODER  # the text encoder in whose space the vector lies


@dataclass(frozen=True)
class Description:
    """All results for one image. A part is None if it wasn't asked for, and all are for a blank image."""

    caption: Caption | None = None
    saliency: Saliency | None = None
    contents: ConceptsAndVector | None = None
