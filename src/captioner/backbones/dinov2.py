"""DINOv2's vision transformer (Oquab et al. 2023), reading the hub's weights.

It is written out here because importing transformers takes longer than captioning a short film.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F


class Block(nn.Module):
    """One transformer block: self-attention, then an MLP."""

    def __init__(self, width: int, heads: int, mlp_ratio: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1 = nn.LayerNorm(width, eps=1e-6)
        self.qkv = nn.Linear(width, 3 * width)
        self.mix = nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width, eps=1e-6)
        self.expand = nn.Linear(width, mlp_ratio * width)
        self.shrink = nn.Linear(mlp_ratio * width, width)

    def forward(self, tokens: Tensor) -> Tensor:  # [B, N, C]
        query, key, value = self.qkv(self.norm1(tokens)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        tokens = tokens + self.mix(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))
        return torch.add(tokens, self.shrink(F.gelu(self.expand(self.norm2(tokens)))))


class Dinov2(nn.Module):
    """The encoder. `config` is the hub's config.json; `layers` are the blocks, from 1, whose outputs are joined."""

    def __init__(self, config: dict[str, Any], layers: Sequence[int]) -> None:
        super().__init__()
        width, patch = config["hidden_size"], config["patch_size"]
        side = config["image_size"] // patch
        self.layers, self.depth = tuple(layers), int(config["num_hidden_layers"])
        self.patches = nn.Conv2d(3, width, patch, stride=patch)
        self.class_token = nn.Parameter(torch.zeros(1, 1, width))
        self.positions = nn.Parameter(torch.zeros(1, width, side, side))
        self.blocks = nn.ModuleList(
            Block(width, config["num_attention_heads"], config["mlp_ratio"]) for _ in range(self.depth)
        )
        self.norm = nn.LayerNorm(width, eps=1e-6)

    @classmethod
    def from_folder(cls, folder: Path, layers: Sequence[int]) -> Self:
        with torch.device("meta"):
            model = cls(json.loads((folder / "config.json").read_bytes()), layers)
        weights = {name: tensor.float() for name, tensor in load_file(folder / "model.safetensors").items()}
        model.load_state_dict(_from_hub_layout(weights, model.depth), assign=True)
        return model

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Map [B, 3, H, W] to a grid [B, layers × C, H / 14, W / 14] and the last class token [B, C]."""
        grid = self.patches(pixels)
        size = grid.shape[2:]
        grid = grid + F.interpolate(self.positions, size, mode="bicubic")
        tokens = torch.cat([self.class_token.expand(len(grid), -1, -1), grid.flatten(2).mT], dim=1)
        kept = []
        for depth, block in enumerate(self.blocks[: max(self.layers)], start=1):
            tokens = block(tokens)
            if depth in self.layers:
                kept.append(self.norm(tokens))
        return torch.cat(kept, dim=2)[:, 1:].mT.unflatten(2, size), kept[-1][:, 0]


def _from_hub_layout(hub: dict[str, Tensor], depth: int) -> dict[str, Tensor]:
    """Rename the hub's weights, join query, key and value, and fold each layer scale into its matrix."""
    positions = hub["embeddings.position_embeddings"]
    side = round((positions.shape[1] - 1) ** 0.5)
    ours = {
        "class_token": hub["embeddings.cls_token"] + positions[:, :1],
        "positions": positions[:, 1:].mT.unflatten(2, (side, side)),
    }
    for part in ("weight", "bias"):
        ours[f"patches.{part}"] = hub[f"embeddings.patch_embeddings.projection.{part}"]
        ours[f"norm.{part}"] = hub[f"layernorm.{part}"]
        for index in range(depth):
            theirs, block = f"encoder.layer.{index}", f"blocks.{index}"
            ours[f"{block}.norm1.{part}"] = hub[f"{theirs}.norm1.{part}"]
            ours[f"{block}.norm2.{part}"] = hub[f"{theirs}.norm2.{part}"]
            ours[f"{block}.expand.{part}"] = hub[f"{theirs}.mlp.fc1.{part}"]
            ours[f"{block}.qkv.{part}"] = torch.cat(
                [hub[f"{theirs}.attention.attention.{name}.{part}"] for name in ("query", "key", "value")]
            )
            for name, source, scale in (("mix", "attention.output.dense", 1), ("shrink", "mlp.fc2", 2)):
                factor = hub[f"{theirs}.layer_scale{scale}.lambda1"]
                ours[f"{block}.{name}.{part}"] = hub[f"{theirs}.{source}.{part}"] * (
                    factor[:, None] if part == "weight" else factor
                )
    return ours
