"""The models that encode a query's sentence or still. Each is imported and loaded only when a search needs it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from PIL.Image import Image

from archive.errors import InvalidInput, UnusableObject
from archive.search import weights
from archive.search.embeddings import EmbedImage, EmbedTexts, Floats, QueryEncoder
from captioner.checkpoint import CONCEPT_HEADS, head_path
from captioner.config import ENCODER as MINILM
from captioner.config import SIGLIP
from captioner.errors import CaptionerError
from shotscribe.searching.multilingual import multilingual_minilm, search_vectors

PRESETS = {SIGLIP: "default", MINILM: "classic"}  # a model that puts pictures into each encoder's space


def query_encoders(model: str, *, many_queries: bool = False) -> list[QueryEncoder]:
    """Return an encoder for each kind of vector that a sidecar may hold. `model` is the configured captioner."""
    load_siglip_image, load_minilm_image = (partial(_load_image_model, model, name) for name in (SIGLIP, MINILM))
    load_siglip_text = partial(_load_siglip_text, many_queries=many_queries)
    return [
        QueryEncoder(SIGLIP, 768, weights.SIGLIP_SCALE, load_siglip_text, load_siglip_image),
        QueryEncoder(MINILM, 384, weights.MINILM_SCALE, _load_minilm_text, load_minilm_image, latin_only=True),
    ]


def download_text_model(model: str) -> None:
    """Fetch and load the text encoders for the vectors that a captioner writes. Raises `UnusableObject`."""
    with _as_unusable():
        encoder = _encoder_name(model)
    if encoder == SIGLIP:
        _load_siglip_text()
        multilingual_minilm.get()  # only warns if it fails, as search works without it
    else:
        _load_minilm_text()


def _load_siglip_text(*, many_queries: bool = False) -> EmbedTexts:
    from captioner.text_encoder import TextEncoder

    with _as_unusable():
        encoder = TextEncoder.load()
    if many_queries:
        encoder.pack_weights()

    def embed(texts: Sequence[str]) -> Floats:
        return search_vectors(texts, encoder(texts).numpy())

    return embed


def _load_minilm_text() -> EmbedTexts:
    from captioner.sentences import SentenceEncoder

    with _as_unusable():
        return SentenceEncoder.load()


def _load_image_model(model: str, encoder: str) -> EmbedImage:
    """Load the configured captioner if its vectors are this encoder's, and otherwise the preset whose are."""
    from captioner.inference import Captioner

    chosen = PRESETS[encoder]
    with suppress(CaptionerError):  # a searching machine needn't have the workers' checkpoint
        chosen = model if _encoder_name(model) == encoder else chosen
    with _as_unusable():
        captioner, busy = Captioner.load(chosen, "cpu", captions=False), threading.Lock()

    def embed(image: Image) -> Floats:
        with busy:
            (description,) = captioner.describe([image])
        if description.contents is None:
            raise InvalidInput("the picture is one flat colour, so there is nothing in it to search for")
        return description.contents.vector

    return embed


def _encoder_name(model: str) -> str:
    return SIGLIP if head_path(model, *CONCEPT_HEADS).stem == "tagger" else MINILM


@contextmanager
def _as_unusable() -> Iterator[None]:
    try:
        yield
    except CaptionerError as error:
        raise UnusableObject(str(error)) from error
