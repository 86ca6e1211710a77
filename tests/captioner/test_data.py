import json
import unicodedata

import numpy as np
import pytest
from scipy.io import savemat

from captioner.data.captions import read_captions, read_results
from captioner.data.files import find_files
from captioner.data.fixations import read_fixations
from captioner.errors import InputError
from captioner.vocabulary import tokenise

EXPECTED = [("a.jpg", ("A café, at night", "Two men")), ("b 2.JPG", ('A "bus"',))]


def captions_in(tmp_path, contents, name="captions.csv", role="train"):
    path = tmp_path / name
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return [(image.file_name, image.captions) for image in read_captions(path, role)]


CLEAN = 'image,caption\na.jpg,"A café, at night"\nb 2.JPG,"A ""bus"""\na.jpg,Two men\n'
TABBED = 'image\tcaption\r\na.jpg\tA café, at night\r\nb 2.JPG\t"A ""bus"""\r\na.jpg\tTwo men'
SAVED = {
    "clean": CLEAN,
    "excel utf-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "excel unicode text": TABBED.encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": 'sep=;\nFile name;Caption\na.jpg;A café, at night\nb 2.JPG;A "bus"\na.jpg;Two men\n',
    "title and empty rows": "Our captions,\n,\n" + CLEAN + ",\n\n",
    "no header": CLEAN.split("\n", 1)[1],
    "typed with spaces": 'image , caption\na.jpg , "A café,  at\nnight"\n b 2.JPG, A "bus" \na.jpg,Two men,\n',
    "wide": 'id,Caption 1,Caption 2,Image,Comments\n1,"A café, at night",Two men,a.jpg,ok\n2,A "bus",,b 2.JPG\n3,,,c',
    "flickr30k": 'image_name| comment_number| comment\na.jpg| 0| A café, at night\na.jpg|1|Two men\nb 2.JPG|0|A "bus"',
    "flickr tokens": 'a.jpg#0\tA café, at night\r\na.jpg#1\tTwo men\r\n\r\nb 2.JPG#0\tA "bus"\r\n',
}


@pytest.mark.parametrize("contents", SAVED.values(), ids=SAVED)
def test_captions_as_people_save_them(tmp_path, contents):
    assert captions_in(tmp_path, contents) == EXPECTED


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (CLEAN.encode("cp1252"), "line 2: not UTF-8"),
        ("image,caption\na.jpg,A café, at night\n", "line 2: more cells than columns"),
        ('image,caption\na.jpg,"A cat\nb.jpg,A dog\n', "quotation mark is left open"),
        ("image,caption\n,A cat\n", "line 2: the caption 'A cat' names no image"),
        ("image,file,caption\na.jpg,b.jpg,A cat\n", "image and file could each name the image"),
        ("image,caption\n", "holds no captions"),
        ("", "not a caption file"),
        ("a.jpg#0\tA cat\nA dog\n", "line 2: expected `name.jpg#0`"),
        ('{"images": [{"id": 1}], ', "line 1, column 25: not valid JSON"),
        ('{"images": [{"id": 1}]}', "found no 'annotations'"),
        ('{"images": [{"id": 1}], "annotations": [{"image_id": 2, "caption": "A"}]}', "belongs to image 2"),
    ],
)
def test_ambiguous_or_broken_captions_name_the_cause(tmp_path, contents, message):
    with pytest.raises(InputError, match=message):
        captions_in(tmp_path, contents)


def test_words_stay_whole_in_any_script():
    assert tokenise("A man’s T-shirt -- 'red', 2_x.") == ["a", "man's", "t-shirt", "red", "2", "x"]
    assert tokenise("एक आदमी घोड़े पर।") == unicodedata.normalize("NFKC", "एक आदमी घोड़े पर").split()


def test_coco_captions(tmp_path):
    images = [{"id": 7, "file_name": "a.jpg"}, {"id": 8, "file_name": "b 2.JPG"}, {"id": 9, "file_name": "none.jpg"}]
    said = [(7, "A café, at night\n"), (8, 'A "bus"'), ("7", "Two men"), (9, None)]
    stored = {"images": images, "annotations": [{"image_id": number, "caption": text} for number, text in said]}
    assert captions_in(tmp_path, json.dumps(stored).encode("utf-8-sig"), "captions.json") == EXPECTED


@pytest.mark.parametrize(("role", "splits"), [("train", ["train", "restval"]), ("val", ["val"]), ("test", ["test"])])
def test_karpathys_file_gives_the_split_for_its_role(tmp_path, role, splits):
    images = [
        {"filepath": "val2014", "filename": f"{split}.jpg", "split": split, "sentences": [{"raw": "A cat."}]}
        for split in ("train", "val", "restval", "test")
    ]
    read = captions_in(tmp_path, json.dumps({"images": images}), "dataset_coco.json", role)
    assert read == [(f"val2014/{split}.jpg", ("A cat.",)) for split in splits]


def test_results_with_two_captions_for_an_image_are_refused(tmp_path):
    (tmp_path / "results.json").write_text(json.dumps([{"image_id": 1, "caption": "A"}] * 2))
    with pytest.raises(InputError, match="image 1 has two captions"):
        read_results(tmp_path / "results.json")


def test_the_three_fixation_formats_agree(tmp_path):
    ours = {"a.jpg": {"width": 6, "height": 4, "sigma": 19, "fixations": [[5, 0, 0], [1.2, 2.9, 1], [6, 0, 1]]}}
    salicon = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 6, "height": 4}],
        "annotations": [{"image_id": 1, "fixations": [[1, 6]]}, {"image_id": 1, "fixations": [[4, 2]]}],
    }
    (tmp_path / "ours.json").write_text(json.dumps(ours))
    (tmp_path / "salicon.json").write_text(json.dumps(salicon))
    gaze = np.array([[(np.uint16(points),)] for points in ([[6, 1]], [], [[2, 4]])], dtype=[("fixations", object)])
    savemat(tmp_path / "a.mat", {"image": "a", "resolution": [4, 6], "gaze": gaze})
    for path in (tmp_path / "ours.json", tmp_path / "salicon.json", tmp_path):
        (image,) = read_fixations(path)
        assert (image.file_name, image.width, image.height, image.sigma) == ("a.jpg", 6, 4, 19)
        assert image.points.tolist() == [[5, 0], [1, 3]]


def test_data_sets_that_reuse_file_names_get_their_own_images(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    for path in (first / "1.jpg", second / "1.jpg", second / "2.jpg"):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert find_files(["1.jpg", "2.jpg"], [first, second]) == [second / "1.jpg", second / "2.jpg"]
    assert find_files(["1.jpg"], [first, second], preferred=1) == [second / "1.jpg"]
    with pytest.raises(InputError, match=r"2 of the images are not in .*\n  3.jpg\n  4.jpg"):
        find_files(["1.jpg", "3.jpg", "4.jpg"], [first, second])


def test_names_from_windows_and_macos_are_found(tmp_path):
    (tmp_path / "reel").mkdir()
    (tmp_path / "reel" / unicodedata.normalize("NFD", "café.jpg")).touch()
    assert find_files(["reel\\café.jpg"], [tmp_path])[0].is_file()
