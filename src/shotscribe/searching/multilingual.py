"""Adds a multilingual sentence model's vector to the SigLIP 2 vector of a sentence that isn't in English.

SigLIP 2 misses many words of smaller languages. The multilingual MiniLM (Reimers and Gurevych 2020) gives a sentence
and its translation nearly the same vector, so one linear map, fitted on English alone, serves all of its languages.
`python -m benchmarks.search_languages ../shared/data --fit` writes that map again.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors import SafetensorError

from archive.errors import UnusableObject
from archive.search.embeddings import EmbedTexts, Floats, LazyModel
from captioner.hub import model_folder
from captioner.sentences import FILES, SentenceEncoder
from shotscribe.searching.siglip_queries import average_picture_direction, debias_query_vectors, is_foreign

MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MINILM_TO_SIGLIP = Path(__file__).with_name("minilm_to_siglip.npy")  # [384 + 1, 768]; the last row is the bias
MIN_WORDS = 4  # for shorter queries, the second model mostly lifts wrong pictures above the floor
MINILM_WEIGHT = 0.6  # beside 1 for SigLIP 2's vector
FLOOR_CORRECTION = 0.03  # taken off along the average picture, so that the floor is as strict as for English


def load_multilingual_minilm() -> EmbedTexts:
    """Load the model from the hub or its cache. Raises `UnusableObject`."""
    try:
        return SentenceEncoder(model_folder(MULTILINGUAL_MINILM, FILES))
    except (OSError, KeyError, ValueError, SafetensorError) as error:
        raise UnusableObject(f"can't load {MULTILINGUAL_MINILM}: {error}") from error


multilingual_minilm = LazyModel(load_multilingual_minilm, "searching other languages by SigLIP 2 alone")


def search_vectors(texts: Sequence[str], siglip_vectors: Floats) -> Floats:
    """Return the vectors to search by, [N, 768], given queries and their SigLIP 2 vectors.

    The multilingual model is loaded only for a foreign sentence of at least `MIN_WORDS` words.
    """
    vectors = debias_query_vectors(siglip_vectors)
    foreign = is_foreign(siglip_vectors)
    rows = [row for row, text in enumerate(texts) if foreign[row] and len(text.split()) >= MIN_WORDS]
    if rows and (encode := multilingual_minilm.get()):
        matrix = np.load(MINILM_TO_SIGLIP).astype(np.float32)
        mapped = encode([texts[row] for row in rows]) @ matrix[:-1] + matrix[-1]
        vectors[rows] += MINILM_WEIGHT * mapped - FLOOR_CORRECTION * average_picture_direction()
    return vectors
