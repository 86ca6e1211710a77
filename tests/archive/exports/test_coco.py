import io
import subprocess
import sys
from zipfile import ZipFile

import pytest
from PIL import Image
from pycocotools.coco import COCO

from archive.errors import InvalidInput
from captioner.data.captions import read_captions
from captioner.data.files import find_files
from tests.archive.exports.special_characters import KEY, TEXT
from tests.sidecars import add_video, edit, shot, write_sidecar


@pytest.fixture
def unpacked(exported, tmp_path):
    def unpack(*keys):
        ZipFile(io.BytesIO(exported("coco", *keys))).extractall(tmp_path / "set")
        return tmp_path / "set"

    return unpack


def correct_eleven(archive):
    add_video(archive, "a.mp4", ["A dog."] * 11)
    for number in range(11):
        edit(archive, "a.mp4", 2 * number, caption=f"Tram number {number} in the rain.")


def test_corrections_alone_are_split_for_training_with_their_images(archive, unpacked):
    correct_eleven(archive)
    edit(archive, "a.mp4", 0, caption="", note="Only a note")
    folder = unpacked("a.mp4", KEY, "bare.mp4")
    train, val = (read_captions(folder / f"{role}.json", role) for role in ("train", "val"))
    assert (len(train), len(val), len({image.id for image in train + val})) == (9, 2, 11)
    assert len(find_files([image.file_name for image in train + val], [folder / "images"])) == 11
    whole = COCO(folder / "captions.json")
    (image,) = [image for image in whole.imgs.values() if image["key"] == KEY]
    assert [each["caption"] for each in whole.imgToAnns[image["id"]]] == [TEXT]


def test_black_bars_are_cut_off_and_one_correction_serves_both_parts(archive, unpacked):
    sidecar = archive.read_sidecar(KEY)
    sidecar.shots[1].keyframes[0].picture_box = (0.125, 0, 0.75, 1)
    write_sidecar(archive, sidecar)
    folder = unpacked(KEY)
    (image,) = read_captions(folder / "train.json", "train")
    assert read_captions(folder / "val.json", "val") == [image]
    with Image.open(folder / "images" / image.file_name) as picture:
        assert picture.size == (120, 90)


def test_a_caption_is_never_paired_with_a_picture_that_its_author_did_not_see(archive, unpacked):
    edit(archive, "bare.mp4", 0, caption="A bus.")
    edit(archive, "bare.mp4", 2, caption="A tram.")
    add_video(archive, "bare.mp4", [shot(seconds=4)])
    assert [image.captions for image in read_captions(unpacked("bare.mp4") / "train.json", "train")] == [("A tram.",)]


def test_without_corrections_there_is_no_data_set(exported):
    with pytest.raises(InvalidInput, match="nothing to train on"):
        exported("coco", "bare.mp4")


@pytest.mark.soak
def test_the_shipped_model_is_fine_tuned_on_an_export(archive, unpacked):
    correct_eleven(archive)
    folder = unpacked("a.mp4", KEY)
    data = ["--train", "train.json", "--val", "val.json", "--images", "images", "--cache", "cache"]
    command = [sys.executable, "-m", "captioner", "train", "finetune", *data, "--set", "training.epochs=1"]
    subprocess.run([*command, "--out", "ours"], cwd=folder, check=True)
    assert '"tram"' in (folder / "ours/decoder.json").read_text()
