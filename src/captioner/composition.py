"""What saliency says of a picture's composition: how clear its subject is, and where to crop it."""

import numpy as np

from captioner.results import Box, Map, Saliency

STEPS = 256
EDGE_WEIGHT = 0.5  # saliency at a crop's edge counts for less, which keeps the subject in its middle


def focus(saliency: Saliency) -> float:
    """The map's divergence from an even one, in nats. It is highest where one thing draws every eye."""
    shares = saliency.density[saliency.density > 0] / saliency.density.sum()
    return float((shares * np.log(shares * saliency.density.size)).sum())


def best_crop(saliency: Saliency, picture_aspect: float, aspect: float) -> Box:
    """The largest box of this width ÷ height, placed to hold most saliency."""
    density = saliency.at_size((STEPS, STEPS))
    if aspect <= picture_aspect:
        width = aspect / picture_aspect
        return _best_start(density.sum(axis=0), width), 0.0, width, 1.0
    height = picture_aspect / aspect
    return 0.0, _best_start(density.sum(axis=1), height), 1.0, height


def _best_start(profile: Map, length: float) -> float:
    window = 1 - (1 - EDGE_WEIGHT) * np.linspace(-1, 1, max(round(length * STEPS), 1)) ** 2
    return min(int(np.correlate(profile, window).argmax()) / STEPS, 1 - length)
