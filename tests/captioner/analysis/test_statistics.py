"""Every expected value is worked out from the table in conftest.py, or beside its test."""

from dataclasses import astuple
from math import exp, sqrt

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from captioner.analysis.inputs.corpus import AnnotatedImage
from captioner.analysis.inputs.instances import ImageObjects, Rectangle
from captioner.analysis.measures.importance import CategoryPresence, ObjectImportance, measure_objects
from captioner.analysis.measures.intervals import Estimate, mean
from captioner.analysis.measures.mention_order import mention_order_effect
from captioner.analysis.measures.mentions import ParsedSentence, pearson
from captioner.analysis.measures.ranking import rank
from captioner.analysis.measures.sentence_maps import SentenceMaps, centre_weighted
from captioner.analysis.study import Study
from captioner.data.fixations import FixatedImage
from tests.captioner.analysis.conftest import load_corpus, write_case


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Study(load_corpus(write_case(tmp_path_factory.mktemp("case"))), meteor=False)


def values(estimates):
    return [estimate.value for estimate in estimates]


def test_size_and_attention_of_equation_1(study):
    room, yard = measure_objects(study.corpus.images)
    found = {name: astuple(present.together) for name, present in (room | yard).items()}
    # The last figure is the share of the other image's fixations that the mask would catch.
    assert found == {
        "dog": (0.2, 0.5, 0.5),
        "person": (0.2, 0.2, 0),
        "sports ball": (0.04, 0, 0),
        "cat": (0.25, 0.75, 0.6),
        "couch": (0.5, 0.25, 0.1),
    }


def test_overlapping_instances_share_their_fixations():
    objects = ImageObjects(4, 1, {"dog": [Rectangle(0, 0, 2, 1), Rectangle(1, 0, 2, 1)]})
    (contents,) = measure_objects([AnnotatedImage(objects, FixatedImage("a", 4, 1, 1, np.array([[1, 0], [3, 0]])))])
    assert contents["dog"].together == ObjectImportance(size=0.75, attention=0.5, chance=None)


def test_table_1(study):
    # People's four sentences describe 2 + 2 + 2 + 0 present categories, of which only the ball isn't fixated. Their
    # images hold 3 + 3 + 2 + 2, with 2 fixated in each, and lack 3 + 3 + 4 + 4. One absent person is described.
    human, machine = (values(results.probabilities.values()) for results in study.sets)
    assert human == approx([5 / 6, 5 / 8, 6 / 10, 1 / 14, 1 / 7])
    assert machine == approx([2 / 2, 2 / 4, 2 / 5, 1 / 7, 1 / 3])


def test_figure_4(study):
    human = study.sets[0]
    assert values(place.attention for place in human.by_order) == approx([(0.5 + 0.2 + 0.75) / 3, (0 + 0.5 + 0.25) / 3])
    assert values(place.size for place in human.by_order) == approx([(0.2 + 0.2 + 0.25) / 3, (0.04 + 0.2 + 0.5) / 3])
    assert [(place.order, place.attention.value) for place in human.by_category_and_order["dog"]] == [
        (1, 0.5),
        (2, 0.5),
    ]


def test_figure_3(study):
    assert list(map(astuple, study.categories)) == [
        ("cat", 1, 0.75, 0.25, 0.5),
        ("dog", 1, 0.5, 0.2, 0.5),
        ("couch", 1, 0.25, 0.5, 0.5),
        ("person", 2, 0.1, 0.1, 0.5),
        ("sports ball", 1, 0, 0.04, 0.5),
        ("horse", 0, None, None, 0),
    ]
    described = {usage.name: usage.p_in_description for usage in study.sets[0].categories}
    assert described == {"dog": 0.5, "person": 0.5, "cat": 0.25, "couch": 0.25, "sports ball": 0.25}


def test_figure_2(study):
    human = study.sets[0]
    assert {usage.name: usage.nouns for usage in human.categories}["person"] == ["boy", "man", "woman"]
    assert human.synonyms_per_category == approx((3 + 2 + 1 + 1 + 1) / 5)
    assert human.referral_by_noun_order == [3 / 4, 2 / 4, 2 / 4]  # dog, man, kitten; ball, boy; puppies, sofa
    assert human.object_count_correlation == approx(1)  # 2 named of 3, and 1 of 2
    assert pearson([(1, 1), (2, 3), (3, 2)]) == approx(0.5)
    assert study.sets[1].object_count_correlation is None  # the machine names one in each


def test_first_against_second(study):
    # The gaps in attention are 0.5 (dog, ball), -0.3 (person, dog) and 0.5 (cat, couch); by chance 0.5, -0.5 and 0.5.
    found = study.sets[0].named_first
    assert found.more_attended_first.value == approx(2 / 3)
    assert found.advantage == Estimate(approx(0.7 / 3), None, None, 3)
    assert found.similar_sizes.value == approx((-0.3 + 0.5) / 2)
    assert found.beyond_size_and_place.value == approx(0.2 / 3)
    assert found.without_people.value == found.without_people_at_equal_size.value == approx(0.5)
    assert study.sets[1].named_first.advantage == Estimate(None, None, None, 0)


