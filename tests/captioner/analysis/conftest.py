"""A case small enough to work out by hand: two images of 10×10 pixels.

| Image | Category    | Columns, rows      | Size      | Fixations |
| yard  | dog         | 0–4, 0–3           | 0.20      | 5 of 10   |
| yard  | person (2)  | 6–7 and 8–9, 0–4   | 0.1 + 0.1 | 2 + 0     |
| yard  | sports ball | 0–1, 8–9           | 0.04      | 0         |
| room  | cat         | 0–4, 0–4           | 0.25      | 3 of 4    |
| room  | couch       | 0–9, 5–9           | 0.50      | 1         |
"""

import json
from functools import cache
from pathlib import Path

import pytest

from captioner.analysis.inputs.corpus import CorpusBuilder, CorpusSources
from captioner.sentences import SentenceEncoder

CATEGORIES = ["person", "dog", "sports ball", "cat", "couch", "horse"]
OBJECTS = [
    (1, "dog", {"segmentation": [[0, 0, 5, 0, 5, 4, 0, 4]], "bbox": [0, 0, 10, 10]}),
    (1, "person", {"segmentation": [], "bbox": [6, 0, 2, 5]}),
    (1, "person", {"segmentation": {"size": [10, 10], "counts": [80, 5, 5, 5, 5]}}),
    (1, "sports ball", {"bbox": [0, 8, 2, 2]}),
    (2, "cat", {"segmentation": {"size": [10, 10], "counts": "0550000000b1"}}),
    (2, "couch", {"bbox": [0, 5, 10, 5]}),
]
YARD = [[0, 0], [2, 2], [2, 2], [4, 3], [1, 1], [6, 0], [7, 4], [5, 3], [4, 4], [9, 9]]
ROOM = [[0, 0], [9, 9], [5, 3], [10, 10]]  # at twice the objects' scale
HUMAN = [
    (71, "A dog is chasing a ball."),  # dog, ball
    (71, "A man and a boy with two puppies."),  # person, dog
    (72, "A kitten is held by a woman on a sofa."),  # cat, an absent person, couch
    (72, "Wall the a of."),
]
FILES = {
    "human.json": {
        "images": [{"id": 72, "file_name": "room.jpg"}, {"id": 71, "file_name": "yard.jpg"}],
        "annotations": [{"image_id": image, "caption": caption} for image, caption in HUMAN],
    },
    "machine.json": [{"image_id": 71, "caption": "A dog and a horse."}, {"image_id": 72, "caption": "A couch."}],
    "instances.json": {
        "images": [
            {"id": n, "file_name": name, "width": 10, "height": 10} for n, name in [(1, "yard.jpg"), (2, "room.jpg")]
        ],
        "categories": [{"id": number, "name": name} for number, name in enumerate(CATEGORIES)],
        "annotations": [
            {"image_id": image, "category_id": CATEGORIES.index(name), **shape} for image, name, shape in OBJECTS
        ],
    },
    "fixations.json": {
        "yard.jpg": {"width": 10, "height": 10, "sigma": 1, "fixations": [[*point, 0] for point in YARD]},
        "room.jpg": {"width": 20, "height": 20, "sigma": 2, "fixations": [[*point, 0] for point in ROOM]},
    },
}


def write_case(folder):
    for name, contents in FILES.items():
        (folder / name).write_text(json.dumps(contents))
    return folder


def load_corpus(folder, captions=("human.json", "machine.json")):
    files = [folder / name for name in captions], folder / "instances.json", folder / "fixations.json"
    return CorpusBuilder(CorpusSources(*files, [], [], "default", 800, None, Path(), "cpu")).corpus()


def edit(path, change):
    stored = json.loads(path.read_text())
    change(stored)
    path.write_text(json.dumps(stored))


@pytest.fixture
def case(tmp_path):
    return write_case(tmp_path)


@pytest.fixture(scope="package", autouse=True)
def one_encoder():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SentenceEncoder, "load", cache(SentenceEncoder.load))
        SentenceEncoder.load()  # a first download reports itself on standard error, which tests read
        yield
