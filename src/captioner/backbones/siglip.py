"""SigLIP 2's image and text towers (Tschannen et al. 2025), reading the hub's weights.

They are written out here so that a process loads only the tower that it needs, without importing transformers.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional as F

# config.json leaves out whatever has the base model's value.
BASE_CONFIG = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_attention_heads": 12,
    "num_hidden_layers": 12,
    "image_size": 224,
    "patch_size": 16,
    "max_position_embeddings": 64,
}
NORM_EPSILON = 1e-6

Config = dict[str, Any]


class Mlp(nn.Module):
    """A block's feed-forward network."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.fc1 = nn.Linear(config["hidden_size"], config["intermediate_size"])
        self.fc2 = nn.Linear(config["intermediate_size"], config["hidden_size"])

    def forward(self, tokens: Tensor) -> Tensor:
        # The model was trained with GELU's tanh approximation. The exact form is within 0.0005, and faster on a CPU.
        output: Tensor = self.fc2(F.gelu(self.fc1(tokens)))
        return output


class Block(nn.Module):
    """A pre-norm transformer block."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width, self.heads = config["hidden_size"], config["num_attention_heads"]
        self.layer_norm1 = nn.LayerNorm(width, NORM_EPSILON)
        self.qkv = nn.Linear(width, 3 * width)
        self.out_proj = nn.Linear(width, width)
        self.layer_norm2 = nn.LayerNorm(width, NORM_EPSILON)
        self.mlp = Mlp(config)

    def forward(self, tokens: Tensor, first: int = 0) -> Tensor:
        """Take tokens [B, N, C], and return the outputs from position `first` on."""
        qkv = self.qkv(self.layer_norm1(tokens))
        query, key, value = qkv.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(query[:, :, first:], key, value)
        tokens = tokens[:, first:] + self.out_proj(attended.transpose(1, 2).flatten(2))
        return torch.add(tokens, self.mlp(self.layer_norm2(tokens)))


class AttentionPool(nn.Module):
    """SigLIP's pooling head, which maps patches into the space that it shares with text."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width, self.heads = config["hidden_size"], config["num_attention_heads"]
        self.query = nn.Parameter(torch.zeros(width))
        self.key_value = nn.Linear(width, 2 * width)
        self.out_proj = nn.Linear(width, width)
        self.layernorm = nn.LayerNorm(width, NORM_EPSILON)
        self.mlp = Mlp(config)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Return each patch's embedding [B, N, C], as if it were pooled alone, and the whole image's [B, C]."""
        key, value = self.key_value(tokens).to(tokens.dtype).unflatten(2, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
        query = self.query.view(1, self.heads, 1, -1).expand(len(tokens), -1, -1, -1)
        values = torch.cat([F.scaled_dot_product_attention(query, key, value), value], dim=2)
        mixed = self.out_proj(values.transpose(1, 2).flatten(2)).to(tokens.dtype)
        embeddings = F.normalize(mixed + self.mlp(self.layernorm(mixed)), dim=2)
        return embeddings[:, 1:], embeddings[:, 0]


class SiglipImageTower(nn.Module):
    """`layers` are the blocks, from 1, whose outputs are joined. The last block's are embeddings of length 1."""

    def __init__(self, config: Config, layers: Sequence[int]) -> None:
        super().__init__()
        width, patch = config["hidden_size"], config["patch_size"]
        side = config["image_size"] // patch
        self.layers, self.depth = tuple(layers), int(config["num_hidden_layers"])
        self.patch_embedding = nn.Conv2d(3, width, patch, stride=patch)
        self.positions = nn.Parameter(torch.zeros(1, width, side, side))
        self.blocks = nn.ModuleList(Block(config) for _ in range(self.depth))
        self.post_layernorm = nn.LayerNorm(width, NORM_EPSILON)
        self.head = AttentionPool(config)

    @classmethod
    def from_folder(cls, folder: Path, layers: Sequence[int]) -> Self:
        with torch.device("meta"):
            tower = cls(_read_config(folder, "vision_config"), layers)
        if tower.layers[-1:] != (tower.depth,):
            raise ValueError(f"its layers must end with the last, {tower.depth}")
        weights = _read_weights(folder, "vision_model.")
        weights["positions"] = weights.pop("position_embedding.weight").T.reshape(tower.positions.shape)
        for part in ("weight", "bias"):
            joined = weights.pop(f"head.in_proj_{part}")
            weights[f"query.{part}"], weights[f"head.key_value.{part}"] = joined.tensor_split([len(joined) // 3])
        probe = weights.pop("head.probe").flatten()
        weights["head.query"] = F.linear(probe, weights.pop("query.weight"), weights.pop("query.bias"))
        tower.load_state_dict(weights, assign=True)
        return tower

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """[B, 3, H, W] to a grid [B, layers × C, H / 16, W / 16] and the image's embedding [B, C]."""
        grid = self.patch_embedding(pixels)
        size = grid.shape[2:]
        positions: Tensor = self.positions
        if positions.shape[2:] != size:
            positions = F.interpolate(positions, size, mode="bicubic")
        tokens = (grid + positions).flatten(2).mT.contiguous()
        kept = []
        for depth, block in enumerate(self.blocks, start=1):
            tokens = block(tokens)
            if depth in self.layers[:-1]:
                kept.append(F.layer_norm(tokens, tokens.shape[2:]))
        patches, image = self.head(self.post_layernorm(tokens))
        return torch.cat([*kept, patches], dim=2).mT.unflatten(2, size), image


class SiglipTextTower(nn.Module):
    """Takes token embeddings, not token ids: the table of 256,000 tokens stays on disk."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config["hidden_size"]
        # A new `nn.Embedding` on the meta device would import torch's compiler, which takes seconds.
        self.position_embedding = nn.Embedding.from_pretrained(torch.zeros(config["max_position_embeddings"], width))
        self.blocks = nn.ModuleList(Block(config) for _ in range(config["num_hidden_layers"]))
        self.final_layer_norm = nn.LayerNorm(width, NORM_EPSILON)
        self.head = nn.Linear(width, config.get("projection_size") or width)

    @classmethod
    def from_folder(cls, folder: Path) -> Self:
        with torch.device("meta"):
            tower = cls(_read_config(folder, "text_config"))
        tower.load_state_dict(_read_weights(folder, "text_model."), assign=True)
        return tower

    def forward(self, tokens: Tensor) -> Tensor:
        """[B, 64, C] to embeddings of length 1, [B, C]. The last position is pooled, padding or not."""
        tokens = tokens + self.position_embedding.weight
        for block in self.blocks:
            tokens = block(tokens, first=-1 if block is self.blocks[-1] else 0)
        last = tokens[:, -1]
        return F.normalize(self.head(self.final_layer_norm(last)).float(), dim=1)


def _read_config(folder: Path, tower: str) -> Config:
    return BASE_CONFIG | dict(json.loads((folder / "config.json").read_bytes())[tower])


def _read_weights(folder: Path, prefix: str) -> dict[str, Tensor]:
    """Read one tower's weights under our names, with query, key and value joined."""
    weights = {}
    with safe_open(folder / "model.safetensors", "pt") as file:
        for stored in file.keys():  # noqa: SIM118 (it is no mapping)
            if stored.startswith(prefix) and "token_embedding" not in stored:
                name = stored.removeprefix(prefix).removeprefix("embeddings.").replace("encoder.layers.", "blocks.")
                weights[name.replace("self_attn.", "").replace("attention.", "")] = file.get_tensor(stored).float()
    for name in [name for name in weights if "q_proj" in name]:
        parts = [weights.pop(name.replace("q_proj", f"{part}_proj")) for part in "qkv"]
        weights[name.replace("q_proj", "qkv")] = torch.cat(parts)
    return weights
