"""How well scores put the right images first."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def average_precision(scores: NDArray[Any], relevant: NDArray[np.bool_]) -> float:
    """Images with equal scores are retrieved together, so their order doesn't count."""
    retrieved = scores >= scores[relevant, None]  # [relevant images, images]
    return float(((retrieved & relevant).sum(axis=1) / retrieved.sum(axis=1)).mean())


def mean_average_precision(scores: NDArray[Any], relevant: NDArray[np.bool_]) -> float:
    """Both are [images, labels]. Labels that no image has are left out."""
    present = np.flatnonzero(relevant.any(axis=0))
    return sum(average_precision(scores[:, label], relevant[:, label]) for label in present) / max(len(present), 1)
