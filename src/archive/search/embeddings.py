"""Makes the 8-bit vectors that search compares: one for a query's sentence, and one for each shot's keyframes."""

import io
import logging
import threading
import time
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from archive.annotated import AnnotatedVideo
from archive.errors import Unusable
from archive.library import Archive
from archive.search.backend import Vector

VECTOR_DIMENSIONS = 384
RETRY_S = 300

Floats = NDArray[np.float32]
Embed = Callable[[Sequence[str]], Floats]

logger = logging.getLogger(__name__)


class QueryEncoder:
    """Encodes sentences with a model that loads on first use. If `load` raises `Unusable`, search uses words alone."""

    def __init__(self, name: str, load: Callable[[], Embed]) -> None:
        self.name = name
        self.load_error = ""
        self._load = load
        self._embed: Embed | None = None
        self._retry_at = -np.inf
        self._loading = threading.Lock()

    def vector(self, sentence: str) -> Vector | None:
        """Return the sentence's vector, or None while the model can't be loaded."""
        with self._loading:
            if self._embed is None and time.monotonic() >= self._retry_at:
                self._try_loading()
        return quantise(self._embed([sentence])[0]) if self._embed else None

    def _try_loading(self) -> None:
        try:
            self._embed, self.load_error = self._load(), ""
        except Unusable as error:
            self.load_error, self._retry_at = str(error), time.monotonic() + RETRY_S
            logger.warning("searching by words alone: %s", error)


def picture_vectors(archive: Archive, video: AnnotatedVideo) -> list[Vector | None]:
    """Return the mean keyframe vector of each shot. Raises `Unusable` if the vectors file is missing or damaged."""
    assert video.sidecar.vectors
    name = video.sidecar.vectors.file
    blob = archive.annotations.read(name)
    if blob is None:
        raise Unusable(f"{name} is missing")
    shots = [[k.vector_row for k in view.shot.keyframes if k.vector_row is not None] for view in video.shots]
    try:
        matrix = np.lib.format.read_array(io.BytesIO(blob.data)).astype(np.float32)
        matrix = matrix.reshape(len(matrix), VECTOR_DIMENSIONS)
        return [quantise(matrix[rows].sum(axis=0)) for rows in shots]
    except (ValueError, IndexError, TypeError) as error:
        raise Unusable(f"{name} is damaged ({error})") from error


def quantise(vector: Floats) -> Vector | None:
    """Scale a vector to 8-bit integers, which moves a cosine by under 0.002. None if it is zero or not finite."""
    largest = np.abs(vector).max()
    return np.rint(vector * (127 / largest)).astype(np.int8) if 0 < largest < np.inf else None


def cosine(one: Vector, other: Vector) -> float:
    a, b = one.astype(np.float32), other.astype(np.float32)
    return float(a @ b / np.sqrt((a @ a) * (b @ b)))
