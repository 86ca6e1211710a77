"""Takes out of a SigLIP 2 text vector what says nothing of the picture that is sought.

`python -m shotscribe.searching.siglip_queries` writes `LANGUAGE_DIRECTIONS` again.
"""

import random
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from stop_words import AVAILABLE_LANGUAGES, get_stop_words

from archive.search import weights
from archive.search.embeddings import Floats
from captioner.checkpoint import head_path

LANGUAGE_DIRECTIONS = Path(__file__).with_name("language_directions.npy")  # [languages, 768], each of length 1
TEXTS_PER_LANGUAGE, WORDS_PER_TEXT = 12, 7


def clean_queries(texts: Floats) -> Floats:
    """Remove from text vectors, [N, 768], their language and a share of what matches any picture.

    A Czech sentence otherwise matches pictures that look Czech, and random letters match everything a little.
    """
    directions, average_label, average_picture = _reference_vectors()
    along = (texts - average_label) @ directions.T
    strongest = along.max(axis=1, keepdims=True)
    neutral = texts - np.where(strongest >= weights.MIN_LANGUAGE_COMPONENT, strongest, 0) * directions[along.argmax(1)]
    generic = np.outer(neutral @ average_picture, average_picture) / (average_picture @ average_picture)
    cleaned: Floats = neutral - weights.AVERAGE_PICTURE_SHARE * generic
    return cleaned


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
