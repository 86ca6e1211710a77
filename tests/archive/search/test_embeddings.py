import numpy as np
import pytest

from archive.search.embeddings import quantise, unit_length


def test_a_few_large_components_cost_the_cosines_no_precision():
    vectors = np.random.default_rng(0).normal(size=(200, 768)).astype(np.float32)
    vectors[:100, 5], vectors[100:, 300] = 20, -20  # as in SigLIP's texts and pictures
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    rounded = unit_length(quantise(vectors))
    assert (rounded[:100] @ rounded[100:].T - vectors[:100] @ vectors[100:].T).std() < 0.0005


@pytest.mark.parametrize("width", [1, 2, 7, 768])
def test_the_rotation_is_a_hartley_transform_at_any_width(width):
    vector = np.random.default_rng(0).normal(size=width).astype(np.float32)
    angles = 2 * np.pi * np.outer(np.arange(width), np.arange(width)) / width
    rotated = (np.cos(angles) + np.sin(angles)) @ vector
    assert quantise(vector) == pytest.approx(127 * rotated / np.abs(rotated).max(), abs=0.501)


def test_a_vector_that_is_zero_or_not_finite_matches_nothing():
    assert not quantise(np.array([[0, 0], [np.nan, 1], [np.inf, 1]], np.float32)).any()
