"""Reads objects in COCO's instances format: polygons, run lengths as a list or as a string, or only a box."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from skimage.draw import polygon

from captioner.data.files import parsing, read_text

MAX_PIXELS = 100_000_000
EXPECTED = 'COCO\'s instances, with "images", "annotations" and "categories"'

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Rectangle:
    """A box, in pixels."""

    x: float
    y: float
    width: float
    height: float

    def mask(self, width: int, height: int) -> Mask:
        """Mark the pixels whose centres are inside the box."""
        across, down = np.arange(width) + 0.5 - self.x, np.arange(height) + 0.5 - self.y
        return np.outer((down >= 0) & (down < self.height), (across >= 0) & (across < self.width))


@dataclass(frozen=True)
class Polygons:
    """An object's outlines, in pixels."""

    outlines: Sequence[NDArray[np.float64]]  # each [N, 2], as x and y

    def mask(self, width: int, height: int) -> Mask:
        inside = np.zeros((height, width), dtype=bool)
        for x, y in (outline.T - 0.5 for outline in self.outlines):
            inside[polygon(y, x, inside.shape)] = True
        return inside


@dataclass(frozen=True)
class RunLengthMask:
    """A mask in COCO's run-length encoding."""

    lengths: NDArray[np.int64]  # outside and inside by turns, down one column after another
    height: int

    def mask(self, width: int, height: int) -> Mask:
        inside = np.repeat(np.arange(len(self.lengths)) % 2 == 1, self.lengths).reshape(-1, self.height).T
        return np.asarray(Image.fromarray(inside).resize((width, height), Image.Resampling.NEAREST))


Shape = Rectangle | Polygons | RunLengthMask


@dataclass(frozen=True)
class ImageObjects:
    """One image's objects. Masks are drawn on demand, as those of a data set don't fit in memory."""

    width: int
    height: int
    shapes: dict[str, list[Shape]]  # by category

    def masks(self, category: str) -> list[Mask]:
        return [shape.mask(self.width, self.height) for shape in self.shapes[category]]


class InstanceFile:
    """A parsed instances file. `names` maps each image id to its file name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with parsing(path, EXPECTED):
            stored = json.loads(read_text(path))
            self._categories = {str(entry["id"]): entry["name"].strip() for entry in stored["categories"]}
            self._images = {str(image["id"]): image for image in stored["images"]}
            self.names: dict[str, str] = {number: image["file_name"].strip() for number, image in self._images.items()}
            self._annotations = defaultdict(list)
            for annotation in stored["annotations"]:
                self._annotations[str(annotation["image_id"])].append(annotation)
            if len(self._images) < len(stored["images"]):
                raise ValueError("two images have the same id")
            if unlisted := self._annotations.keys() - self._images.keys():
                raise ValueError(f'an object belongs to image {min(unlisted)}, which "images" does not list')

    @property
    def categories(self) -> list[str]:
        return list(dict.fromkeys(self._categories.values()))

    def objects(self, image_id: str) -> ImageObjects:
        with parsing(self.path, f"a size for {self.names[image_id]}, and a category and shape for each object in it"):
            width, height = int(self._images[image_id]["width"]), int(self._images[image_id]["height"])
            if min(width, height) <= 0 or width * height > MAX_PIXELS:
                raise ValueError(f"{width}×{height} is not between 1 and {MAX_PIXELS:,} pixels")
            shapes = defaultdict(list)
            for annotation in self._annotations[image_id]:
                if (number := str(annotation["category_id"])) not in self._categories:
                    raise ValueError(f'"categories" does not list {number}')
                shapes[self._categories[number]].append(_shape(annotation))
        return ImageObjects(width, height, dict(shapes))


def _shape(annotation: dict[str, Any]) -> Shape:
    segmentation = annotation.get("segmentation") or []
    if isinstance(segmentation, dict):
        return _run_length_mask(segmentation["counts"], *map(int, segmentation["size"]))
    if segmentation and not isinstance(segmentation[0], list):  # some labelling tools don't nest a lone polygon
        segmentation = [segmentation]
    outlines = [_finite(numbers).reshape(-1, 2) for numbers in segmentation]
    if enclosing := [outline for outline in outlines if len(outline) >= 3]:
        return Polygons(enclosing)
    x, y, width, height = _finite(annotation["bbox"]).tolist()
    if min(width, height) < 0:
        raise ValueError(f"a box is x, y, width and height, so it can't be {annotation['bbox']}")
    return Rectangle(x, y, width, height)


def _finite(numbers: Any) -> NDArray[np.float64]:
    values = np.array(numbers, dtype=float)
    if not (np.abs(values) < MAX_PIXELS).all():
        raise ValueError("a coordinate is no number of pixels")
    return values


def _run_length_mask(counts: str | list[int], height: int, width: int) -> RunLengthMask:
    lengths = _decode_run_lengths(counts) if isinstance(counts, str) else list(map(int, counts))
    if height <= 0 or not 0 < sum(lengths) == height * width <= MAX_PIXELS or min(lengths) < 0:
        raise ValueError(f"a mask's run lengths don't add up to its size, {width}×{height}")
    return RunLengthMask(np.array(lengths), height)


def _decode_run_lengths(text: str) -> list[int]:
    """Decode COCO's compressed run lengths.

    Each character holds 5 bits of a signed number, lowest first, and a sixth that says whether more follow. From the
    fourth on, the number is a run's difference from the last run of its kind.
    """
    lengths: list[int] = []
    number = shift = 0
    for code in (ord(character) - ord("0") for character in text):
        number, shift = number | (code & 0b11111) << shift, shift + 5
        if not code & 0b100000:
            signed = number - (1 << shift) if code & 0b10000 else number
            lengths.append(signed + (lengths[-2] if len(lengths) > 2 else 0))
            number = shift = 0
    return lengths
