import json
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image

from captioner.composition import best_crop, focus
from captioner.concepts.labels import Labels, find_labels
from captioner.concepts.prominence import prominence
from captioner.config import ENCODER
from captioner.errors import ModelError
from captioner.evaluation.ranking import average_precision, mean_average_precision
from captioner.heads import load_concepts
from captioner.inference import Captioner
from captioner.results import Saliency
from captioner.sentences import SentenceEncoder
from tests.captioner.conftest import CAPTIONS
from tests.captioner.test_training import SMALL, arguments


@pytest.fixture(scope="module")
def captioner():
    return Captioner.load("classic", "cpu", captions=False)


@pytest.fixture(scope="module")
def encoder():
    return SentenceEncoder.load()


def test_labels_are_the_nouns_in_the_singular():
    captions = ["A dog in a field.", "Black dogs on the bus", "Two men on buses", "Man with a hot dog"]
    labels = find_labels([*captions, "a black hot dog, on the left of the left"], min_count=2)
    assert set(labels.names) == {"dog", "bus", "man", "hot dog"}


@pytest.mark.parametrize(
    ("caption", "named"),
    [("Two hot dogs.", {"hot dog"}), ("A dog's glasses", {"dog"}), ("Puppies by a glass", {"puppy", "glass"})],
)
def test_a_caption_names_labels_in_any_form(caption, named):
    labels = Labels(["dog", "hot dog", "puppy", "glass"])
    assert {labels.names[number] for number in labels.ids_in_caption(caption)} == named


def test_average_precision_by_hand():
    relevant = np.array([True, False, True, False])
    assert average_precision(np.array([4, 3, 2, 1]), relevant) == pytest.approx((1 / 1 + 2 / 3) / 2)
    assert average_precision(np.array([1, 1, 0, 0]), relevant) == pytest.approx((1 / 2 + 2 / 4) / 2)
    assert mean_average_precision(np.eye(2), np.array([[True, False], [False, False]])) == 1


def test_prominence_is_the_share_of_saliency():
    left_half = torch.tensor([[[[1.0, 0.0]]]])
    assert prominence(left_half, torch.tensor([[[1.0, 2.0, 0.0, 1.0]]])).item() == pytest.approx(0.75)


def test_the_same_thing_is_more_prominent_as_the_subject(captioner, photographs):
    as_subject, behind = photographs["cat"].resize((600, 400)), photographs["coffee"].resize((600, 400))
    behind.paste(photographs["cat"].resize((170, 115)), (430, 0))
    near, far = (
        {concept.label: concept.prominence for concept in each.contents.concepts}
        for each in captioner.describe([as_subject, behind])
    )
    assert near["cat"] > 0.6
    assert 0 < far["cat"] < min(near["cat"] / 2, far["cup"])


def test_a_sentence_finds_its_picture(captioner, encoder, photographs):
    vectors = np.array([each.contents.vector for each in captioner.describe(list(photographs.values()))])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert (encoder(list(CAPTIONS.values())) @ vectors.T).argmax(axis=1).tolist() == [0, 1, 2, 3]


def test_sentence_vectors_are_those_of_transformers(encoder):
    from transformers import AutoModel, AutoTokenizer

    texts = ["A dog.", "Zwei Züge fahren über die Brücke, 火车", "A cat."]
    tokenizer, model = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
    with torch.inference_mode():
        theirs = torch.cat([model(**tokenizer(text, return_tensors="pt"))[0].mean(dim=1) for text in texts])
    assert (encoder(texts) * torch.nn.functional.normalize(theirs).numpy()).sum(axis=1).min() > 0.9999


def test_any_text_has_a_vector(encoder):
    assert np.isfinite(encoder(["", "\0", "\ud800", "word " * 5000])).all()


def test_a_folder_without_the_encoder_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPTIONER_ENCODER", str(tmp_path))
    with pytest.raises(ModelError, match="name that in CAPTIONER_ENCODER"):
        SentenceEncoder.load()


def test_any_failed_download_is_a_model_error(monkeypatch):
    monkeypatch.setenv("CAPTIONER_ENCODER", "nobody/nothing")
    monkeypatch.setattr("huggingface_hub.model_info", Mock(side_effect=RuntimeError("the proxy said 403")))
    with pytest.raises(ModelError, match="the proxy said 403"):
        SentenceEncoder.load()


def spot(x, y, side=4):
    density = np.zeros((64, 64), np.float32)
    density[y - side : y + side, x - side : x + side] = 1
    return Saliency(density, ())


def test_crops_centre_on_the_subject_and_stay_inside():
    assert best_crop(spot(40, 32), 16 / 9, 9 / 16) == pytest.approx((40 / 64 - 81 / 512, 0, 81 / 256, 1), abs=0.01)
    assert best_crop(spot(60, 32), 2, 1) == (0.5, 0, 0.5, 1)
    assert best_crop(spot(32, 4), 0.5, 1) == (0, 0, 1, 0.5)
    assert best_crop(spot(8, 8), 1, 1) == (0, 0, 1, 1)


def test_focus_is_highest_for_one_small_subject():
    assert [focus(spot(32, 32, side)) for side in (32, 16, 4)] == pytest.approx([0, np.log(4), np.log(64)])


def test_the_head_trains_and_learns_new_labels(command, data_set, tmp_path, monkeypatch):
    monkeypatch.setattr("captioner.inference.MIN_SCORE", 0)  # so few steps get the order right, but not the scale
    quick = ("training={epochs=60, patience=60, min_word_count=2, learning_rate=0.01}", "concepts.grid=[2,2]")
    status, output, errors = command(*arguments("concepts", tmp_path / "a", *SMALL, *quick, "concepts.width=32"))
    assert status == 0, errors
    assert json.loads(output)["best"] > 0.6  # a caption fits three crops alike, so recall at 1 is a third at best
    captioner = Captioner.load(str(tmp_path / "a"), "cpu", captions=False)
    (coffee,) = captioner.describe([Image.open(data_set / "images/coffee0.png")])
    assert coffee.contents.concepts[0].label in CAPTIONS["coffee"]

    (tmp_path / "new.csv").write_text("cat0.png,a kitten\ncat15.png,a kitten\nrocket0.png,a rocket\n")
    more = arguments("concepts", tmp_path / "b", *quick, data=str(tmp_path / "new.csv"))
    assert command(*more, "--start-from", tmp_path / "a")[0] == 0
    first, second = (load_concepts(str(tmp_path / name)).spec.words for name in "ab")
    assert second == (*first, "kitten")
