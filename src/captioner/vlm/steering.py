"""Two ways for saliency to steer a pretrained model. Each favours the salient parts and keeps the context in view."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from captioner.results import Saliency


def cell_weights(saliencies: Sequence[Saliency], side: int) -> Tensor:
    """[B, side × side]: the saliency of each image token's cell, with a peak of 1."""
    cells = torch.stack(
        [F.adaptive_avg_pool2d(torch.tensor(each.density)[None], side).flatten() for each in saliencies]
    )
    return cells / cells.amax(dim=1, keepdim=True)


def key_bias(is_image: Tensor, weights: Tensor, strength: float) -> Tensor:
    """[B, tokens], to add to attention's logits. Salient cells gain what the others lose, and words gain nothing."""
    logits = strength * weights
    return torch.zeros_like(is_image, dtype=weights.dtype).masked_scatter(
        is_image, logits - logits.exp().mean(dim=1, keepdim=True).log()
    )


@contextmanager
def biased_attention(language_model: nn.Module, bias: Tensor, first_query: int) -> Iterator[None]:
    """In every layer, tokens from `first_query` on add `bias` to their attention. No prompt may be padded."""
    read = 0

    def replace_mask(_: nn.Module, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        nonlocal read
        tokens = kwargs["inputs_embeds"]
        read += tokens.shape[1]
        keys = torch.arange(read, device=tokens.device)
        queries = keys[-tokens.shape[1] :, None]
        of_beams = F.pad(bias, (0, read - bias.shape[1])).repeat_interleave(len(tokens) // len(bias), dim=0)
        mask = (of_beams[:, None, None] * (queries >= first_query)).masked_fill(keys > queries, -torch.inf)
        return args, {**kwargs, "attention_mask": mask.to(tokens.dtype)}

    with language_model.register_forward_pre_hook(replace_mask, with_kwargs=True):
        yield


def stand_ins(weights: Tensor, full_share: float, patches_a_side: int) -> Tensor:
    """[B, patches]: the patch that is encoded for each. In the most salient cells that is itself, and elsewhere it is
    the first of its 2×2 block."""
    side = round(weights.shape[1] ** 0.5)
    ranks = weights.argsort(dim=1, descending=True, stable=True).argsort(dim=1)
    patches = torch.arange(patches_a_side**2, device=weights.device)
    rows, columns = patches // patches_a_side, patches % patches_a_side
    cells = rows * side // patches_a_side * side + columns * side // patches_a_side
    is_full = ranks[:, cells] < round(full_share * side**2)
    return torch.where(is_full, patches, patches - rows % 2 * patches_a_side - columns % 2)


def run_thinned(layers: Sequence[nn.Module], patches: Tensor, stand_in: Tensor) -> Tensor:
    """Only stand-ins pass through the layers, and each draws the attention of all the patches that it stands for."""
    counts = torch.zeros_like(stand_in).scatter_add(1, stand_in, torch.ones_like(stand_in))
    is_kept = counts > 0
    kept = patches[is_kept].view(len(patches), -1, patches.shape[2])
    mask = counts[is_kept].view(len(patches), 1, 1, -1).log().to(patches.dtype)
    for layer in layers:
        kept = layer(kept, mask)
    places = (is_kept.cumsum(dim=1) - 1).gather(1, stand_in)
    return kept.take_along_dim(places[..., None], dim=1)
