"""Takes out of a SigLIP 2 text vector what says nothing of the picture that is sought.

`python -m shotscribe.searching.siglip_queries` writes `LANGUAGE_DIRECTIONS` again.
"""

import random
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from stop_words import AVAILABLE_LANGUAGES, get_stop_words

from archive.search import weights
from archive.search.embeddings import Floats
from captioner.checkpoint import head_path

LANGUAGE_DIRECTIONS = Path(__file__).with_name("language_directions.npy")  # [languages, 768], each of length 1
TEXTS_PER_LANGUAGE, WORDS_PER_TEXT = 12, 7


def debias_query_vectors(texts: Floats) -> Floats:
    """Remove from text vectors, [N, 768], their language and a share of what matches any picture.

    A Czech sentence otherwise matches pictures that look Czech, and random letters match everything a little.
    """
    directions, _, _ = _reference_vectors()
    along, average_picture = _language_components(texts), average_picture_direction()
    neutral = texts - (is_foreign(texts) * along.max(axis=1))[:, None] * directions[along.argmax(axis=1)]
    cleaned: Floats = neutral - weights.AVERAGE_PICTURE_SHARE * np.outer(neutral @ average_picture, average_picture)
    return cleaned


def is_foreign(texts: Floats) -> NDArray[np.bool_]:
    """Return whether each text vector, [N, 768], is in a language other than English."""
    foreign: NDArray[np.bool_] = _language_components(texts).max(axis=1) >= weights.MIN_LANGUAGE_COMPONENT
    return foreign


def average_picture_direction() -> Floats:
    """Return the mean picture's vector, scaled to length 1."""
    _, _, average_picture = _reference_vectors()
    direction: Floats = average_picture / np.linalg.norm(average_picture)
    return direction


def _language_components(texts: Floats) -> Floats:
    """Return how far each text vector lies along each language's direction, [N, languages]."""
    directions, average_label, _ = _reference_vectors()
    components: Floats = (texts - average_label) @ directions.T
    return components


@cache
def _reference_vectors() -> tuple[Floats, Floats, Floats]:
    """Return the language directions, and the default model's mean English label and mean picture."""
    tagger = load_file(head_path("default", "tagger").with_suffix(".safetensors"))
    directions = np.load(LANGUAGE_DIRECTIONS).astype(np.float32)
    return directions, tagger["label_vectors"].mean(axis=0, dtype=np.float32), tagger["mean_image"].astype(np.float32)


def measure_language_directions() -> Floats:
    """Return each language's direction from English, between the mean vectors of their shuffled stop words."""
    from captioner.text_encoder import TextEncoder

    encode, rng = TextEncoder.load(), random.Random(0)

    def mean_vector(language: str) -> Floats:
        texts = [" ".join(rng.sample(get_stop_words(language), WORDS_PER_TEXT)) for _ in range(TEXTS_PER_LANGUAGE)]
        return encode(texts).mean(dim=0).numpy()

    english = mean_vector("english")
    offsets = np.array([mean_vector(language) - english for language in sorted(set(AVAILABLE_LANGUAGES) - {"english"})])
    directions: Floats = offsets / np.linalg.norm(offsets, axis=1, keepdims=True)
    return directions


if __name__ == "__main__":
    np.save(LANGUAGE_DIRECTIONS, measure_language_directions().astype(np.float16))
