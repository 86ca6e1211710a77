"""Reads eye fixations from this project's JSON, or from SALICON's JSON or MATLAB files."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import io, ndimage
from torch import Tensor

from captioner.data.files import parsing, read_text
from captioner.errors import InputError, raise_for_bad_images
from captioner.saliency.base import MAP_SIDE

SALICON_SIGMA = 19.0  # pixels at 640×480, as in its own tools


@dataclass(frozen=True)
class FixatedImage:
    """An image's name, size in pixels and eye fixations."""

    file_name: str
    width: int
    height: int
    sigma: float  # the blur, in pixels, that turns points into a density
    points: NDArray[np.int64]  # [N, 2]: x and y, from 0

    def density(self) -> NDArray[np.float64]:
        """Blur the points into a map of the image's size.

        A pixel fixated twice counts once, as in the MIT benchmark.
        """
        fixated = np.zeros((self.height, self.width))
        fixated[self.points[:, 1], self.points[:, 0]] = 1
        blurred: NDArray[np.float64] = ndimage.gaussian_filter(fixated, self.sigma)
        return blurred

    def grid_maps(self) -> tuple[Tensor, Tensor]:
        """Return the density and the count of fixations on the 64×64 grid of predicted saliency."""
        x, y = (self.points + 0.5).T
        counts, *_ = np.histogram2d(y, x, bins=MAP_SIDE, range=[(0, self.height), (0, self.width)])
        sigmas = [self.sigma * MAP_SIDE / side for side in (self.height, self.width)]
        density = ndimage.gaussian_filter(counts, sigmas) / counts.sum()
        return torch.from_numpy(density).float(), torch.from_numpy(counts).float()


def read_fixations(path: Path) -> list[FixatedImage]:
    """Read a JSON file, or a folder of MATLAB files.

    Points outside their image are dropped, as eye trackers report some, and so are images left with none.
    """
    if path.is_dir():
        images = [_from_salicon_matlab(file) for file in sorted(path.glob("[!.]*.mat"))]
    else:
        with parsing(path, 'each file name mapped to {"width", "height", "sigma", "fixations"}, or SALICON\'s JSON'):
            stored = json.loads(read_text(path))
            images = _from_salicon_json(stored) if "annotations" in stored else _from_our_json(stored)
    if not (fixated := [image for image in images if len(image.points)]):
        raise InputError(f"{path}: holds no fixations")
    return fixated


def measured_densities(images: Sequence[Path], sources: Sequence[Path]) -> Tensor:
    """Return each image's fixation density, [N, 64, 64], matched to `sources` by file name."""
    known = {Path(image.file_name).name: image for source in sources for image in read_fixations(source)}
    missing = [image.name for image in images if image.name not in known]
    raise_for_bad_images(missing, "have no fixations in --maps, which ground-truth saliency needs")
    return torch.stack([known[image.name].grid_maps()[0] for image in images])


def _from_our_json(stored: dict[str, Any]) -> list[FixatedImage]:
    return [
        _image(name, entry["width"], entry["height"], entry["sigma"], [point[:2] for point in entry["fixations"]])
        for name, entry in stored.items()
    ]


def _from_salicon_json(stored: dict[str, Any]) -> list[FixatedImage]:
    points: dict[int, list[tuple[float, float]]] = defaultdict(list)
    for annotation in stored["annotations"]:  # rows and columns, from 1
        points[annotation["image_id"]] += [(column - 1, row - 1) for row, column in annotation["fixations"]]
    return [
        _image(image["file_name"], image["width"], image["height"], SALICON_SIGMA, points[image["id"]])
        for image in stored["images"]
    ]


def _from_salicon_matlab(path: Path) -> FixatedImage:
    with parsing(path, "a SALICON file with `resolution` and `gaze`"):
        try:
            stored = io.loadmat(path)
        except (OSError, io.matlab.MatReadError) as error:
            raise ValueError(error) from error
        height, width = stored["resolution"].ravel()
        points = np.concatenate([observer["fixations"].reshape(-1, 2) for observer in stored["gaze"].ravel()])
        return _image(f"{path.stem}.jpg", width, height, SALICON_SIGMA, points.astype(float) - 1)  # x and y, from 1


def _image(file_name: str, width: int, height: int, sigma: float, points: Any) -> FixatedImage:
    width, height, sigma = int(width), int(height), float(sigma)
    if min(width, height, sigma) <= 0:
        raise ValueError(f"width, height and sigma must be above 0 for {file_name}")
    places = np.array(points, dtype=float).reshape(len(points), 2).round()
    inside = ((places >= 0) & (places < (width, height))).all(axis=1)
    return FixatedImage(file_name, width, height, sigma, places[inside].astype(np.int64))
