"""The fast path for SmolVLM and Idefics3, which can read a whole picture as one square tile."""

from typing import Any

import torch
from torch import Tensor

MODEL_TYPES = {"idefics3", "smolvlm"}
ONE_TILE = {"do_image_splitting": False, "do_resize": False}  # their default is up to 17 tiles


def encode_tiles(model: Any, pixels: Tensor) -> Tensor:
    """Turn tiles [B, 3, H, W] into image tokens [B, cells, C]."""
    tokens = []
    for batch in pixels.split(1 if pixels.is_cpu else len(pixels)):  # larger batches overflow a CPU's cache
        patches = embed_patches(model.vision_model, batch)
        for layer in model.vision_model.encoder.layers:
            patches = layer(patches, None)
        tokens.append(model.connector(model.vision_model.post_layernorm(patches)))
    return torch.cat(tokens)


def embed_patches(vision_model: Any, pixels: Tensor) -> Tensor:
    """Turn tiles [B, 3, H, W] into the vision tower's input, [B, patches, C]."""
    side = pixels.shape[-1] // vision_model.patch_size
    patches: Tensor = vision_model.embeddings(pixels, pixels.new_ones(len(pixels), side, side, dtype=torch.bool))
    return patches


def prefill(model: Any, inputs: dict[str, Tensor], image_tokens: Tensor, beam_width: int) -> dict[str, Any]:
    """Run the prompts through the language model once for all beams, and return the arguments of `generate`."""
    prompts = inputs["input_ids"]
    is_image = (prompts == model.image_token_id)[..., None]
    tokens = model.text_model.get_input_embeddings()(prompts).masked_scatter(is_image, image_tokens)
    cache = model.text_model(inputs_embeds=tokens[:, :-1], use_cache=True).cache
    cache.batch_repeat_interleave(beam_width)
    return {"input_ids": prompts, "attention_mask": inputs["attention_mask"], "cache": cache}
