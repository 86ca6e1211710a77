"""Encodes sentences as vectors with MiniLM (Wang et al. 2020), as tuned by Reimers and Gurevych.

It runs in NumPy, because importing torch takes a hundred times as long as encoding a query.
"""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from captioner.config import ENCODER as ENCODER
from captioner.errors import ModelError
from captioner.hub import model_folder

FILES = ("config.json", "model.safetensors", "tokenizer.json")
WORD_TABLE = "embeddings.word_embeddings.weight"
MAX_TOKENS = 128
BATCH_TOKENS = 512

Floats = NDArray[np.float32]


class SentenceEncoder:
    """Called with texts, it gives vectors in the space of the images' search vectors."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        self.width: int = config["hidden_size"]
        self._depth, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        file: Any = safe_open(folder / "model.safetensors", "np")
        self._weights: dict[str, Floats] = {name: file.get_tensor(name) for name in {*file.keys()} - {WORD_TABLE}}
        self._word_table = file.get_slice(WORD_TABLE)  # it stays on disk, as a multilingual one takes 380 MB
        self._tokenizer = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)

    @classmethod
    def load(cls) -> Self:
        """Load the model from `CAPTIONER_ENCODER` or the hub. Raises `ModelError`."""
        source = os.environ.get("CAPTIONER_ENCODER") or ENCODER
        try:
            return cls(model_folder(source, FILES))
        except (OSError, KeyError, ValueError, SafetensorError) as error:
            raise ModelError(
                f"can't load the sentence encoder from {source}: {error}\nWithout the Hugging Face hub, put "
                f"the {', '.join(FILES)} of {ENCODER} in a folder, and name that in CAPTIONER_ENCODER."
            ) from error

    def __call__(self, texts: Sequence[str]) -> Floats:
        """Return unit vectors, [texts, width]. Texts are batched by length, so nothing is padded."""
        tokens = [self._tokenizer.encode(text.encode(errors="replace").decode()).ids for text in texts]
        rows_by_length = defaultdict(list)
        for row, ids in enumerate(tokens):
            rows_by_length[len(ids)].append(row)
        vectors = np.empty((len(texts), self.width), np.float32)
        for length, rows in rows_by_length.items():
            for start in range(0, len(rows), step := BATCH_TOKENS // length):
                batch = rows[start : start + step]
                vectors[batch] = self._encode(np.array([tokens[row] for row in batch])).mean(axis=1)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def _encode(self, ids: NDArray[np.int64]) -> Floats:  # [B, N] to [B, N, C]
        words = np.array([[self._word_table[token] for token in text] for text in ids.tolist()])
        positions, types = (
            self._weights[f"embeddings.{name}_embeddings.weight"] for name in ("position", "token_type")
        )
        states = self._norm("embeddings", words + positions[: ids.shape[1]] + types[0])
        for layer in (f"encoder.layer.{number}" for number in range(self._depth)):
            attended = self._linear(f"{layer}.attention.output.dense", self._attend(f"{layer}.attention.self", states))
            states = self._norm(f"{layer}.attention.output", states + attended)
            hidden = _gelu(self._linear(f"{layer}.intermediate.dense", states))
            states = self._norm(f"{layer}.output", states + self._linear(f"{layer}.output.dense", hidden))
        return states

    def _attend(self, name: str, states: Floats) -> Floats:
        query, key, value = (
            self._linear(f"{name}.{part}", states).reshape(*states.shape[:2], self._heads, -1).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        logits = query @ key.swapaxes(2, 3) / query.shape[3] ** 0.5
        shares = np.exp(logits - logits.max(axis=3, keepdims=True))
        mixed: Floats = shares @ value / shares.sum(axis=3, keepdims=True)
        return mixed.swapaxes(1, 2).reshape(states.shape)

    def _linear(self, name: str, states: Floats) -> Floats:
        rows = states.reshape(-1, states.shape[2]) @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return rows.reshape(*states.shape[:2], -1)

    def _norm(self, name: str, states: Floats) -> Floats:
        centred = states - states.mean(axis=2, keepdims=True)
        scaled: Floats = centred / np.sqrt(np.square(centred).mean(axis=2, keepdims=True) + 1e-12)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(values: Floats) -> Floats:
    """GELU, by Hendrycks and Gimpel's approximation, as NumPy has no erf."""
    gated: Floats = 0.5 * values * (1 + np.tanh(values * (0.7978846 + 0.0356774 * values * values)))
    return gated
