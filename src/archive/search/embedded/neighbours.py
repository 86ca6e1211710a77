"""Approximate nearest-neighbour search, with FAISS's fast scan over product codes of two bits a component.

The rotation in `quantise` leaves every component close to normally distributed, so one fixed codebook suits all vectors
and nothing is trained. A scan, unlike a graph or an inverted file, loses no more under a filter than without one, and
works for a sentence's vector, which lies far from every picture's.
"""

import faiss
import numpy as np
from numpy.typing import NDArray

from archive.search.embeddings import Floats, Vectors, unit_length

# Max (1960): the four levels that round a standard normal variable best, and the thresholds between them.
LEVELS = np.array([-1.510, -0.4528, 0.4528, 1.510], np.float32)
THRESHOLDS = (-0.9816, 0.0, 0.9816)
COMPONENTS_PER_BYTE = 4

Codes = NDArray[np.uint8]  # a row a vector


def encode(vectors: Vectors) -> Codes:
    """Return the vectors' codes, as FAISS lays out those of a product quantiser with two components to four bits."""
    standard = _padded(unit_length(vectors)) * vectors.shape[1] ** 0.5
    levels = np.asarray(np.sum([standard > threshold for threshold in THRESHOLDS], axis=0, dtype=np.uint8))
    return np.asarray(levels[:, 0::4] | levels[:, 1::4] << 2 | levels[:, 2::4] << 4 | levels[:, 3::4] << 6)


class NeighbourIndex:
    """Estimates the cosines between a query and the vectors that `encode` coded."""

    def __init__(self, codes: Codes) -> None:
        width = codes.shape[1] * COMPONENTS_PER_BYTE
        plain = faiss.IndexPQ(width, width // 2, 4, faiss.METRIC_INNER_PRODUCT)
        pairs = np.stack(np.meshgrid(LEVELS, LEVELS), axis=-1) / np.float32(width**0.5)
        faiss.copy_array_to_vector(np.tile(pairs.ravel(), width // 2), plain.pq.centroids)
        plain.is_trained = True
        plain.add_sa_codes(codes)
        self._index = faiss.IndexPQFastScan(plain)

    def nearest(self, query: Vectors, allowed: NDArray[np.bool_], count: int) -> tuple[NDArray[np.int64], Floats]:
        """Return the places of up to `count` of the allowed vectors that seem nearest, and their estimated cosines."""
        bitmap = np.packbits(allowed, bitorder="little")
        parameters = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmap))
        (estimates,), (places,) = self._index.search(_padded(unit_length(query[None])), count, params=parameters)
        return places[places >= 0], estimates[places >= 0]


def _padded(vectors: Floats) -> Floats:
    return np.pad(vectors, [(0, 0), (0, -vectors.shape[1] % COMPONENTS_PER_BYTE)])
