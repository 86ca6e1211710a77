import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask as coco

from captioner.analysis.inputs.instances import InstanceFile
from captioner.analysis.inputs.joining import join
from captioner.analysis.inputs.model_annotations import sample_fixations
from captioner.errors import InputError
from captioner.results import Saliency
from tests.captioner.analysis.conftest import edit, load_corpus

A, B = Path("a.json"), Path("b.json")


def mask_of(folder, width=60, height=40, **shape):
    stored = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": width, "height": height}],
        "categories": [{"id": 1, "name": "dog"}],
        "annotations": [{"image_id": 1, "category_id": 1, **shape}],
    }
    (folder / "one.json").write_text(json.dumps(stored))
    return InstanceFile(folder / "one.json").objects("1").masks("dog")[0]


@pytest.mark.parametrize("density", [0, 0.002, 0.5, 1])
def test_run_lengths_are_read_as_cocos_tools_write_them(density, tmp_path):
    mask = np.random.default_rng(0).random((40, 60)) < density
    counts = coco.encode(np.asfortranarray(mask, dtype=np.uint8))["counts"].decode()
    assert (mask_of(tmp_path, segmentation={"size": [40, 60], "counts": counts}) == mask).all()


def test_polygons_cover_what_cocos_tools_draw(tmp_path):
    outlines = [[3.2, 4.1, 40.7, 9.5, 22.3, 18, 31, 36.6, -4, 30], [45, 5, 70, 5, 70, 20, 45, 20]]
    runs = coco.merge(coco.frPyObjects(outlines, 40, 60))
    theirs = mask_of(tmp_path, segmentation={"size": [40, 60], "counts": runs["counts"].decode()})
    assert (mask_of(tmp_path, segmentation=outlines) != theirs).sum() < 0.02 * theirs.sum()


def test_boxes_are_clipped_and_masks_scaled_to_the_image(tmp_path):
    assert mask_of(tmp_path, 4, 1, bbox=[-3, 0, 4.6, 9], segmentation=[[1, 1]]).tolist() == [[1, 1, 0, 0]]
    assert mask_of(tmp_path, 4, 1, segmentation={"size": [1, 2], "counts": [1, 1]}).tolist() == [[0, 0, 1, 1]]


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({}, "a.jpg.*no 'bbox'"),
        ({"bbox": [5, 5, -1, 1]}, "x, y, width and height"),
        ({"bbox": [5, 5, None, 1]}, "no number"),
        ({"segmentation": {"size": [40, 60], "counts": [5, 5]}}, "don't add up"),
        ({"bbox": [0, 0, 1, 1], "category_id": 9}, "does not list 9"),
        ({"bbox": [0, 0, 1, 1], "image_id": 9}, "image 9"),
        ({"bbox": [0, 0, 1, 1], "width": 10**9}, "not between 1 and"),
    ],
)
def test_faulty_instances_are_named(shape, message, tmp_path):
    with pytest.raises(InputError, match=message):
        mask_of(tmp_path, **shape)


def test_names_are_joined_as_loosely_as_keeps_them_distinct():
    assert join([(A, ["val\\Café.JPG", "x.jpg"]), (B, ["cafe\u0301.webp"])]) == [
        {A: "val\\Café.JPG", B: "cafe\u0301.webp"}
    ]
    assert join([(A, ["1.jpg", "1.png"]), (B, ["b/1.png"])]) == [{A: "1.png", B: "b/1.png"}]
    assert join([(A, ["a/1.jpg", "b/1.jpg"]), (B, ["./b/1.jpg"])]) == [{A: "b/1.jpg", B: "./b/1.jpg"}]
    with pytest.raises(InputError, match=r"b.json has 2.jpg"):
        join([(A, ["1.jpg"]), (B, ["2.jpg"])])
    with pytest.raises(InputError, match=r"b.json: lists 1.jpg more than once"):
        join([(A, ["1.jpg"]), (B, ["1.jpg", "1.jpg"])])


@pytest.mark.parametrize("image_id", [2, "2", "room.jpg"])
def test_results_alone_are_named_by_the_instances(image_id, case):
    (case / "machine.json").write_text(json.dumps([{"image_id": image_id, "caption": "A cat."}]))
    corpus = load_corpus(case, ["machine.json"])
    assert [(annotated.fixations.file_name, list(annotated.objects.shapes)) for annotated in corpus.images] == [
        ("room.jpg", ["cat", "couch"])
    ]
    assert "1 of the 2 images" in corpus.notes[0]


def test_people_come_first_and_a_turned_image_is_noted(case):
    edit(case / "fixations.json", lambda stored: stored["room.jpg"].update(height=30))
    corpus = load_corpus(case, ["machine.json", "human.json"])
    assert [(captions.name, captions.kind) for captions in corpus.sets] == [("human", "human"), ("machine", "machine")]
    assert "another shape" in corpus.notes[0]


def test_stand_in_fixations_follow_the_predicted_density():
    drawn = sample_fixations("a.jpg", (2, 2), Saliency(np.array([[0, 0.75], [0.25, 0]], dtype=np.float32), ()))
    places, counts = np.unique(drawn.points, axis=0, return_counts=True)
    assert (places.tolist(), counts.tolist()) == ([[0, 1], [1, 0]], [35, 105])
