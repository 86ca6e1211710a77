"""The default captioner: its language model, search, saliency and training."""

import json
import random

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from captioner.backbones import precision
from captioner.bridge.decoder import END, BridgeDecoder
from captioner.bridge.language_model import LanguageModel, language_model_folder
from captioner.bridge.search import beam_search
from captioner.bridge.selection import Candidate, select_caption
from captioner.checkpoint import head_path
from captioner.config import SMOLVLM, BridgeConfig
from captioner.data.cache import ChunkedRows
from captioner.data.captions import CaptionedImage
from captioner.decoders.base import DecoderInput
from captioner.heads import load_bridge
from captioner.inference import Captioner
from captioner.training.bridge_objective import BridgeObjective, plain_caption
from captioner.training.synthetic.cards import draw_card
from captioner.training.synthetic.degrade import degrade
from captioner.training.synthetic.frames import as_frame
from captioner.training.text_examples import FeatureShifter

CPU = torch.device("cpu")


def causal_states(model, embeddings, **options):
    length = embeddings.shape[1]
    return model(embeddings, torch.arange(length)[None], torch.ones(1, length, length).bool().tril(), **options)


@pytest.fixture(scope="module")
def decoder():
    """The shipped bridge in float32, with its adapters apart."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(precision, "has_bfloat16", lambda _: False)
        head = load_bridge("default")
        return BridgeDecoder(head.network, head.spec.words, CPU, training=True)


@pytest.fixture
def inputs(decoder):
    generator = torch.Generator().manual_seed(0)
    summary = decoder.bridge.label_vectors[[100, 2000]]
    regions = summary[:, None] + 0.03 * torch.randn(2, 49, 768, generator=generator)
    return DecoderInput(regions, summary, torch.rand(2, 49, generator=generator))


@torch.no_grad()
def test_the_language_model_gives_the_logits_of_transformers():
    from transformers import AutoModelForImageTextToText

    folder, ids = language_model_folder(SMOLVLM), [1, 253, 2644, 335, 260]
    theirs = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)(input_ids=torch.tensor([ids]))
    ours = LanguageModel.from_folder(folder, ids)
    logits = ours.lm_head(causal_states(ours, ours.embed_tokens.weight[None]))
    assert_close(logits, theirs.logits[..., ids], atol=0.01, rtol=0)


@torch.no_grad()
def test_each_beam_scores_what_its_caption_scores_alone(decoder, inputs):
    model, (prompt, _) = decoder.language_model, decoder.prompt(inputs)
    beams = beam_search(decoder, prompt)
    for tokens, score in zip(beams.tokens[1], beams.log_probabilities[1], strict=True):
        tokens = tokens[: tokens.tolist().index(END) + 1]
        sequence = torch.cat([prompt[1], model.embed_tokens(tokens[:-1])])[None]
        logits = model.lm_head(causal_states(model, sequence, adapters=decoder.adapters))[0, -len(tokens) :]
        assert_close(-torch.nn.functional.cross_entropy(logits, tokens), score, atol=1e-3, rtol=0)
        pairs = list(zip(tokens.tolist(), tokens[1:].tolist(), strict=False))
        assert len(pairs) == len(set(pairs))


@torch.no_grad()
def test_packed_captions_have_the_loss_of_separate_ones(decoder, inputs):
    images = [CaptionedImage("0", "a.jpg", ["a dog", "two men in a boat", "a car"])]
    objective = BridgeObjective(decoder, ChunkedRows([inputs._asdict()]), images, [], None).eval()
    assert_close(objective([0, 1, 2]), sum(objective([number]) for number in range(3)) / 3, atol=1e-3, rtol=0)


@torch.no_grad()
def test_the_saliency_map_chooses_between_the_two_paths_of_attention(decoder, inputs):
    def attention(saliency):
        return decoder.bridge.eval().image_tokens(inputs._replace(saliency=saliency))[1]

    salient, context = attention(torch.ones(2, 49)), attention(torch.zeros(2, 49))
    assert not torch.allclose(salient, context, atol=1e-3)
    assert_close(attention(torch.full((2, 49), 0.5)), (salient.log() / 2 + context.log() / 2).softmax(dim=2))  # Eq. 6


@pytest.mark.parametrize(
    ("text", "unsupported", "kept"),
    [
        ("a man in a hat holding a phone", "phone", "a man in a hat"),
        ("a man in a hat holding a phone", "", "a man in a hat holding a phone"),
        ("a black and white dog and a cat", "cat", "a black and white dog"),
        ("a gray cat looking at a bird", "bird", "a gray cat looking at a bird"),
        ("a man in a coat is standing in a cave", "cave", "a man in a coat"),
        ("a statue stands in a cave", "cave", "a statue stands in a cave"),
        ("a table covered with food", "food", "a table covered with food"),
    ],
)
def test_a_last_phrase_without_support_is_cut_where_the_rest_is_a_sentence(text, unsupported, kept):
    features = np.array([[-4 if word == unsupported else 4] * 6 for word in text.split()])
    config = BridgeConfig(word_weights=(1, 0, 0, 0, 0, 0))
    words, confidence = select_caption([Candidate(text.split(), features, 0, True)], config)
    assert " ".join(words) == kept
    assert (confidence < config.min_confidence) == (unsupported in words)


def test_shifted_features_are_those_of_the_new_caption():
    torch.manual_seed(0)
    captions, gap = torch.randn(4000, 8), torch.randn(8)
    images = captions @ torch.randn(8, 8) + gap
    inputs = DecoderInput(images[:, None].repeat(1, 3, 1) / 2, images, torch.ones(4000, 3))
    shifted = FeatureShifter(captions, images, inputs).shift(inputs, captions, captions.roll(1, 0))
    assert_close(shifted.regions, inputs.regions.roll(1, 0), atol=0.05, rtol=0)


@pytest.mark.parametrize(
    ("caption", "plain"),
    [
        ("This is a black and white photo of a Train.", "a train"),
        ("A boat, with a hill in the background.", "a boat with a hill"),
        ("A man holds a picture of a dog.", "a man holds a picture of a dog"),
    ],
)
def test_training_captions_lose_their_filler(caption, plain):
    assert plain_caption(caption) == plain


@pytest.mark.parametrize("without_bfloat16", [False, True] if precision.has_bfloat16(CPU) else [True])
def test_it_describes_what_coco_lacks(photographs, monkeypatch, without_bfloat16):
    if without_bfloat16:
        monkeypatch.setattr(precision, "has_bfloat16", lambda _: False)
    rng = random.Random(1)
    card, _ = draw_card(["The end of the first reel"], rng)
    pictures = [photographs["rocket"], degrade(photographs["astronaut"], [], rng), card]
    rocket, astronaut, title = (each.caption.text for each in Captioner.load(contents=False).describe(pictures))
    assert "rocket" in rocket
    assert "astronaut" in astronaut or "space" in astronaut
    assert "text" in title


def test_a_frame_depends_only_on_its_picture_and_seed(photographs):
    frames = [as_frame(photographs["rocket"], ["word"], random.Random(seed // 2)) for seed in range(40)]
    assert {frame.size for frame in frames} == {(384, 288), (384, 216)}
    assert [frame.tobytes() for frame in frames[::2]] == [frame.tobytes() for frame in frames[1::2]]


def test_training_further_learns_new_words_and_gives_a_whole_model(command, tmp_path):
    (tmp_path / "sentences.txt").write_text("A zyzzyva sits on a leaf.\n\nA title card.\n")
    settings = [f"training.sentences={tmp_path / 'sentences.txt'}", "training.max_steps=2", "training.batch_size=3"]
    arguments = ["train", "finetune-bridge", "--train", "four.json", "--val", "four.json", "--images", "images"]
    arguments += ["--out", tmp_path / "out", "--json", *(part for each in settings for part in ("--set", each))]
    status, output, errors = command(*arguments)
    assert (status, json.loads(output)["steps"]) == (0, 2), errors

    before, after = (load_bridge(model).network for model in ("default", str(tmp_path / "out")))
    assert after.token_ids[: len(before.token_ids)].tolist() == before.token_ids.tolist()
    assert len(after.token_ids) > len(before.token_ids)
    assert not torch.equal(before.queries, after.queries)
    assert head_path(str(tmp_path / "out"), "tagger", "concepts") == head_path("default", "tagger")
    assert "cat" in command("caption", "images/cat0.png", "--model", tmp_path / "out")[1]
