"""A Llama language model with low-rank adapters, reading the text half of SmolVLM's weights."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional as F

from captioner.config import SMOLVLM
from captioner.errors import ModelError
from captioner.hub import model_folder

FILES = ("config.json", "model.safetensors", "tokenizer.json")
PREFIX = "model.text_model."
# Each of our matrices, and the hub's matrices that are joined to make it.
MATRICES = {
    "qkv": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "out": ("self_attn.o_proj",),
    "gate_up": ("mlp.gate_proj", "mlp.up_proj"),
    "down": ("mlp.down_proj",),
}

Config = dict[str, Any]
KVCache = list[Tensor]  # one block's keys and values so far, or nothing yet


def language_model_folder(source: str) -> Path:
    """Return the folder of the language model's files, downloading them if need be. Raises `ModelError`."""
    source = (source == SMOLVLM and os.environ.get("CAPTIONER_LANGUAGE_MODEL")) or source
    try:
        folder = model_folder(source, FILES)
        for name in FILES:
            (folder / name).stat()
    except OSError as error:
        raise ModelError(
            f"can't load the language model from {source}: {error}\nWithout the Hugging Face hub, put the "
            f"{', '.join(FILES)} of {SMOLVLM} in a folder, and name that in CAPTIONER_LANGUAGE_MODEL."
        ) from error
    return folder


def matrix_shapes(config: Config) -> dict[str, tuple[int, int]]:
    """Return the input and output width of each matrix in a block."""
    width, hidden = config["hidden_size"], config["intermediate_size"]
    qkv = (config["num_attention_heads"] + 2 * config["num_key_value_heads"]) * config["head_dim"]
    return {"qkv": (width, qkv), "out": (width, width), "gate_up": (width, 2 * hidden), "down": (hidden, width)}


def read_config(folder: Path) -> Config:
    """Read the language model's dimensions. Raises `ModelError`."""
    try:
        return dict(json.loads((folder / "config.json").read_bytes())["text_config"])
    except (KeyError, ValueError) as error:
        raise ModelError(f"{folder / 'config.json'} is not that of a model such as {SMOLVLM}: {error!r}") from error


class Adapter(nn.Module):
    """A low-rank change to one frozen matrix (LoRA, Hu et al. 2021). It starts at zero."""

    def __init__(self, inputs: int, outputs: int, rank: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(rank, inputs) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(outputs, rank))

    def forward(self, tokens: Tensor, frozen_output: Tensor) -> Tensor:
        dtype = frozen_output.dtype
        return frozen_output + F.linear(F.linear(tokens.to(dtype), self.down.to(dtype)), self.up.to(dtype))


def new_adapters(config: Config, rank: int) -> nn.ModuleList:
    """Make an adapter for each matrix of each block."""
    return nn.ModuleList(
        nn.ModuleDict({name: Adapter(*shape, rank) for name, shape in matrix_shapes(config).items()})
        for _ in range(config["num_hidden_layers"])
    )


