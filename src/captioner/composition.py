"""Measures a picture's composition from its saliency: how clear its subject is, and where to crop it."""

import numpy as np

from captioner.results import Box, Map, Saliency

PROFILE_STEPS = 256
EDGE_WEIGHT = 0.5  # saliency at a crop's edge counts for less, which keeps the subject in its middle


def focus(saliency: Saliency) -> float:
    """Return the map's KL divergence from a uniform one, in nats. It is highest for a single, small subject."""
    shares = saliency.density[saliency.density > 0] / saliency.density.sum()
    return float((shares * np.log(shares * saliency.density.size)).sum())


def best_crop(saliency: Saliency, picture_aspect: float, aspect: float) -> Box:
    """Return the largest box whose width ÷ height is `aspect`, placed to hold the most saliency."""
    density = saliency.at_size((PROFILE_STEPS, PROFILE_STEPS))
    if aspect <= picture_aspect:
        width = aspect / picture_aspect
        return _best_start(density.sum(axis=0), width), 0.0, width, 1.0
    height = picture_aspect / aspect
    return 0.0, _best_start(density.sum(axis=1), height), 1.0, height


def _best_start(profile: Map, length: float) -> float:
    """Return where a window of this length holds the most of a saliency profile. Both are in 0–1."""
    window = 1 - (1 - EDGE_WEIGHT) * np.linspace(-1, 1, max(round(length * PROFILE_STEPS), 1)) ** 2
    return min(int(np.correlate(profile, window).argmax()) / PROFILE_STEPS, 1 - length)
