"""The second text model for queries in other languages, with the real encoders."""

import numpy as np
import pytest
from PIL import Image
from skimage import data

from archive.search.embeddings import LazyModel
from archive.search.weights import SIGLIP_SCALE
from captioner.inference import Captioner
from captioner.text_encoder import TextEncoder
from shotscribe.searching import multilingual
from shotscribe.searching.multilingual import search_vectors
from shotscribe.searching.siglip_queries import debias_query_vectors

PRESENT = [  # of a cat, a rocket and a cup of coffee
    "Mourovatá kočka se zelenýma očima.",
    "Egy rakéta áll az indítóálláson este.",
    "Kuppi kahvia ja lusikka puisella pöydällä.",
]
ABSENT = ["Velbloud jde pouští kolem pyramid.", "Pingwiny stoją na krze lodowej.", "qzxv wkjh plmk xcvb"]


@pytest.fixture(scope="module")
def siglip():
    encoder = TextEncoder.load()
    return lambda texts: encoder(texts).numpy()


@pytest.fixture
def missing_model(monkeypatch, tmp_path):
    monkeypatch.setattr(multilingual, "MULTILINGUAL_MINILM", str(tmp_path))
    monkeypatch.setattr(multilingual, "multilingual_minilm", LazyModel(multilingual.load_multilingual_minilm, "lost"))


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_a_foreign_sentence_matches_its_picture_better_and_absent_things_stay_below_the_floor(siglip):
    photographs = [Image.fromarray(each) for each in (data.chelsea(), data.rocket(), data.coffee())]
    described = Captioner.load("default", "cpu", captions=False).describe(photographs)
    pictures = np.array([each.contents.vector for each in described])
    vectors = siglip(PRESENT + ABSENT)
    cosines = unit(search_vectors(PRESENT + ABSENT, vectors)) @ pictures.T
    assert list(cosines[:3].argmax(axis=1)) == [0, 1, 2]
    assert cosines.diagonal().min() > SIGLIP_SCALE.text_floor > cosines[3:].max()
    assert cosines.trace() > (unit(debias_query_vectors(vectors)) @ pictures.T).trace()


def test_english_and_short_queries_need_no_second_model(siglip, missing_model):
    texts = ["a boy is riding a horse", "a street in Prague at night", "šálek kávy"]
    vectors = siglip(texts)
    assert np.array_equal(search_vectors(texts, vectors), debias_query_vectors(vectors))
    assert not multilingual.multilingual_minilm.error


def test_without_the_second_model_siglip_alone_is_used_with_a_warning(siglip, missing_model, caplog):
    vectors = siglip(PRESENT)
    assert np.array_equal(search_vectors(PRESENT, vectors), debias_query_vectors(vectors))
    assert "can't load" in caplog.text
