from itertools import pairwise, product

import numpy as np
import pytest
from PIL import Image

from shotscribe.pipeline.scenes.grouping import SINGLE_SHOT_SCENE_COST, choose_boundaries, scene_starts
from shotscribe.pipeline.scenes.similarity import (
    THUMBNAIL_SIZE,
    ShotFeatures,
    brightness_layout,
    colour_histogram,
    edge_histogram,
)
from tests.ingest.films import ASTRONAUT, CAT, COFFEE, ROCKET, view

PLACES = {"a": ASTRONAUT, "c": CAT, "o": COFFEE, "r": ROCKET}


def shot_features(shots, vectors=None, sounds_db=None):
    """A letter for each shot, which is a view of that place from somewhere new."""
    rng = np.random.default_rng(0)
    views = [Image.fromarray(view(PLACES[shot], *rng.random(2), zoom=0.7, size=THUMBNAIL_SIZE)) for shot in shots]
    missing = np.full((len(shots), 1), np.nan)
    return ShotFeatures(
        np.stack([colour_histogram(each) for each in views]),
        np.stack([edge_histogram(each) for each in views]),
        np.stack([brightness_layout(each) for each in views]),
        missing if vectors is None else np.eye(4)[vectors],
        (missing if sounds_db is None else np.array(sounds_db, float)).reshape(-1, 1, 1),
    )


@pytest.mark.parametrize(
    ("shots", "starts"),
    [
        ("a", [0]),
        ("aa", [0]),
        ("aaaaaaaa", [0]),
        ("aaarrrrccc", [0, 3, 7]),
        ("aaarcrcrcaaa", [0, 3, 9]),  # a dialogue
        ("cccrccaaa", [0, 6]),  # a cutaway
        ("aaaarrrraaaa", [0, 4, 8]),  # back to the studio
    ],
)
def test_scenes_by_picture_alone(shots, starts):
    assert scene_starts(shot_features(shots)) == starts


def test_one_hum_under_everything_joins_nothing():
    assert scene_starts(shot_features("aaarrrccc", sounds_db=[-30] * 9)) == [0, 3, 6]


def test_vectors_and_sound_part_scenes_of_like_colour():
    shots = "ccccoooo"
    alike = shot_features(shots)
    alike.colours[:] = (alike.colours + 1.2 * alike.colours.mean(0)) / 2
    alike.colours[:] /= np.linalg.norm(alike.colours, axis=1, keepdims=True)
    distinct = shot_features(shots, vectors=[0] * 4 + [1] * 4, sounds_db=[-50] * 4 + [-20] * 4)
    assert scene_starts(alike) == [0]
    assert scene_starts(ShotFeatures(alike.colours, alike.edges, alike.layouts, distinct.vectors, distinct.sounds)) == [
        0,
        4,
    ]


def test_a_long_video():
    few = shot_features("aaaarrrrcccc")
    many = ShotFeatures(*(np.concatenate([rows] * 500) for rows in [*vars(few).values()][:-1]))
    assert scene_starts(many) == list(range(0, 6000, 4))


@pytest.mark.parametrize("seed", range(20))
def test_the_chosen_cuts_are_the_cheapest_of_all(seed):
    log_odds = np.random.default_rng(seed).normal(-1, 3, 1 + seed % 7)

    def cost(cuts):
        lone = sum(two - one == 1 for one, two in pairwise([-1, *cuts, len(log_odds)]))
        return log_odds[cuts].sum() + lone * SINGLE_SHOT_SCENE_COST

    every = [np.flatnonzero(choice).tolist() for choice in product((0, 1), repeat=len(log_odds))]
    assert choose_boundaries(log_odds) == min(every, key=cost)
