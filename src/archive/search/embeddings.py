"""Makes the 8-bit vectors that search compares: a query's, from its sentence or its still, and each keyframe's."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np
import regex
from numpy.typing import NDArray

from archive.annotated import AnnotatedVideo
from archive.assets import parse_vectors
from archive.errors import DamagedAsset, UnusableObject
from archive.library import Archive
from archive.search.weights import VectorScale

if TYPE_CHECKING:
    from PIL.Image import Image

RETRY_S = 300

Floats = NDArray[np.float32]
Vectors = NDArray[np.int8]  # one vector, or one a row
EmbedTexts = Callable[[Sequence[str]], Floats]
EmbedImage = Callable[["Image"], Floats]
Model = TypeVar("Model")

NO_VECTORS: Vectors = np.zeros((0, 0), np.int8)

logger = logging.getLogger(__name__)


class LazyModel(Generic[Model]):
    """Loads a model on first use. After `load` raises `UnusableObject`, it isn't called again for `RETRY_S` seconds."""

    def __init__(self, load: Callable[[], Model], warning: str) -> None:
        """`warning` is logged with the error, and says what is lost."""
        self.error = ""
        self._load, self._warning = load, warning
        self._model: Model | None = None
        self._retry_at = -np.inf
        self._loading = threading.Lock()

    def get(self) -> Model | None:
        """Return the model, or None while it can't be loaded."""
        with self._loading:
            if self._model is None and time.monotonic() >= self._retry_at:
                try:
                    self._model, self.error = self._load(), ""
                except UnusableObject as error:
                    self.error, self._retry_at = str(error), time.monotonic() + RETRY_S
                    logger.warning("%s: %s", self._warning, error)
            return self._model


class QueryEncoder:
    """Encodes queries into the space of the stored vectors that carry its name."""

    def __init__(
        self,
        name: str,
        width: int,
        scale: VectorScale,
        load_text: Callable[[], EmbedTexts],
        load_image: Callable[[], EmbedImage],
        *,
        latin_only: bool = False,
    ) -> None:
        """With `latin_only`, a sentence that has no Latin letter gets no vector."""
        self.name, self.width, self.scale, self._latin_only = name, width, scale, latin_only
        self.text_model = LazyModel(load_text, "searching by words alone")
        self.image_model = LazyModel(load_image, "can't search by a picture")
        self._latest: tuple[str, Vectors] | None = None  # a page asks again for its counts

    def text_vector(self, sentence: str) -> Vectors | None:
        """Return a sentence's vector. None if the model can't read its script, or can't be loaded."""
        if self._latin_only and not regex.search(r"\p{Latin}", sentence):
            return None
        if (embed := self.text_model.get()) is None:
            return None
        if (latest := self._latest) is None or latest[0] != sentence:
            self._latest = latest = sentence, quantise(embed([sentence])[0])
        return latest[1]

    def image_vector(self, image: "Image") -> Vectors:
        """Return a picture's vector. Raises `UnusableObject` if the model can't be loaded."""
        if (embed := self.image_model.get()) is None:
            raise UnusableObject(f"can't search by a picture: {self.image_model.error}")
        return quantise(embed(image))


def keyframe_vectors(archive: Archive, video: AnnotatedVideo, width: int) -> list[Vectors]:
    """Return each shot's vectors, a row a keyframe. Raises `DamagedAsset` if their file is missing or bad."""
    assert video.sidecar.vectors
    name = video.sidecar.vectors.file
    if (blob := archive.annotations.read(name)) is None:
        raise DamagedAsset(name)
    try:
        matrix = quantise(parse_vectors(blob.data, video.sidecar, width))
    except ValueError as error:
        raise DamagedAsset(name, error) from error
    shots = [[k.vector_row for k in view.shot.keyframes if k.vector_row is not None] for view in video.shots]
    return [matrix[rows] for rows in shots]


def quantise(vectors: Floats) -> Vectors:
    """Rotate vectors and scale each to 8-bit integers. One that is zero or not finite becomes all 0.

    The rotation, a Hartley transform, keeps cosines and spreads SigLIP's few large components over all the others.
    Rounding then moves a cosine a quarter as far.
    """
    spectrum = np.fft.rfft(np.where(np.isfinite(vectors).all(axis=-1, keepdims=True), vectors, 0))
    mirrored = spectrum[..., (vectors.shape[-1] - 1) // 2 : 0 : -1]  # the other half of the spectrum, conjugated
    rotated = np.concatenate([spectrum.real - spectrum.imag, mirrored.real + mirrored.imag], axis=-1)
    largest = np.abs(rotated).max(axis=-1, keepdims=True)
    quantised: Vectors = np.rint(rotated * (127 / np.maximum(largest, 1e-9))).astype(np.int8)
    return quantised


def unit_length(vectors: Vectors) -> Floats:
    """Scale vectors to length 1, so that their products are cosines. One that is all 0 stays so."""
    floats = vectors.astype(np.float32)
    scaled: Floats = floats / np.maximum(np.linalg.norm(floats, axis=-1, keepdims=True), 1)
    return scaled


def cosines(vectors: Vectors, query: Vectors) -> Floats:
    """Return each row's cosine with the query. Sums of 8-bit products are exact in float32, so equal rows tie."""
    rows, column = vectors.astype(np.float32), query.astype(np.float32)
    found: Floats = rows @ column / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows) * (column @ column)), 1)
    return found


def mean_vector(vectors: Vectors) -> Vectors:
    """Return the mean direction of a shot's vectors."""
    mean = unit_length(vectors).mean(axis=0)
    rounded: Vectors = np.rint(mean * (127 / max(np.abs(mean).max(), 1e-9))).astype(np.int8)
    return rounded
