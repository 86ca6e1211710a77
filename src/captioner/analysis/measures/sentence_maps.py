"""Section 5's saliency maps made from sentences (Fig. 5), and their agreement with fixations (Table 2)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image
from scipy import ndimage

from captioner.analysis.inputs.corpus import AnnotatedImage
from captioner.analysis.inputs.instances import Mask
from captioner.analysis.measures.importance import normalised_points
from captioner.data.fixations import FixatedImage
from captioner.evaluation.saliency_metrics import Map, auc_judd, cc, nss

METRICS = ("AUC", "CC", "NSS")
LONG_SIDE = 200  # pixels at most, as every sentence has a map of its own
SMOOTHING = 0.5  # of the fixations' sigma


class SentenceMaps:
    """Makes and scores the maps of one image's sentences.

    `weights` is the attention that people give the first object that they mention, the second and so on.
    """

    def __init__(self, annotated: AnnotatedImage, weights: Sequence[float]) -> None:
        self.fixations = _downscale(annotated.fixations)
        self._objects, self._weights, self._density = annotated.objects, weights or [1.0], self.fixations.density()
        self._layers: dict[str, Map] = {}
        self._scores: dict[tuple[str, ...], dict[str, float]] = {}

    def map(self, referred: Sequence[str]) -> Map:
        """Return the map of the mentioned categories, which is flat if there are none."""
        saliency = np.zeros_like(self._density)
        for order, category in enumerate(referred):
            weight = self._weights[min(order, len(self._weights) - 1)]  # "depending on their referral order"
            saliency = np.maximum(saliency, weight * self._layer(category))
        return saliency

    def scores(self, referred: tuple[str, ...]) -> dict[str, float]:
        """Score that map against the image's fixations."""
        if referred not in self._scores:
            saliency, points = self.map(referred), self.fixations.points
            values = auc_judd(saliency, points), cc(saliency, self._density), float(nss(saliency, points).mean())
            self._scores[referred] = dict(zip(METRICS, values, strict=True))  # Table 2
        return self._scores[referred]

    def _layer(self, category: str) -> Map:
        if category not in self._layers:
            instances = [centre_weighted(self._coverage(mask)) for mask in self._objects.masks(category)]
            self._layers[category] = ndimage.gaussian_filter(
                np.max(instances, axis=0), SMOOTHING * self.fixations.sigma
            )
        return self._layers[category]

    def _coverage(self, mask: Mask) -> Map:
        size = (self.fixations.width, self.fixations.height)
        return np.asarray(Image.fromarray(mask.astype(np.float32)).resize(size, Image.Resampling.BOX), dtype=float)


def centre_weighted(coverage: Map) -> Map:
    """Weight a mask by a Gaussian with its mean and spread, for "more weight to the centers of objects"."""
    if not coverage.any():
        return coverage
    gaussians = []
    for profile in (coverage.sum(axis=1), coverage.sum(axis=0)):
        offsets = np.arange(len(profile)) - np.average(np.arange(len(profile)), weights=profile)
        variance = np.average(offsets**2, weights=profile) + 1 / 12  # a pixel has a width of its own
        gaussians.append(np.exp(-(offsets**2) / (2 * variance)))
    return np.asarray(coverage * np.outer(*gaussians))


def _downscale(fixations: FixatedImage) -> FixatedImage:
    scale = min(1, LONG_SIDE / max(fixations.width, fixations.height))
    width, height = max(1, round(fixations.width * scale)), max(1, round(fixations.height * scale))
    points = (normalised_points(fixations) * (width, height)).astype(np.int64)
    return replace(fixations, width=width, height=height, sigma=fixations.sigma * scale, points=points)
