from itertools import pairwise, product

import numpy as np
import pytest
from PIL import Image

from shotscribe.pipeline.scenes.grouping import COST_OF_A_LONE_SHOT, scene_starts, weakest_cuts
from shotscribe.pipeline.scenes.similarity import THUMBNAIL, ShotFeatures, layout, palette, texture
from tests.ingest.films import ASTRONAUT, CAT, COFFEE, ROCKET, view

PLACES = {"a": ASTRONAUT, "c": CAT, "o": COFFEE, "r": ROCKET}


def traits(shots, vectors=None, sounds_db=None):
    """A letter for each shot, which is a view of that place from somewhere new."""
    chance = np.random.default_rng(0)
    views = [Image.fromarray(view(PLACES[shot], *chance.random(2), zoom=0.7, size=THUMBNAIL)) for shot in shots]
    missing = np.full((len(shots), 1), np.nan)
    return ShotFeatures(
        np.stack([palette(each) for each in views]),
        np.stack([texture(each) for each in views]),
        np.stack([layout(each) for each in views]),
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
    assert scene_starts(traits(shots)) == starts


def test_one_hum_under_everything_joins_nothing():
    assert scene_starts(traits("aaarrrccc", sounds_db=[-30] * 9)) == [0, 3, 6]


def test_vectors_and_sound_part_scenes_of_like_colour():
    shots = "ccccoooo"
    alike = traits(shots)
    alike.palettes[:] = (alike.palettes + 1.2 * alike.palettes.mean(0)) / 2
    alike.palettes[:] /= np.linalg.norm(alike.palettes, axis=1, keepdims=True)
    told = traits(shots, vectors=[0] * 4 + [1] * 4, sounds_db=[-50] * 4 + [-20] * 4)
    assert scene_starts(alike) == [0]
    assert scene_starts(ShotFeatures(alike.palettes, alike.textures, alike.layouts, told.vectors, told.sounds)) == [
        0,
        4,
    ]


def test_a_long_video():
    few = traits("aaaarrrrcccc")
    many = ShotFeatures(*(np.concatenate([rows] * 500) for rows in vars(few).values()))
    assert scene_starts(many) == list(range(0, 6000, 4))


@pytest.mark.parametrize("seed", range(20))
def test_the_chosen_cuts_are_the_cheapest_of_all(seed):
    bonds = np.random.default_rng(seed).normal(-1, 3, 1 + seed % 7)

    def cost(cuts):
        lone = sum(two - one == 1 for one, two in pairwise([-1, *cuts, len(bonds)]))
        return bonds[cuts].sum() + lone * COST_OF_A_LONE_SHOT

    every = [np.flatnonzero(choice).tolist() for choice in product((0, 1), repeat=len(bonds))]
    assert weakest_cuts(bonds) == min(every, key=cost)
