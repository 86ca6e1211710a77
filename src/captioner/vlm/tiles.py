"""SmolVLM and Idefics3, which can read a whole picture as one square tile. Their image tokens then lie on a known
grid, so saliency can steer them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor

from captioner.backbones import int8
from captioner.results import Saliency
from captioner.vlm.config import VlmConfig
from captioner.vlm.steering import biased_attention, cell_weights, key_bias, run_thinned, stand_ins

MODEL_TYPES = {"idefics3", "smolvlm"}
ONE_TILE = {"do_image_splitting": False, "do_resize": False}  # their default is up to 17 tiles


class TileReader:
    def __init__(self, network: Any, config: VlmConfig) -> None:
        self._parts, self._config = network.model, config
        if int8.available(network.device):
            int8.quantise(self._parts.vision_model)

    @contextmanager
    def reading(self, inputs: dict[str, Tensor], saliencies: Sequence[Saliency]) -> Iterator[dict[str, Any]]:
        """Gives the arguments of `generate`. The prompt is read here once, where each beam would read it again."""
        prompts, language_model = inputs["input_ids"], self._parts.text_model
        weights = cell_weights(saliencies, round(self._parts.image_seq_len**0.5)).to(prompts.device)
        is_image = prompts == self._parts.image_token_id
        seen = self.see(inputs["pixel_values"][:, 0], weights)
        tokens = language_model.get_input_embeddings()(prompts).masked_scatter(is_image[..., None], seen)
        bias, after_image = key_bias(is_image, weights, self._config.bias), int(is_image[0].nonzero().max()) + 1
        with biased_attention(language_model, bias, after_image) if self._config.bias else nullcontext():
            cache = language_model(inputs_embeds=tokens[:, :-1], use_cache=True).cache
            cache.batch_repeat_interleave(self._config.beam_width)
            yield {"input_ids": prompts, "attention_mask": inputs["attention_mask"], "cache": cache}

    def see(self, pixels: Tensor, weights: Tensor) -> Tensor:
        """Tiles [B, 3, H, W] become image tokens [B, cells, C]."""
        size = 1 if pixels.is_cpu else len(pixels)  # larger batches overflow a CPU's cache
        return torch.cat([self._encode(*part) for part in zip(pixels.split(size), weights.split(size), strict=True)])

    def _encode(self, pixels: Tensor, weights: Tensor) -> Tensor:
        tower, side = self._parts.vision_model, pixels.shape[-1] // self._parts.vision_model.patch_size
        layers = tower.encoder.layers
        patches = tower.embeddings(pixels, pixels.new_ones(len(pixels), side, side, dtype=torch.bool))
        # A patch can stand for its neighbours once the first layers have told it about them.
        in_full = len(layers) // 3 if self._config.full_share < 1 else len(layers)
        for layer in layers[:in_full]:
            patches = layer(patches, None)
        if thinned := layers[in_full:]:
            patches = run_thinned(thinned, patches, stand_ins(weights, self._config.full_share, side))
        tokens: Tensor = self._parts.connector(tower.post_layernorm(patches))
        return tokens
