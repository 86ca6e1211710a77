"""An experiment, run by `vlm.py ablation`: two ways for saliency to steer SmolVLM. Neither helped.

Both favour the salient parts of a picture and keep its context in view. They need image tokens on a known grid.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from captioner.pooling import average_pool
from captioner.results import Caption, Saliency
from captioner.vlm import tiles
from captioner.vlm.captioner import VlmCaptioner


@dataclass(frozen=True)
class Steering:
    bias: float = 0.0  # how much higher attention's logit is at the peak of saliency than where there is none
    full_share: float = 1.0  # the most salient share of the picture is encoded in full, and the rest is thinned


class SteeredCaptioner(VlmCaptioner):
    """SmolVLM or Idefics3, with saliency applied to its attention or its vision tower."""

    def caption_steered(
        self, images: Sequence[Image.Image], saliencies: Sequence[Saliency], steering: Steering
    ) -> list[Caption]:
        """Caption each RGB image, steered by its saliency map."""
        pairs = list(zip(images, saliencies, strict=True))
        return self._batcher.map(lambda batch: self._steered_batch(*zip(*batch, strict=True), steering), pairs)

    @torch.inference_mode()
    def _steered_batch(
        self, images: Sequence[Image.Image], saliencies: Sequence[Saliency], steering: Steering
    ) -> list[Caption]:
        model = self._network.model
        inputs = self._preprocess(images).to(self._network.device, dtype=self._network.dtype)
        weights = cell_weights(saliencies, round(model.image_seq_len**0.5)).to(self._network.device)
        per_image = zip(inputs["pixel_values"], weights.split(1), strict=True)
        image_tokens = torch.cat([encode_thinned(model, *pair, steering.full_share) for pair in per_image])
        is_image = inputs["input_ids"] == model.image_token_id
        bias, after_image = key_bias(is_image, weights, steering.bias), int(is_image[0].nonzero().max()) + 1
        with biased_attention(model.text_model, bias, after_image) if steering.bias else nullcontext():
            return self._generate(tiles.prefill(model, inputs, image_tokens, self._config.beam_width))


def encode_thinned(model: Any, pixels: Tensor, weights: Tensor, full_share: float) -> Tensor:
    """Turn tiles [B, 3, H, W] into image tokens, with fewer patches outside the most salient cells."""
    tower, layers = model.vision_model, model.vision_model.encoder.layers
    patches = tiles.embed_patches(tower, pixels)
    # A patch can represent its neighbours once the first layers have mixed them into it.
    full_layers = len(layers) // 3 if full_share < 1 else len(layers)
    for layer in layers[:full_layers]:
        patches = layer(patches, None)
    if thinned := layers[full_layers:]:
        side = pixels.shape[-1] // tower.patch_size
        patches = run_thinned(thinned, patches, representative_patches(weights, full_share, side))
    return model.connector(tower.post_layernorm(patches))


def cell_weights(saliencies: Sequence[Saliency], side: int) -> Tensor:
    """Return [B, side × side]: the saliency of each image token's cell, with a peak of 1."""
    cells = torch.stack([average_pool(torch.tensor(each.density)[None], (side, side)).flatten() for each in saliencies])
    return cells / cells.amax(dim=1, keepdim=True)


def key_bias(is_image: Tensor, weights: Tensor, strength: float) -> Tensor:
    """Return [B, tokens], to add to attention's logits. Salient cells gain what the others lose."""
    logits = strength * weights
    return torch.zeros_like(is_image, dtype=weights.dtype).masked_scatter(
        is_image, logits - logits.exp().mean(dim=1, keepdim=True).log()
    )


@contextmanager
def biased_attention(language_model: nn.Module, bias: Tensor, first_query: int) -> Iterator[None]:
    """In every layer, tokens from `first_query` on add `bias` to their attention. No prompt may be padded."""
    length = 0

    def replace_mask(_: nn.Module, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        nonlocal length
        tokens = kwargs["inputs_embeds"]
        length += tokens.shape[1]
        keys = torch.arange(length, device=tokens.device)
        queries = keys[-tokens.shape[1] :, None]
        beam_bias = F.pad(bias, (0, length - bias.shape[1])).repeat_interleave(len(tokens) // len(bias), dim=0)
        mask = (beam_bias[:, None, None] * (queries >= first_query)).masked_fill(keys > queries, -torch.inf)
        return args, {**kwargs, "attention_mask": mask.to(tokens.dtype)}

    with language_model.register_forward_pre_hook(replace_mask, with_kwargs=True):
        yield


def representative_patches(weights: Tensor, full_share: float, patches_a_side: int) -> Tensor:
    """Return [B, patches]: the index of the patch that is encoded in place of each.

    In the most salient cells that is the patch itself, and elsewhere it is the first of its 2×2 block.
    """
    side = round(weights.shape[1] ** 0.5)
    ranks = weights.argsort(dim=1, descending=True, stable=True).argsort(dim=1)
    patches = torch.arange(patches_a_side**2, device=weights.device)
    rows, columns = patches // patches_a_side, patches % patches_a_side
    cells = rows * side // patches_a_side * side + columns * side // patches_a_side
    is_full = ranks[:, cells] < round(full_share * side**2)
    return torch.where(is_full, patches, patches - rows % 2 * patches_a_side - columns % 2)


def run_thinned(layers: Sequence[nn.Module], patches: Tensor, representatives: Tensor) -> Tensor:
    """Run `layers` on the representative patches alone. Each draws the attention of all that it represents."""
    counts = torch.zeros_like(representatives).scatter_add(1, representatives, torch.ones_like(representatives))
    is_kept = counts > 0
    kept = patches[is_kept].view(len(patches), -1, patches.shape[2])
    mask = counts[is_kept].view(len(patches), 1, 1, -1).log().to(patches.dtype)
    for layer in layers:
        kept = layer(kept, mask)
    places = (is_kept.cumsum(dim=1) - 1).gather(1, representatives)
    return kept.take_along_dim(places[..., None], dim=1)
