"""The MIT saliency benchmark's metrics. Maps are [H, W]; points are [N, 2], as x and y."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from captioner.data.fixations import FixatedImage
from captioner.evaluation.scores import Scores
from captioner.results import Saliency

Map = NDArray[np.float64]
Points = NDArray[np.int64]

EPSILON = 2.2204e-16


def score_saliency(predictions: Iterable[Saliency], images: Sequence[FixatedImage]) -> Scores:
    """Compute every metric for each image, at the size that its fixations are given in."""
    places = np.concatenate([(image.points + 0.5) / (image.width, image.height) for image in images])
    owners = np.repeat(np.arange(len(images)), [len(image.points) for image in images])
    rows = []
    for number, (prediction, image) in enumerate(zip(predictions, images, strict=True)):
        size = (image.width, image.height)
        predicted, density = prediction.at_size(size).astype(np.float64), image.density()
        others = (places[owners != number] * size).astype(np.int64)
        rows.append(
            {
                "AUC_Judd": auc_judd(predicted, image.points),
                **({"sAUC": float(shuffled_auc(predicted, image.points, others).mean())} if len(others) else {}),
                "NSS": float(nss(predicted, image.points).mean()),
                "CC": cc(predicted, density),
                "SIM": sim(predicted, density),
                "KL": kl(predicted, density),
            }
        )
    per_image = {metric: [row[metric] for row in rows] for metric in rows[0]}
    overall: dict[str, float | None] = dict.fromkeys(("AUC_Judd", "sAUC"))  # one image has no others for sAUC
    return Scores(overall | {metric: fmean(values) for metric, values in per_image.items()}, per_image)


def auc_judd(predicted: Map, points: Points) -> float:
    """Return the ROC area of fixations against all other pixels. Each value at a fixation is one threshold."""
    unfixated = np.ones(predicted.shape, dtype=bool)
    unfixated[points[:, 1], points[:, 0]] = False
    positives, negatives = np.sort(_at(predicted, points)), np.sort(predicted[unfixated])
    thresholds = np.unique(positives)[::-1]
    hits, false_alarms = ([0, *(1 - v.searchsorted(thresholds) / len(v)), 1] for v in (positives, negatives))
    return float(np.trapezoid(hits, false_alarms))


def shuffled_auc(predicted: Map, points: Points, other_images_points: Points) -> Map:
    """Return, for each fixation, the share of other images' fixations that it outranks."""
    positives, negatives = _at(predicted, points), np.sort(_at(predicted, other_images_points))
    return (negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")) / 2 / len(negatives)


def nss(predicted: Map, points: Points) -> Map:
    """Return the normalised scanpath saliency, the map's z-score, at each fixation."""
    return _at(_z_scores(predicted), points)


def cc(predicted: Map, density: Map) -> float:
    """Return Pearson's correlation of the two maps."""
    return float((_z_scores(predicted) * _z_scores(density)).mean())


def sim(predicted: Map, density: Map) -> float:
    """Return the histogram intersection of the two maps, in 0–1."""
    return float(np.minimum(predicted / predicted.sum(), density / density.sum()).sum())


def kl(predicted: Map, density: Map) -> float:
    """Return the KL divergence of the prediction from the fixation density, in nats."""
    predicted, density = predicted / predicted.sum(), density / density.sum()
    return float((density * np.log(EPSILON + density / (predicted + EPSILON))).sum())


def _at(values: Map, points: Points) -> Map:
    return values[points[:, 1], points[:, 0]]


def _z_scores(values: Map) -> Map:
    is_flat = np.ptp(values) <= 1e-6 * values.max()
    return np.zeros_like(values) if is_flat else (values - values.mean()) / values.std()
