"""Exact nearest-neighbour search with USearch. No other module may import USearch.

USearch makes its native symbols global, and importing onnxruntime after that crashes the process (seen with USearch
2.26 and onnxruntime 1.32). So onnxruntime is imported first, and a program can search and then run OCR or speech.
"""

import os
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads it on import, and otherwise reports to its maker
import_module("onnxruntime")

from usearch.index import search  # noqa: E402


def nearest_neighbours(
    vectors: NDArray[np.int8], query: NDArray[np.int8], count: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the row numbers of up to `count` vectors that are most like the query, and their cosines with it."""
    found = search(vectors, query, min(count, len(vectors)), exact=True, threads=1)
    return found.keys, 1 - found.distances
