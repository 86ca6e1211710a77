"""Writes the pretrained models with random weights, as the hub stores them, so that they can be timed offline."""

from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from tokenizers import Tokenizer, models, pre_tokenizers

from captioner.bridge.decoder import SPECIAL_TOKENS
from captioner.checkpoint import head_path

TOKENS = 49_280
IMAGE_TOKENS = ("<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>")
CHAT_TEMPLATE = (
    "{% for message in messages %}{% for part in message.content %}"
    "{{ '<image>' if part.type == 'image' else part.text }}{% endfor %} <end_of_utterance> {% endfor %}"
)
SMOLVLM_TEXT = {
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "num_hidden_layers": 30,
}
SMOLVLM_VISION = {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12, "num_hidden_layers": 12}


def save_siglip(folder: Path, **sizes: int) -> None:
    """Write SigLIP 2 base, or a model with other `sizes`."""
    text = {**sizes, "vocab_size": TOKENS, "bos_token_id": None, "eos_token_id": None}
    _save(transformers.SiglipModel, transformers.SiglipConfig(text_config=text, vision_config=sizes), folder)
    _tokenizer().save_pretrained(folder)


def save_dinov2(folder: Path) -> None:
    """Write DINOv2-small."""
    _save(transformers.Dinov2Model, transformers.Dinov2Config(hidden_size=384, num_attention_heads=6), folder)


def save_smolvlm(folder: Path, **sizes: int) -> None:
    """Write SmolVLM-256M, or a model with other `sizes`. It serves as the bridge's language model and as `vlm`."""
    tokenizer = _tokenizer()
    config = transformers.Idefics3Config(
        text_config={**SMOLVLM_TEXT, **sizes, "vocab_size": TOKENS, "rope_theta": 100_000},
        vision_config={**SMOLVLM_VISION, **sizes, "image_size": 512, "patch_size": 16},
        scale_factor=4,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=tokenizer.pad_token_id,
    )
    config.text_config.rope_theta = 100_000  # where the published file has it
    _save(transformers.Idefics3ForConditionalGeneration, config, folder)
    images = transformers.Idefics3ImageProcessorPil(max_image_size={"longest_edge": 512})
    processor = transformers.Idefics3Processor(images, tokenizer, image_seq_len=64, chat_template=CHAT_TEMPLATE)
    processor.save_pretrained(folder)


def _save(architecture: Any, config: Any, folder: Path) -> None:
    torch.manual_seed(0)
    architecture(config).save_pretrained(folder)


def _tokenizer() -> Any:
    """Make a tokenizer of whole words. The shipped bridge's special tokens keep their numbers."""
    start, end, unknown = load_file(head_path("default", "bridge").with_suffix(".safetensors"))["token_ids"][
        :3
    ].tolist()
    words = [f"w{number}" for number in range(TOKENS - len(IMAGE_TOKENS))] + list(IMAGE_TOKENS)
    words[0], (words[start], words[end]) = "<pad>", SPECIAL_TOKENS
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, words[unknown]))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", bos_token=words[start], extra_special_tokens=list(IMAGE_TOKENS)
    )
