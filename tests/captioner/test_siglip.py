"""Our SigLIP 2 towers against transformers', and the open-vocabulary concepts that are built on them."""

import numpy as np
import pytest
import torch

from captioner.backbones import load_backbone, precision
from captioner.checkpoint import concepts_fingerprint
from captioner.config import BACKBONES, SIGLIP
from captioner.data.label_list import read_label_list
from captioner.errors import InputError, ModelError
from captioner.heads import load_tagger
from captioner.hub import model_folder
from captioner.images import resize_pixels
from captioner.inference import Captioner
from captioner.text_encoder import FILES, TextEncoder

TEXTS = ["A Cup of Coffee", "eine Rakete auf der Startrampe", "猫", "word " * 100]


@pytest.fixture(scope="module")
def reference(photographs):
    """Pixels, and transformers' embeddings of them and of TEXTS."""
    from transformers import PreTrainedTokenizerFast, SiglipModel

    folder = model_folder(SIGLIP, FILES)
    model = SiglipModel.from_pretrained(folder)
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), pad_token="<pad>")
    ids = tokenizer([text.lower() for text in TEXTS], padding="max_length", truncation=True, max_length=64).input_ids
    pixels = torch.tensor(np.stack([resize_pixels(each, (224, 224), "bilinear") for each in photographs.values()]))
    with torch.no_grad():
        output = model(input_ids=torch.tensor(ids), pixel_values=pixels.permute(0, 3, 1, 2) / 127.5 - 1)
    return pixels, output.image_embeds, output.text_embeds


@pytest.mark.parametrize("without_bfloat16", [False, True])
def test_the_towers_give_the_embeddings_of_transformers(reference, monkeypatch, without_bfloat16):
    if without_bfloat16:
        monkeypatch.setattr(precision, "has_bfloat16", lambda _: False)
    pixels, images, texts = reference
    features = load_backbone(BACKBONES["siglip2"], torch.device("cpu"))(pixels)
    assert features.grid.shape == (4, 3 * 768, 14, 14)
    assert torch.cosine_similarity(features.summary, images).min() > 0.98
    assert torch.cosine_similarity(TextEncoder.load()(TEXTS), texts).min() > 0.999


def test_packed_weights_barely_move_a_texts_vector(monkeypatch):
    monkeypatch.setattr(precision, "has_bfloat16", lambda _: False)
    encoder = TextEncoder.load()
    exact = encoder(TEXTS)
    encoder.pack_weights()
    assert (encoder(TEXTS) - exact).norm(dim=1).max() < 0.001


def test_a_missing_model_says_where_to_put_it(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPTIONER_SIGLIP", str(tmp_path))
    for load in (TextEncoder.load, lambda: Captioner.load(captions=False)):
        with pytest.raises(ModelError, match="CAPTIONER_SIGLIP"):
            load()


def test_concepts_go_beyond_coco(photographs):
    rocket, astronaut = Captioner.load(captions=False).describe([photographs["rocket"], photographs["astronaut"]])
    assert any("rocket" in concept.label or "launch" in concept.label for concept in rocket.contents.concepts[:3])
    assert "astronaut" in [concept.label for concept in astronaut.contents.concepts[:3]]
    assert (rocket.contents.encoder, rocket.contents.vector.shape) == (SIGLIP, (768,))


def test_an_own_list_of_labels_needs_no_training(photographs, tmp_path, monkeypatch):
    monkeypatch.setenv("CAPTIONER_CACHE", str(tmp_path))
    labels = ("Space flight", "Tabby cat", "Harbour")
    described = Captioner.load(captions=False, labels=labels).describe([photographs["cat"], photographs["coffee"]])
    assert [[concept.label for concept in each.contents.concepts] for each in described] == [["Tabby cat"], []]
    assert concepts_fingerprint("default", labels) != concepts_fingerprint("default")
    with pytest.raises(ModelError, match="only the concepts that it was trained on"):
        Captioner.load("classic", captions=False, labels=labels)


def test_the_tagger_recipe_calibrates_any_list(command, tmp_path):
    (tmp_path / "labels.txt").write_text("cat\nrocket\nastronaut\ncoffee\nsuit\nsaucer\ndog\nbridge\n")
    data = ("--train", "captions.json", "--val", "captions.json", "--images", "images", "--out", tmp_path / "out")
    status, output, _ = command("train", "tagger", *data, "--set", f"training.labels={tmp_path / 'labels.txt'}")
    assert status == 0
    assert float(output.split()[-1]) > 0.9
    assert load_tagger(str(tmp_path / "out")).spec.words[-1] == "bridge"


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.txt", "Brücke\r\n\r\n  steam  train, old \r\nBRÜCKE\r\n", "utf-8-sig"),
        ("a.txt", "Bru\u0308cke\nsteam train, old", "utf-16"),
        ("a.csv", 'sep=,\n# Exported today\nBrücke\0\n"steam train, old"\n', "utf-8"),
        ("a.csv", "Our terms;;\n\nID;Term;Note\n1;Brücke;x\n;;\n2;steam train, old;\n", "utf-8-sig"),
        ("a.CSV", 'name,label\nb,Brücke\ns,"steam train, old"\n', "utf-8"),
        ("a.tsv", "Keyword\tNote\nBrücke\t\nsteam train, old\tsee rail\n", "utf-16"),
    ],
)
def test_lists_as_people_save_them(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read_label_list(tmp_path / name) == ("Brücke", "steam train, old")


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"1,bridge\n2,train\n", "line 1: there are several columns"),
        (b"term,keyword\nbridge,train\n", "could each hold the labels"),
        (b"label\n", "has 0 labels"),
        (b"Br\xfccke\n", "line 1: not UTF-8"),
        (b"x" * 201, "a label may have 200 characters"),
    ],
)
def test_an_ambiguous_list_is_refused_with_its_cause(tmp_path, contents, cause):
    (tmp_path / "a.csv").write_bytes(contents)
    with pytest.raises(InputError, match=cause):
        read_label_list(tmp_path / "a.csv")
