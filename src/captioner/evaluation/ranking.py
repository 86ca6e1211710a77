"""Average precision, for labels and retrieval."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def average_precision(scores: NDArray[Any], relevant: NDArray[np.bool_]) -> float:
    """Return the mean precision at each relevant image. Images with equal scores are retrieved together."""
    retrieved = scores >= scores[relevant, None]  # [relevant images, images]
    return float(((retrieved & relevant).sum(axis=1) / retrieved.sum(axis=1)).mean())


def mean_average_precision(scores: NDArray[Any], relevant: NDArray[np.bool_]) -> float:
    """Average over the labels that some image has. Both arrays are [images, labels]."""
    present = np.flatnonzero(relevant.any(axis=0))
    return sum(average_precision(scores[:, label], relevant[:, label]) for label in present) / max(len(present), 1)
