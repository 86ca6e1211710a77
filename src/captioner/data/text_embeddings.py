"""Computes and caches SigLIP 2's embeddings of sentences and labels."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from captioner.config import LABEL_TEMPLATE
from captioner.data.cache import Chunk, ChunkCache, digest
from captioner.text_encoder import TextEncoder

CHUNK_TEXTS = 256


def text_embeddings(texts: Sequence[str], source: str, cache_folder: Path, device: torch.device) -> Tensor:
    """Return one embedding of length 1 for each text, [texts, 768], on the CPU."""
    groups = [list(texts[start : start + CHUNK_TEXTS]) for start in range(0, len(texts), CHUNK_TEXTS)]
    encoder = cache(lambda: TextEncoder.load(source, device))

    def encode(index: int) -> Chunk:
        return {"vectors": encoder()(groups[index])}

    rows = ChunkCache(cache_folder).fill([digest(source, group) for group in groups], encode, "Texts")
    return torch.cat([chunk["vectors"] for chunk in rows.chunks]).float()


def label_embeddings(labels: Sequence[str], source: str, cache_folder: Path, device: torch.device) -> Tensor:
    """Return the embeddings of labels, each put into a short sentence."""
    return text_embeddings([LABEL_TEMPLATE.format(label) for label in labels], source, cache_folder, device)
