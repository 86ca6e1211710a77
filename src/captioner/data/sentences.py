"""Computes and caches the sentence vectors of captions."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from captioner.data.cache import Chunk, ChunkCache, digest
from captioner.sentences import ENCODER, SentenceEncoder

CHUNK_TEXTS = 1024


def sentence_vectors(texts: Sequence[str], cache_folder: Path) -> Tensor:
    """Return one unit vector for each text, [texts, 384]."""
    groups = [list(texts[start : start + CHUNK_TEXTS]) for start in range(0, len(texts), CHUNK_TEXTS)]
    encoder = cache(SentenceEncoder.load)

    def encode(index: int) -> Chunk:
        return {"vectors": torch.from_numpy(encoder()(groups[index]))}

    rows = ChunkCache(cache_folder).fill([digest(ENCODER, group) for group in groups], encode, "Sentences")
    return torch.cat([chunk["vectors"] for chunk in rows.chunks]).float()