def sentence(*objects):
    contents = {
        str(n): CategoryPresence(ObjectImportance(size, attention, None), [])
        for n, (size, attention) in enumerate(objects)
    }
    return [ParsedSentence([(name, name) for name in contents], contents)]


@pytest.mark.parametrize("bonus", [0, 0.1])
def test_the_control_removes_what_size_alone_explains(bonus):
    # Attention is half the root of size, and larger objects come first: by 0.2, 0.4 and 0.6 in that root.
    sentences = [sentence((root**2, root / 2 + bonus), (0.04, 0.1)) for root in (0.4, 0.6, 0.8)]
    found = mention_order_effect(sentences, None)
    assert (found.advantage.value, found.at_equal_size.value) == approx((0.2 + bonus, bonus))


def test_ties_and_sizes_that_allow_no_line():
    found = mention_order_effect([sentence((0.3, 0.2), (0.1, 0.2))] * 3, None)
    assert (found.more_attended_first.value, found.at_equal_size.value) == (0.5, None)
    assert mention_order_effect([sentence((0.1, 0.5), (0.1, 0.2))], None).at_equal_size.value == approx(0.3)


def test_intervals_resample_images_and_not_sentences():
    once = mean([[0], [1]] * 50)  # the standard error is 0.5 / √100
    assert astuple(once) == approx((0.5, 0.5 - 1.96 * 0.05, 0.5 + 1.96 * 0.05, 100), abs=0.012)
    assert astuple(mean([[0] * 5, [1] * 5] * 50)) == approx((once.value, once.low, once.high, 500))


def test_centres_of_objects_weigh_most():
    edge = exp(-1 / (2 * (2 / 3 + 1 / 12)))  # three pixels vary by 2/3 about the middle one
    assert centre_weighted(np.array([[0.0, 1, 1, 1, 0]]))[0] == approx([0, edge, 1, edge, 0])


def test_table_2():
    objects = ImageObjects(4, 1, {"dog": [Rectangle(0, 0, 1, 1)], "cat": [Rectangle(1, 0, 1, 1)]})
    maps = SentenceMaps(AnnotatedImage(objects, FixatedImage("a", 4, 1, 0.01, np.array([[0, 0], [2, 0]]))), [0.3, 0.1])
    assert maps.map(["dog", "cat"]).tolist() == [[0.3, 0.1, 0, 0]]
    # Its z-scores are (2, 0, -1, -1) / √1.5, and the fixations' (1, -1, 1, -1). The curve is (0, 0), (0, ½), (1, 1).
    assert maps.scores(("dog", "cat")) == approx({"AUC": 0.75, "CC": 0.5 / sqrt(1.5), "NSS": 0.5 / sqrt(1.5)})
    # Reversed, they are (0, 2, -1, -1) / √1.5, and the curve is (0, 0), (½, ½), (1, 1).
    assert maps.scores(("cat", "dog")) == approx({"AUC": 0.5, "CC": -0.5 / sqrt(1.5), "NSS": -0.5 / sqrt(1.5)})
    assert maps.scores(()) == {"AUC": 0.5, "CC": 0, "NSS": 0}


def test_every_set_is_mapped_with_peoples_weights_and_averaged_over_sentences(study):
    room, yard = (SentenceMaps(annotated, [1.45 / 3, 0.25]) for annotated in study.corpus.images)
    human = [
        room.scores(("cat", "couch")),
        room.scores(()),
        yard.scores(("dog", "sports ball")),
        yard.scores(("person", "dog")),
    ]
    machine = [room.scores(("couch",)), yard.scores(("dog",))]
    for results, scores in zip(study.sets, (human, machine), strict=True):
        assert results.maps["NSS"].value == approx(np.mean([group["NSS"] for group in scores]))


def test_table_3(study):
    ranking = rank({"a": 0.6, "b": 0.8, "c": 0.7}, {"a": {"CIDEr": 0.2}, "b": {"CIDEr": 0.5}, "c": {"CIDEr": 0.9}})
    assert list(ranking.rows) == ["b", "c", "a"]
    assert ranking.spearman["CIDEr"] == approx(1 - 6 * (1 + 1) / (3 * 8))
    assert ranking.spearman["METEOR"] is None
    # The longest common subsequences are "a dog a" of 5 words (3 of 6 in the reference), and "a" of 2 (1 of 4).
    rouge = [(1 + 1.2**2) * p * r / (r + 1.2**2 * p) for p, r in [(3 / 5, 3 / 6), (1 / 2, 1 / 4)]]
    assert study.ranking.rows["machine"]["ROUGE_L"] == approx(np.mean(rouge))
