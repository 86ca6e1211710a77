"""A scene ends at a cut that no likeness between shots reaches across.

A dialogue holds together because each speaker's next shot is like their last, however unlike the one between.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter, uniform_filter1d

from shotscribe.pipeline.scenes.similarity import Floats, ShotFeatures, shot_similarities

NEAR_STEPS = (1, 2, 3, 4)  # shots
FAR_STEPS = (7, 11, 17)  # mostly into other scenes
NEIGHBOURHOOD = 41  # shots
COST_OF_A_LONE_SHOT = 1.5  # in log-odds


class Weights(NamedTuple):
    """Fitted by `benchmarks/scenes.py --fit`."""

    palette: float
    texture: float
    layout: float
    vector: float
    sound: float
    shot_between: float
    sameness: float  # where even distant shots are alike, as in black and white, a likeness means less
    cohesion: float  # where shots usually hold loosely, as in a real film, it takes less to hold them
    bias: float


WITH_VECTORS = Weights(
    palette=2.34,
    texture=0.8,
    layout=1.83,
    vector=10.26,
    sound=0.82,
    shot_between=0.36,
    sameness=0.42,
    cohesion=0.22,
    bias=-3.02,
)
WITHOUT_VECTORS = Weights(
    palette=3.81,
    texture=1.14,
    layout=1.96,
    vector=0,
    sound=0.58,
    shot_between=0.33,
    sameness=0.85,
    cohesion=0.28,
    bias=-0.64,
)


class Evidence(NamedTuple):
    near: Floats  # [NEAR_STEPS, shots, measures]
    far: Floats  # [shots, measures]: the usual likeness of distant shots hereabouts


def scene_starts(traits: ShotFeatures) -> list[int]:
    """The first shot of each scene."""
    if len(traits) < 2:
        return [0]
    weights = WITHOUT_VECTORS if np.isnan(traits.vectors).all() else WITH_VECTORS
    return [0, *(cut + 1 for cut in weakest_cuts(bonds(gather(traits), weights)))]


def gather(traits: ShotFeatures) -> Evidence:
    near, far = np.split(shot_similarities(traits, NEAR_STEPS + FAR_STEPS), [len(NEAR_STEPS)])
    totals, counts = (
        uniform_filter1d(each.sum(0, dtype=np.float32), NEIGHBOURHOOD, axis=0, mode="constant") * NEIGHBOURHOOD
        for each in (np.nan_to_num(far), ~np.isnan(far))
    )
    return Evidence(near, totals / (counts + 6))  # a short video says little of what is usual


def bonds(evidence: Evidence, weights: Weights) -> NDArray[np.float64]:
    """For each cut, the log-odds that it lies within a scene: from the strongest likeness across it."""
    measures = np.array(weights[:5])
    strongest = np.full(len(evidence.far) - 1, -np.inf)
    for step, row in zip(NEAR_STEPS, evidence.near, strict=True):
        links = row[:-step] @ measures - weights.shot_between * (step - 1)
        for crossed in range(step):
            cuts = strongest[crossed : crossed + len(links)]
            np.maximum(cuts, links, out=cuts)
    usual = median_filter(strongest, min(NEIGHBOURHOOD, len(strongest)), mode="reflect")
    bar = weights.sameness * (evidence.far[1:] @ measures) + weights.cohesion * usual
    return np.asarray(strongest - bar + weights.bias)


def weakest_cuts(bonds: NDArray[np.float64]) -> list[int]:
    """The cuts that break least bond in all, given that a scene of one shot is rare."""
    held, broken = np.inf, 0.0  # the least cost so far if the last cut holds, and if it ends a scene
    came_from_break = []
    for bond in bonds.tolist():
        came_from_break.append((broken < held, broken + COST_OF_A_LONE_SHOT < held))
        held, broken = min(held, broken), bond + min(held, broken + COST_OF_A_LONE_SHOT)
    cuts, is_break = [], broken + COST_OF_A_LONE_SHOT < held
    for cut in reversed(range(len(bonds))):
        if is_break:
            cuts.append(cut)
        is_break = came_from_break[cut][is_break]
    return cuts[::-1]
