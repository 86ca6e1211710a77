from dataclasses import astuple

import pytest

from captioner.analysis.language.corrections import MappingRow, read_corrections, write_mapping
from captioner.analysis.language.grammar import SentenceForm, grammatical, sentence_form, sentence_statistics
from captioner.analysis.language.mapping import NounLink, find_nouns, map_nouns
from captioner.analysis.language.tagging import tag_sentence
from captioner.errors import InputError
from captioner.sentences import SentenceEncoder
from tests import needs

CATEGORIES = [
    "person",
    "dog",
    "hot dog",
    "orange",
    "cat",
    "train",
    "knife",
    "bus",
    "skis",
    "giraffe",
    "Teddy_Bear",
    "sofa",
]


def named(sentence, categories=CATEGORIES, corrections=None, embed=None):
    words = tag_sentence(sentence)
    links = map_nouns([words], categories, corrections or {}, embed)
    return [links[noun].category for noun in find_nouns(words, links) if links[noun].category]


@pytest.mark.parametrize(
    ("sentence", "categories"),
    [
        ("Two women, three knives and some buses.", ["person", "knife", "bus"]),
        ("GIRAFFES UNDER BLUE SKIES", ["giraffe"]),
        ("A child’s skis and the dog's bowl", ["person", "skis", "dog"]),
        ("A dog eats hot-dogs by two teddy bears", ["dog", "hot dog", "Teddy_Bear"]),
        ("It is hot, dogs pant", ["dog"]),
        ("An orange and white cat sniffs an orange", ["cat", "orange"]),
        ("A baby giraffe and a baby sleeping", ["giraffe", "person"]),
        ("A man trains a puppy at a train station", ["person", "dog"]),
        ("Someone on a couch", ["person", "sofa"]),
        ("dog cat person", ["dog", "cat", "person"]),
        ("犬 🐕 …", []),
        ("", []),
    ],
)
def test_nouns_are_found_in_order(sentence, categories):
    assert named(sentence) == categories


def test_a_data_sets_own_categories_come_before_the_lexicon():
    assert named("A man and a girl with a hot dog", ["man", "person", "dog"]) == ["man", "person"]
    assert named("A shoe near the shoes", ["shoes"]) == ["shoes", "shoes"]


def test_synonyms_by_likeness_of_meaning():
    sentence, categories = (
        "A telephone, a cat and a road, with tennis and skiing",
        ["cell phone", "dog", "racket", "skis"],
    )
    assert named(sentence, categories) == []
    assert named(sentence, categories, embed=SentenceEncoder.load()) == ["cell phone"]


def test_corrections_come_before_all_else():
    corrections = {
        "dog": NounLink(None, "file"),
        "guide dog": NounLink("dog", "file"),
        "beast": NounLink("cat", "file"),
    }
    assert named("A dog, two beasts and guide dogs", corrections=corrections) == ["cat", "dog"]


@pytest.mark.parametrize(
    "saved",
    [
        b"noun,category\nbeast,hot dog\ntree,\n",
        b'\xef\xbb\xbfMy mapping;;\r\n;;\r\ncount;Category ;"Noun"\r\n1,5;Hot Dogs;Beast\r\n2;-;tree\r\n;;\r\n',
        "noun\tcategory\rbeast\thot_dog\rtree\r".encode("utf-16"),
        b"sep=,\nnoun, category\n# checked\nbeast, hot dog\nnoun,category\ntree,None\nbeast,hot dog",
    ],
)
def test_corrections_as_people_save_them(saved, tmp_path):
    (tmp_path / "nouns.csv").write_bytes(saved)
    assert read_corrections(tmp_path / "nouns.csv", CATEGORIES) == {
        "beast": NounLink("hot dog", "file"),
        "tree": NounLink(None, "file"),
    }


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("noun,category\nbeast,girafe", "line 2: the objects have no category 'girafe'. Did you mean 'giraffe'"),
        ("noun,category\nbeast,dog\nBeast,cat", "line 3: 'beast' has another category on line 2"),
        ("noun,category\n,dog", "line 2: expected a noun"),
        ("noun,category\nbeast;dog", "line 2: 'beast;dog' is more than a noun"),
        ('noun,category\n"beast,dog\ntree,', "close any quotation mark"),
        ('noun,category,count\nbeast,dog,"1\ntree,cat,2', "close any quotation mark"),
        ("beast,dog", "headed `noun` and `category`"),
        ("", "headed `noun` and `category`"),
    ],
)
def test_faulty_corrections_are_named(saved, message, tmp_path):
    (tmp_path / "nouns.csv").write_text(saved)
    with pytest.raises(InputError, match=message):
        read_corrections(tmp_path / "nouns.csv", CATEGORIES)


def test_the_mapping_holds_no_formula_and_replaces_no_file(tmp_path):
    write_mapping(path := tmp_path / "nouns.csv", [MappingRow("sum", "=SUM(1)", 1, "name", None, None)])
    assert "sum,'=SUM(1),1" in path.read_text()
    assert read_corrections(path, ["=SUM(1)"])["sum"].category == "=SUM(1)"
    with pytest.raises(FileExistsError):
        write_mapping(path, [])


def test_sentence_statistics():
    needs.program("link-parser")
    expected = {
        "A dog is chasing a ball.": SentenceForm.ACTIVE,
        "A man has eaten a cake.": SentenceForm.ACTIVE,
        "two dogs are sleeping": SentenceForm.ACTIVE,
        "A pizza is being slowly cut.": SentenceForm.PASSIVE,
        "A big dog and a cat.": SentenceForm.VERBLESS,
        "Dog the the a.": SentenceForm.UNGRAMMATICAL,
    }
    correct = grammatical(expected)
    assert {sentence: sentence_form(tag_sentence(sentence), sentence in correct) for sentence in expected} == expected
    assert astuple(sentence_statistics(expected.values())) == (5 / 6, 4 / 5, 3 / 4, 1 / 4)
    assert astuple(sentence_statistics([SentenceForm.UNGRAMMATICAL])) == (0, None, None, None)


def test_captions_are_never_the_parsers_commands():
    needs.program("link-parser")
    right = {"* A dog runs.", "% A cat\nsleeps.", "The café is open.", "exit"}
    assert grammatical({*right, "!echo=0 the", "...", "", "a dog and " * 500, "The the a."}) == right
