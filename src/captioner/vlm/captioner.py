"""Asks a vision-language model for one sentence about each picture."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from PIL import Image
from torch import Tensor

from captioner.backbones import int8
from captioner.batching import AdaptiveBatcher
from captioner.devices import gpu_errors
from captioner.results import Caption
from captioner.vlm import tiles
from captioner.vlm.config import VlmConfig
from captioner.vlm.loading import load_pretrained
from captioner.vlm.sentence import clean_sentence, is_finished

BATCH_SIZES = {"cpu": 16, "cuda": 32}


class VlmCaptioner:
    """Captions pictures with a pretrained model, by beam search."""

    def __init__(self, processor: Any, network: Any, config: VlmConfig) -> None:
        self._processor, self._network, self._config = processor, network, config
        self._batcher = AdaptiveBatcher(BATCH_SIZES.get(network.device.type, 16), "image")
        self._one_tile = network.config.model_type in tiles.MODEL_TYPES
        if self._one_tile and int8.available(network.device):
            int8.quantise(network.model.vision_model)
        self._opening = config.opening if processor.chat_template else ""
        processor.tokenizer.padding_side = "left"  # so that every answer starts in the same column

    @classmethod
    def load(cls, config: VlmConfig, device: torch.device) -> Self:
        return cls(*load_pretrained(config.source, device), config)

    def caption(self, images: Sequence[Image.Image]) -> list[Caption]:
        """Caption each RGB image, in order. The captions have no `words`, as there is no attention map for each."""
        with gpu_errors(self._network.device):
            return self._batcher.map(self._caption_batch, images)

    @torch.inference_mode()
    def _caption_batch(self, images: Sequence[Image.Image]) -> list[Caption]:
        inputs = self._preprocess(images).to(self._network.device, dtype=self._network.dtype)
        if self._one_tile:
            image_tokens = tiles.encode_tiles(self._network.model, inputs["pixel_values"][:, 0])
            inputs = tiles.prefill(self._network.model, inputs, image_tokens, self._config.beam_width)
        return self._generate(inputs)

    def _generate(self, inputs: dict[str, Any]) -> list[Caption]:
        repeats_prompt = "input_ids" in inputs and not self._network.config.is_encoder_decoder
        start = inputs["input_ids"].shape[1] if repeats_prompt else 0
        output = self._network.generate(**inputs, **self._search_options(start))
        texts = [self._decode(answer) for answer in output.sequences[:, start:]]
        confidences = output.sequences_scores.exp().tolist()  # the geometric mean of the tokens' probabilities
        return [Caption(text, confidence, ()) for text, confidence in zip(texts, confidences, strict=True)]

    def _preprocess(self, images: Sequence[Image.Image]) -> Any:
        if not self._processor.chat_template:  # a captioner such as BLIP, which takes no instructions
            return self._processor(images=list(images), return_tensors="pt")
        chats = [
            [
                {"role": "user", "content": [{"type": "image", "image": image}, _text_part(self._config.prompt)]},
                {"role": "assistant", "content": [_text_part(self._opening)]},
            ]
            for image in images
        ]
        options = {"padding": True, **(tiles.ONE_TILE if self._one_tile else {})}
        return self._processor.apply_chat_template(
            chats,
            continue_final_message=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=options,
        )

    def _search_options(self, start: int) -> dict[str, Any]:
        """Return the options of `generate`, whose answers begin in column `start`."""
        config, tokenizer = self._config, self._processor.tokenizer
        full_stop = tokenizer.encode("end.", add_special_tokens=False)[-1]

        def no_early_full_stop(tokens: Tensor, scores: Tensor) -> Tensor:
            if tokens.shape[1] - start < config.min_tokens:
                scores[:, full_stop] = -torch.inf
            return scores

        def at_full_stop(tokens: Tensor, scores: Any, **_: Any) -> Tensor:
            answers = tokenizer.batch_decode(tokens[:, start:], skip_special_tokens=True)
            return torch.tensor([is_finished(answer) for answer in answers], device=tokens.device)

        return {
            "do_sample": False,
            "num_beams": config.beam_width,
            "early_stopping": True,
            "length_penalty": 1.0,
            "min_new_tokens": config.min_tokens,
            "max_new_tokens": config.max_tokens,
            "bad_words_ids": [tokenizer.encode(f" {words}", add_special_tokens=False) for words in config.avoided],
            "logits_processor": [no_early_full_stop],
            "stopping_criteria": [at_full_stop],
            "output_scores": True,
            "return_dict_in_generate": True,
        }

    def _decode(self, answer: Tensor) -> str:
        tokenizer = self._processor.tokenizer
        # Decoded alone, the answer would lose the space, or the lack of one, that follows the opening.
        opening = tokenizer.encode(self._opening, add_special_tokens=False)
        text = tokenizer.decode([*opening, *answer.tolist()], skip_special_tokens=True)
        truncated = len(answer) >= self._config.max_tokens and int(answer[-1]) not in tokenizer.all_special_ids
        return clean_sentence(text, truncated=truncated)


def _text_part(words: str) -> dict[str, str]:
    return {"type": "text", "text": words}
