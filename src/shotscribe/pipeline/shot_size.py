"""Tell close-ups, medium shots and wide shots apart, by a linear probe on a picture's SigLIP 2 vector."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from safetensors.numpy import load_file

SIZES = ("close-up", "medium", "wide")
WEIGHTS = Path(__file__).parent / "shot_size.safetensors"  # written by `benchmarks/attributes.py fit-size`


def shot_size(vector: ArrayLike) -> str:
    """Return one of `SIZES` for a picture's vector from google/siglip2-base-patch16-224: 768 numbers, of length 1."""
    weight, bias = _probe()
    if np.shape(vector) != weight.shape[1:]:
        raise ValueError(f"shot size needs a SigLIP 2 vector of shape {weight.shape[1:]}, not {np.shape(vector)}")
    return SIZES[int(np.argmax(weight @ np.asarray(vector, np.float32) + bias))]


@cache
def _probe() -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    tensors = load_file(WEIGHTS)
    return tensors["weight"], tensors["bias"]
