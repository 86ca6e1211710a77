"""Tiny models of three real architectures, with random weights, saved as users' folders are."""

import pytest
import torch

WORDS = "A a the cat dog rocket on in red blue sits flies sky sofa end . : User Assistant".split()  # noqa: SIM905
TEMPLATE = (
    "{% for message in messages %}{{ message.role | capitalize }} : {% for part in message.content %}"
    "{{ '<image>' if part.type == 'image' else part.text }}{% endfor %} <end_of_utterance> {% endfor %}"
)
SMALL = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "initializer_range": 0.3}
VISION = {**SMALL, "num_hidden_layers": 3, "image_size": 32, "patch_size": 4}


def tokenizer():
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    special = ["<pad>", "<s>", "</s>", "<unk>", "<image>", "<fake_token_around_image>", "<end_of_utterance>"]
    special.append("<global-img>")
    words = Tokenizer(models.WordLevel({word: number for number, word in enumerate(special + WORDS)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    named = dict(zip(["pad_token", "bos_token", "eos_token", "unk_token"], special, strict=False))
    return PreTrainedTokenizerFast(tokenizer_object=words, extra_special_tokens=special[4:], **named)


def text_config(words):
    ids = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    return {**SMALL, **ids, "num_hidden_layers": 2, "vocab_size": len(words)}


def idefics3(transformers, words):
    images = transformers.Idefics3ImageProcessorPil(max_image_size={"longest_edge": 32})
    config = transformers.Idefics3Config(
        vision_config=VISION, text_config=text_config(words), scale_factor=2, image_token_id=4, pad_token_id=0
    )
    return transformers.Idefics3Processor(images, words, image_seq_len=16, chat_template=TEMPLATE), config


def llava(transformers, words):
    images = transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32)
    processor = transformers.LlavaProcessor(images, words, patch_size=4, chat_template=TEMPLATE)
    return processor, transformers.LlavaConfig(
        vision_config=VISION, text_config=text_config(words), image_token_index=4
    )


def blip(transformers, words):
    images = transformers.BlipImageProcessorPil(size={"height": 32, "width": 32})
    text = {**text_config(words), "sep_token_id": 2}
    config = transformers.BlipConfig(vision_config=VISION, text_config=text, initializer_range=0.3)
    return transformers.BlipProcessor(images, words), config


def save_tiny_model(build, folder):
    import transformers

    torch.manual_seed(0)
    processor, config = build(transformers, tokenizer())
    processor.save_pretrained(folder)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    return folder


def assert_same(captions, others):
    assert [caption.text for caption in captions] == [caption.text for caption in others]
    assert [caption.confidence for caption in captions] == pytest.approx([each.confidence for each in others], abs=1e-4)


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    builders = {"idefics3": idefics3, "llava": llava, "blip": blip}
    return {name: save_tiny_model(build, tmp_path_factory.mktemp(name)) for name, build in builders.items()}
