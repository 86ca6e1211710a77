"""Predicts the annotations that a data set lacks. The study's output calls them stand-ins."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from captioner.analysis.inputs.detector import Detection, Detector
from captioner.analysis.inputs.instances import ImageObjects, Rectangle, Shape
from captioner.data.files import find_files
from captioner.data.fixations import FixatedImage
from captioner.devices import choose_device
from captioner.evaluation.predictions import Predictor
from captioner.images import open_image
from captioner.results import Saliency

FIXATIONS = 140  # an image; about what OSIE's 15 observers make in three seconds
SIGMA = 0.03  # of the long side; one degree of sight in OSIE


class ModelAnnotator:
    """Predicts objects, fixations or captions for a list of images."""

    def __init__(self, names: Sequence[str], folders: Sequence[Path], cache: Path, device: str) -> None:
        self._names, self._folders, self._cache, self._device = names, folders, cache, device

    @cached_property
    def paths(self) -> list[Path]:
        return find_files(self._names, self._folders)

    def detector(self, short_side: int) -> Detector:
        return Detector(short_side, self._cache, choose_device(self._device))

    def objects(self, detector: Detector) -> list[ImageObjects]:
        return [_objects(found, *size) for size, found in zip(self._sizes, detector(self.paths), strict=True)]

    def fixations(self, model: str) -> list[FixatedImage]:
        return list(map(sample_fixations, self._names, self._sizes, self._predictor.saliency(model)))

    def captions(self, model: str) -> list[list[str]]:
        return [[prediction.caption.text] for prediction in self._predictor.captions(model)]

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._names, self._folders, self._cache, choose_device(self._device))

    @cached_property
    def _sizes(self) -> list[tuple[int, int]]:
        return [open_image(path).size for path in self.paths]


def sample_fixations(name: str, size: tuple[int, int], saliency: Saliency) -> FixatedImage:
    """Draw points from a predicted density, one from each equal slice of its mass, to add little noise."""
    mass = np.cumsum(saliency.at_size(size), dtype=np.float64)
    shares = (np.arange(FIXATIONS) + np.random.default_rng(0).random(FIXATIONS)) / FIXATIONS
    y, x = np.divmod(mass.searchsorted(shares * mass[-1]), size[0])
    return FixatedImage(name, *size, SIGMA * max(size), np.column_stack([x, y]))


def _objects(detections: Sequence[Detection], width: int, height: int) -> ImageObjects:
    shapes: dict[str, list[Shape]] = defaultdict(list)
    for detection in detections:
        shapes[detection.category].append(Rectangle(*np.multiply(detection.box, (width, height) * 2).tolist()))
    return ImageObjects(width, height, dict(shapes))
