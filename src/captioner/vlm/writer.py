"""Asks a vision-language model for one sentence about each picture."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, Self

import torch
from PIL import Image
from torch import Tensor

from captioner.errors import DeviceError
from captioner.results import Caption, Saliency
from captioner.vlm import tiles
from captioner.vlm.config import VlmConfig
from captioner.vlm.loading import load_pretrained
from captioner.vlm.sentence import is_finished, plain_sentence

BATCH_SIZES = {"cpu": 16, "cuda": 32}


class VlmWriter:
    def __init__(self, processor: Any, network: Any, config: VlmConfig) -> None:
        self._processor, self._network, self._config = processor, network, config
        self._batch_size = BATCH_SIZES.get(network.device.type, 16)
        self._tiles = tiles.TileReader(network, config) if network.config.model_type in tiles.MODEL_TYPES else None
        self._opening = config.opening if processor.chat_template else ""
        processor.tokenizer.padding_side = "left"  # so that every answer starts in the same column

    @classmethod
    def load(cls, config: VlmConfig, device: torch.device) -> Self:
        return cls(*load_pretrained(config.source, device), config)

    def caption(self, images: Sequence[Image.Image], saliencies: Sequence[Saliency]) -> list[Caption]:
        """One caption for each RGB image, in order. They have no `words`, as nothing says where each one looked."""
        captions: list[Caption] = []
        while len(captions) < len(images):
            batch = slice(len(captions), len(captions) + self._batch_size)
            try:
                captions += self._write(images[batch], saliencies[batch])
            except torch.OutOfMemoryError as error:
                if len(images[batch]) == 1:
                    raise DeviceError(f"the GPU has no memory for even one image: {error}") from error
                self._batch_size = len(images[batch]) // 2
            except RuntimeError as error:  # cuBLAS and cuDNN raise nothing more precise
                if self._network.device.type == "cpu":
                    raise
                raise DeviceError(f"the GPU failed: {error}") from error
        return captions

    @torch.inference_mode()
    def _write(self, images: Sequence[Image.Image], saliencies: Sequence[Saliency]) -> list[Caption]:
        inputs = self._inputs(images).to(self._network.device, dtype=self._network.dtype)
        repeats_prompt = "input_ids" in inputs and not self._network.config.is_encoder_decoder
        start = inputs["input_ids"].shape[1] if repeats_prompt else 0
        with self._tiles.reading(inputs, saliencies) if self._tiles else nullcontext(inputs) as arguments:
            found = self._network.generate(**arguments, **self._search(start))
        answers = found.sequences[:, start:]
        confidences = found.sequences_scores.exp().tolist()  # the geometric mean of the tokens' probabilities
        return [Caption(self._text(answer), sure, ()) for answer, sure in zip(answers, confidences, strict=True)]

    def _inputs(self, images: Sequence[Image.Image]) -> Any:
        if not self._processor.chat_template:  # a captioner such as BLIP, which takes no instructions
            return self._processor(images=list(images), return_tensors="pt")
        chats = [
            [
                {"role": "user", "content": [{"type": "image", "image": image}, _text(self._config.prompt)]},
                {"role": "assistant", "content": [_text(self._opening)]},
            ]
            for image in images
        ]
        options = {"padding": True, **(tiles.ONE_TILE if self._tiles else {})}
        return self._processor.apply_chat_template(
            chats,
            continue_final_message=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=options,
        )

    def _search(self, start: int) -> dict[str, Any]:
        """Settings for `generate`, whose answers begin in column `start`."""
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

    def _text(self, answer: Tensor) -> str:
        tokenizer = self._processor.tokenizer
        # Decoded alone, the answer would lose the space, or the lack of one, that follows the opening.
        opening = tokenizer.encode(self._opening, add_special_tokens=False)
        text = tokenizer.decode([*opening, *answer.tolist()], skip_special_tokens=True)
        cut_short = len(answer) >= self._config.max_tokens and int(answer[-1]) not in tokenizer.all_special_ids
        return plain_sentence(text, cut_short=cut_short)


def _text(words: str) -> dict[str, str]:
    return {"type": "text", "text": words}
