import numpy as np
import pytest

from archive.search.embedded.neighbours import NeighbourIndex, encode
from archive.search.embeddings import cosines, quantise


def clustered(count, width):
    """Like a picture encoder's vectors, these share a large part, and vary most along a few directions."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(50, width)) / np.arange(1, width + 1) ** 0.5
    spread = centres.std()
    return quantise(centres[0] * 1.5 + rng.choice(centres, count) + rng.normal(0, spread * 0.6, (count, width)))


@pytest.mark.parametrize("width", [768, 384, 150])
def test_estimates_follow_the_cosines_and_keep_the_nearest(width):
    query, *others = clustered(3001, width)
    vectors = np.array(others)
    exact, index = cosines(vectors, query), NeighbourIndex(encode(vectors))
    places, estimates = index.nearest(query, np.ones(3000, bool), 3000)
    assert sorted(places) == list(range(3000))
    assert np.corrcoef(estimates, exact[places])[0, 1] > 0.9
    assert set(np.argsort(-exact)[:10]) <= set(index.nearest(query, np.ones(3000, bool), 150)[0])


@pytest.mark.parametrize("count", [0, 1, 33, 999])
def test_a_filter_loses_no_allowed_vector_and_lets_no_other_through(count):
    vectors = clustered(1001, 64)
    allowed = np.random.default_rng(count).permutation(1001) < count
    for query in (vectors[0], -vectors[0]):
        places, _ = NeighbourIndex(encode(vectors)).nearest(query, allowed, 5000)
        assert sorted(places) == np.flatnonzero(allowed).tolist()
