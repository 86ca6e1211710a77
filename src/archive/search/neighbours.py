"""Exact nearest-neighbour search with USearch. No other module may import USearch.

USearch makes its native symbols global, and importing onnxruntime after that crashes the process (seen with USearch
2.26 and onnxruntime 1.32). So onnxruntime is imported first, and a program can search and then run OCR or speech.
"""

import os
from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from archive.search.backend import MAX_NEIGHBOURS, VectorQuery
from archive.search.embeddings import Floats, Vectors, cosines

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads it on import, and otherwise reports to its maker
import_module("onnxruntime")

from usearch.index import search  # noqa: E402

Integers = NDArray[np.int64]


class VectorTable:
    """One encoder's keyframe vectors, in the order of their shots' positions."""

    def __init__(self, counts: Integers, width: int) -> None:
        """`counts` is the number of vectors of the shot at each position. They are all 0 until they are filled in."""
        self._counts, self._starts = counts, np.concatenate([[0], counts.cumsum()])
        self._positions = np.repeat(np.arange(len(counts)), counts)  # of each row's shot
        self._matrix: Vectors = np.zeros((len(self._positions), width), np.int8)

    def fill(self, position: int, vectors: Vectors) -> None:
        """Store the vectors of consecutive shots, from the one at `position` on."""
        self._matrix[self._starts[position] : self._starts[position] + len(vectors)] = vectors

    def of_shot(self, position: int) -> Vectors:
        return self._matrix[self._starts[position] : self._starts[position + 1]]

    def scores(self, query: VectorQuery, allowed: NDArray[np.bool_]) -> Floats:
        """Return every shot's score under the query. The nearest keyframes are sought among the allowed shots."""
        scores = np.zeros(len(allowed), np.float32)
        shots = np.unique(self._positions[self._nearest_rows(query, np.flatnonzero(allowed[self._positions]))])
        if len(shots):
            counts = self._counts[shots]
            firsts = counts.cumsum() - counts
            rows = np.repeat(self._starts[shots] - firsts, counts) + np.arange(counts.sum())
            found = cosines(self._matrix[rows], query.vector)
            mean, best = np.add.reduceat(found, firsts) / counts, np.maximum.reduceat(found, firsts)
            similarity = query.mean_share * mean + (1 - query.mean_share) * best
            scores[shots] = query.weight * np.maximum(similarity - query.floor, 0)
        return scores

    def _nearest_rows(self, query: VectorQuery, rows: Integers) -> Integers:
        """Return up to `MAX_NEIGHBOURS` of the rows, those most like the query, if they are above its floor."""
        if not len(rows):
            return rows
        is_one_run = rows[-1] - rows[0] + 1 == len(rows)  # then no copy is needed
        vectors = self._matrix[rows[0] : rows[-1] + 1] if is_one_run else self._matrix[rows]
        found = search(vectors, query.vector, min(MAX_NEIGHBOURS, len(rows)), exact=True, threads=1)
        nearest: Integers = rows[found.keys[1 - found.distances > query.floor]]
        return nearest
