import numpy as np
import pytest
import torch
from torch.testing import assert_close

from captioner.backbones import Features
from captioner.config import Channels, SaliencyConfig
from captioner.regions import saliency_from_density, word_regions
from captioner.saliency import SOURCES, gbvs
from captioner.saliency.sam import LearnedPriors


def source(kind, channels=3, **settings):
    return SOURCES[kind](SaliencyConfig(kind, **settings), Channels(channels, channels))


def features_of(grid):
    return Features(grid, grid.mean(dim=(2, 3)))


def peak(density):
    return divmod(int(density.argmax()), density.shape[1])


def equilibrium(weights):
    transitions = weights.double() / weights.double().sum(dim=1, keepdim=True)
    return torch.linalg.matrix_power(transitions, 4096)[0].float()


def test_gbvs_closed_forms_are_the_equilibria_of_its_chains():
    values = torch.rand(25, generator=torch.Generator().manual_seed(0)) + 0.1
    proximity = gbvs.proximity(5, 0.3, torch.device("cpu"))
    activation = equilibrium((values[:, None] / values).log().abs() * proximity)
    assert_close(gbvs.activate(values[None], proximity)[0], activation)
    assert_close(gbvs.normalise(activation[None], proximity)[0], equilibrium(activation * proximity))


def test_gbvs_finds_a_red_spot_on_green():
    picture = torch.tensor([0.3, 0.4, 0.3]).view(1, 3, 1, 1).repeat(1, 1, 96, 96)
    picture[0, :, 18:30, 66:78] = torch.tensor([0.8, 0.1, 0.1]).view(3, 1, 1)
    assert peak(source("gbvs")(features_of(picture))[0]) == pytest.approx((16, 48), abs=4)


def test_elm_carries_fixations_from_the_most_similar_image_to_a_new_place():
    torch.manual_seed(0)
    field, face, sign = torch.eye(3)[:, :, None, None]

    def scene(background, face_at, sign_at):
        grid = background.repeat(1, 8, 8)
        grid[:, *face_at], grid[:, *sign_at] = face[:, 0, 0], sign[:, 0, 0]
        return grid

    elm, looked = source("elm", width=20, neighbours=1), torch.zeros(2, 8, 8)
    looked[0, 1, 1] = looked[1, 2, 2] = 1  # at the face in a field; at the sign elsewhere
    elm.fit(features_of(torch.stack([scene(field, (1, 1), (2, 2)), scene(-field, (1, 1), (2, 2))])), looked)
    maps = elm(features_of(torch.stack([scene(field, (6, 3), (0, 7)), scene(-field, (6, 3), (0, 7))])))
    assert [tuple(place // 8 for place in peak(density)) for density in maps] == [(6, 3), (0, 7)]


def test_a_learned_prior_is_a_gaussian():
    priors = LearnedPriors(1)
    priors.means.data[:, 0, 0] = torch.tensor([0.25, 0.75])
    priors.log_deviations.data[:, 0, 0] = torch.tensor([0.5, 0.25]).log()
    assert_close(priors.gaussians(2, 2)[0], torch.tensor([[-2, 0], [-2.5, -0.5]]).exp())


def test_shuffled_gives_an_image_the_same_foreign_map_in_any_batch():
    torch.manual_seed(0)
    shuffled, pictures = source("shuffled"), torch.rand(20, 3, 8, 8)
    shuffled.fit(features_of(pictures), torch.rand(20, 64, 64))
    maps = shuffled(features_of(pictures))
    assert_close(shuffled(features_of(pictures[7:8]))[0], maps[7])
    assert len(maps.unique(dim=0)) > 8


@pytest.mark.parametrize("kind", ["sam", "gbvs", "uniform", "centre"])
def test_even_a_black_image_gives_a_density(kind):
    maps = source(kind, blur=0.02)(features_of(torch.zeros(2, 3, 24, 24)))
    assert maps.shape == (2, 64, 64)
    assert_close(maps.sum(dim=(1, 2)), torch.ones(2))


def test_regions_and_words():
    density = np.zeros((8, 8), np.float32)
    density[0:2, 0:2], density[4:8, 4:8] = 4, 3
    saliency = saliency_from_density(density)
    assert [(region.box, region.mass) for region in saliency.regions] == [
        ((0.5, 0.5, 0.5, 0.5), 0.75),
        ((0, 0, 0.25, 0.25), 0.25),
    ]
    (word,) = word_regions(["cat"], np.float32([[[0.2, 0.1], [0.1, 0.6]], [[1, 0], [0, 0]]]), saliency)
    assert word.box == (0.5, 0.5, 0.5, 0.5)
    assert word.salient_share == pytest.approx(0.2 / 4 + 0.6)
