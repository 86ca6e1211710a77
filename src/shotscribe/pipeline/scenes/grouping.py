"""Choose scene boundaries: the cuts that no pair of similar shots spans.

A dialogue holds together because each speaker's next shot is like their last, however unlike the one between.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter, uniform_filter1d

from captioner.config import SIGLIP
from shotscribe.pipeline.scenes.similarity import Floats, ShotFeatures, shot_similarities

NEAR_STEPS = (1, 2, 3, 4)  # shots
FAR_STEPS = (7, 11, 17)  # mostly into other scenes
NEIGHBOURHOOD_SHOTS = 41
SINGLE_SHOT_SCENE_COST = 1.5  # in log-odds


class Weights(NamedTuple):
    """Coefficients of the logistic model of a cut, fitted by `benchmarks/scenes.py --fit`."""

    colour: float
    edge: float
    layout: float
    vector: float
    sound: float
    distance_penalty: float
    distant_similarity: float  # where even distant shots are alike, as in black and white, similarity means less
    local_similarity: float  # where neighbouring shots usually differ, as in a real film, less similarity will do
    bias: float


WITH_SIGLIP_VECTORS = Weights(
    colour=0.18,
    edge=1.67,
    layout=1.8,
    vector=13.03,
    sound=0.6,
    distance_penalty=0.59,
    distant_similarity=-0.66,
    local_similarity=-0.05,
    bias=-5.87,
)
WITH_CLASSIC_VECTORS = Weights(
    colour=2.34,
    edge=0.8,
    layout=1.83,
    vector=10.26,
    sound=0.82,
    distance_penalty=0.36,
    distant_similarity=0.42,
    local_similarity=0.22,
    bias=-3.02,
)
WITHOUT_VECTORS = Weights(
    colour=3.81,
    edge=1.14,
    layout=1.96,
    vector=0,
    sound=0.58,
    distance_penalty=0.33,
    distant_similarity=0.85,
    local_similarity=0.28,
    bias=-0.64,
)


class Similarities(NamedTuple):
    """Each shot's similarity to near and to distant shots."""

    near: Floats  # [NEAR_STEPS, shots, measures]
    far: Floats  # [shots, measures]: the mean similarity of distant shots in the neighbourhood


def scene_starts(features: ShotFeatures) -> list[int]:
    """Return the index of the first shot of each scene."""
    if len(features) < 2:
        return [0]
    with_vectors = WITH_SIGLIP_VECTORS if features.encoder == SIGLIP else WITH_CLASSIC_VECTORS
    weights = WITHOUT_VECTORS if np.isnan(features.vectors).all() else with_vectors
    return [0, *(cut + 1 for cut in choose_boundaries(same_scene_log_odds(collect_similarities(features), weights)))]


def collect_similarities(features: ShotFeatures) -> Similarities:
    near, far = np.split(shot_similarities(features, NEAR_STEPS + FAR_STEPS), [len(NEAR_STEPS)])
    totals, counts = (
        uniform_filter1d(each.sum(0, dtype=np.float32), NEIGHBOURHOOD_SHOTS, axis=0, mode="constant")
        * NEIGHBOURHOOD_SHOTS
        for each in (np.nan_to_num(far), ~np.isnan(far))
    )
    return Similarities(near, totals / (counts + 6))  # a short video says little of what is usual


def same_scene_log_odds(similarities: Similarities, weights: Weights) -> NDArray[np.float64]:
    """Return for each cut the log-odds that it lies within a scene, from the strongest similarity across it."""
    measures = np.array(weights[:5])
    strongest = np.full(len(similarities.far) - 1, -np.inf)
    for step, row in zip(NEAR_STEPS, similarities.near, strict=True):
        links = row[:-step] @ measures - weights.distance_penalty * (step - 1)
        for crossed in range(step):
            cuts = strongest[crossed : crossed + len(links)]
            np.maximum(cuts, links, out=cuts)
    local_median = median_filter(strongest, min(NEIGHBOURHOOD_SHOTS, len(strongest)), mode="reflect")
    threshold = weights.distant_similarity * (similarities.far[1:] @ measures) + weights.local_similarity * local_median
    return np.asarray(strongest - threshold + weights.bias)


def choose_boundaries(log_odds: NDArray[np.float64]) -> list[int]:
    """Return the cuts with the lowest total log-odds, counting a cost for each scene of one shot (Viterbi)."""
    cost_joined, cost_split = np.inf, 0.0  # the least cost so far if the last cut is within a scene, and if it ends one
    came_from_break = []
    for cut_log_odds in log_odds.tolist():
        came_from_break.append((cost_split < cost_joined, cost_split + SINGLE_SHOT_SCENE_COST < cost_joined))
        cost_joined, cost_split = (
            min(cost_joined, cost_split),
            cut_log_odds + min(cost_joined, cost_split + SINGLE_SHOT_SCENE_COST),
        )
    cuts, is_break = [], cost_split + SINGLE_SHOT_SCENE_COST < cost_joined
    for cut in reversed(range(len(log_odds))):
        if is_break:
            cuts.append(cut)
        is_break = came_from_break[cut][is_break]
    return cuts[::-1]
