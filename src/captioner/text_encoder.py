"""Encodes text, in any language, into the space of SigLIP 2's image embeddings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import Tensor

from captioner.backbones import backbone_source
from captioner.backbones.layers import replace_linear_layers, works_on
from captioner.backbones.precision import Float16WeightLinear, reduce_precision
from captioner.backbones.siglip import SiglipTextTower
from captioner.config import SIGLIP
from captioner.errors import ModelError
from captioner.hub import model_folder

FILES = ("config.json", "model.safetensors", "tokenizer.json")
TOKEN_TABLE = "text_model.embeddings.token_embedding.weight"
CPU = torch.device("cpu")
BATCH_TEXTS = {"cpu": 16, "cuda": 256}


class TextEncoder:
    """SigLIP 2's text tower with its tokenizer. The token table is mapped from disk, and only used rows are read."""

    def __init__(self, folder: Path, device: torch.device, *, allow_int8: bool) -> None:
        self._device = device
        self._tower = SiglipTextTower.from_folder(folder).requires_grad_(False).to(device)
        reduce_precision(self._tower, device, allow_int8=allow_int8)
        self._table = safe_open(folder / "model.safetensors", "pt").get_tensor(TOKEN_TABLE)  # type: ignore[no-untyped-call]
        # The model was trained on lower-case text padded to its full length. Other input gives wrong vectors.
        length = self._tower.position_embedding.num_embeddings
        self._tokenizer = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
        self._tokenizer.enable_truncation(length)
        self._tokenizer.enable_padding(length=length, pad_id=self._tokenizer.token_to_id("<pad>"))

    @classmethod
    def load(cls, source: str = SIGLIP, device: torch.device = CPU, *, allow_int8: bool = False) -> Self:
        """Load the encoder from the hub or a folder. Raises `ModelError`."""
        try:
            return cls(model_folder(backbone_source(source), FILES), device, allow_int8=allow_int8)
        except (torch.OutOfMemoryError, torch.AcceleratorError):
            raise
        except Exception as error:  # tokenizers raises nothing more precise
            raise ModelError(
                f"can't load the text encoder from {backbone_source(source)}: {error}\nWithout the Hugging Face hub, "
                f"put the {', '.join(FILES)} of {SIGLIP} in a folder, and name that in CAPTIONER_SIGLIP."
            ) from error

    def pack_weights(self) -> None:
        """Spend a second on the layers that are still float32, to save a third of the time of each single text."""
        if works_on(Float16WeightLinear, self._device):
            replace_linear_layers(self._tower, Float16WeightLinear)

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> Tensor:
        """Return embeddings of length 1, [texts, 768]. A text is cut after 63 tokens."""
        cleaned = [text.lower().encode(errors="replace").decode() for text in texts]
        ids = torch.tensor([self._tokenizer.encode(text).ids for text in cleaned])
        batches = ids.split(BATCH_TEXTS.get(self._device.type, 16))
        return torch.cat([self._tower(self._table[batch].to(self._device).float()) for batch in batches])