class Block(nn.Module):
    """A Llama block: grouped-query attention and a gated MLP."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.heads, self.shared_heads = config["num_attention_heads"], config["num_key_value_heads"]
        self.input_layernorm = nn.RMSNorm(config["hidden_size"], config["rms_norm_eps"])
        self.post_attention_layernorm = nn.RMSNorm(config["hidden_size"], config["rms_norm_eps"])
        self.matrices = nn.ModuleDict({name: nn.Linear(*shape, False) for name, shape in matrix_shapes(config).items()})

    def forward(
        self, tokens: Tensor, rotation: Tensor, mask: Tensor, cache: KVCache | None, adapters: Any
    ) -> Tensor:  # [B, N, C]
        def project(name: str, inputs: Tensor) -> Tensor:
            output: Tensor = self.matrices[name](inputs)
            return adapters[name](inputs, output) if adapters else output

        heads = project("qkv", self.input_layernorm(tokens)).unflatten(2, (self.heads + 2 * self.shared_heads, -1))
        query_key, value = heads.transpose(1, 2).split([self.heads + self.shared_heads, self.shared_heads], dim=1)
        query, key = _rotate(query_key, rotation).split([self.heads, self.shared_heads], dim=1)
        if cache is not None:
            if cache:
                key, value = torch.cat([cache[0], key], dim=2), torch.cat([cache[1], value], dim=2)
            cache[:] = key, value
        tokens = tokens + project("out", _attend(query, key, value, mask).transpose(1, 2).flatten(2))
        gate, up = project("gate_up", self.post_attention_layernorm(tokens)).chunk(2, dim=2)
        return tokens + project("down", F.silu(gate) * up)


class LanguageModel(nn.Module):
    """It knows only the tokens that it was loaded with, numbered in that order, so it can write no others."""

    def __init__(self, config: Config, token_count: int) -> None:
        super().__init__()
        self.config = config
        # A new `nn.Embedding` on the meta device would import torch's compiler, which takes seconds.
        self.embed_tokens = nn.Embedding.from_pretrained(torch.zeros(token_count, config["hidden_size"]))
        self.layers = nn.ModuleList(Block(config) for _ in range(config["num_hidden_layers"]))
        self.norm = nn.RMSNorm(config["hidden_size"], config["rms_norm_eps"])
        self.lm_head = nn.Linear(config["hidden_size"], token_count, bias=False)

    @classmethod
    def from_folder(cls, folder: Path, token_ids: Sequence[int]) -> Self:
        """Load the frozen model, with only the rows of `token_ids` of its two token tables."""
        with torch.device("meta"):
            model = cls(read_config(folder), len(token_ids))
        weights = {}
        with safe_open(folder / "model.safetensors", "pt") as file:
            for name in model.state_dict():
                block, is_matrix, matrix = name.removesuffix(".weight").partition("matrices.")
                stored = [f"{block}{part}.weight" for part in MATRICES[matrix]] if is_matrix else [name]
                tensor = torch.cat([file.get_tensor(each if "lm_head" in name else PREFIX + each) for each in stored])
                is_token_table = name.startswith(("embed_tokens", "lm_head"))
                weights[name] = (tensor[list(token_ids)] if is_token_table else tensor).float()
        model.load_state_dict(weights, assign=True)
        return model.requires_grad_(False)

    @torch.no_grad()
    def merge(self, adapters: nn.ModuleList) -> None:
        """Add trained adapters into the matrices, after which they cost nothing to run."""
        for block, of_block in zip(self.layers, adapters, strict=True):
            for name in MATRICES:
                up, down = (of_block.get_parameter(f"{name}.{part}") for part in ("up", "down"))
                block.get_parameter(f"matrices.{name}.weight").addmm_(up, down)

    def forward(
        self,
        tokens: Tensor,
        positions: Tensor,
        mask: Tensor,
        caches: Sequence[KVCache] | None = None,
        adapters: nn.ModuleList | None = None,
    ) -> Tensor:
        """Return the hidden states of embeddings [B, N, C] at `positions` [B, N].

        `mask` [B, N, M] says which tokens each may attend to, those in `caches` first. The caches are extended.
        """
        half = self.config["head_dim"] // 2
        angles = positions[:, None, :, None] * self.config["rope_theta"] ** -(
            torch.arange(half, device=tokens.device) / half
        )
        rotation = torch.stack([angles.cos(), angles.sin()])
        for index, block in enumerate(self.layers):
            tokens = block(
                tokens, rotation, mask, caches[index] if caches else None, adapters[index] if adapters else None
            )
        hidden: Tensor = self.norm(tokens)
        return hidden


def _attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
    """Grouped-query attention. On sequences this short, torch's fused kernel doubles a CPU's training time."""
    groups = query.unflatten(1, (key.shape[1], -1))  # [B, shared heads, heads of each, N, C]
    scores = (groups.flatten(2, 3) @ key.mT).unflatten(2, groups.shape[2:4]).float() / query.shape[3] ** 0.5
    weights: Tensor = scores.masked_fill(~mask[:, None, None], -torch.inf).softmax(dim=4).to(value.dtype)
    return (weights.flatten(2, 3) @ value).view_as(query)


def _rotate(heads: Tensor, rotation: Tensor) -> Tensor:
    """Apply rotary position embeddings to [B, heads, N, C]."""
    (first, second), (cos, sin) = heads.chunk(2, dim=3), rotation
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=3).to(heads.dtype)
