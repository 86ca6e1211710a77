import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from captioner.checkpoint import PRESETS, fingerprint
from captioner.errors import DeviceError, ModelError
from captioner.images import open_image, resize_pixels
from captioner.inference import Captioner
from captioner.model import Model
from captioner.results import Description
from captioner.scaling import resize_tensor


@pytest.fixture(scope="module", params=["default", "classic"])
def captioner(request):
    return Captioner.load(request.param, "cpu")


def test_the_shipped_model_names_what_it_sees(captioner, photographs):
    cat, coffee = captioner.describe([photographs["cat"], photographs["coffee"]])
    assert "cat" in cat.caption.text
    assert "cup" in coffee.caption.text
    assert [word.text for word in cat.caption.words] == cat.caption.text.lower().rstrip(".").split()
    assert 0 < cat.caption.confidence < 1


def test_saliency_and_attention_follow_the_subject(captioner, photographs):
    pictures = [Image.new("RGB", (640, 360), "tan") for _ in range(2)]
    for picture, left in zip(pictures, (20, 380), strict=True):
        picture.paste(photographs["cat"].resize((240, 160)), (left, 100))
    for description, side in zip(captioner.describe(pictures), (0, 1), strict=True):
        (word,) = [word for word in description.caption.words if word.text in ("cat", "cat's")]
        for x, _, width, _ in (description.saliency.regions[0].box, word.box):
            assert round(x + width / 2) == side


def test_blank_frames_get_no_caption_and_dark_ones_do(captioner, photographs):
    tape_noise = np.random.default_rng(0).normal(16, 6, (576, 720, 3)).clip(0, 255).astype(np.uint8)
    blanks = [Image.new("RGB", (64, 48), colour) for colour in ("black", "white", "blue")] + [
        Image.fromarray(tape_noise)
    ]
    *nothing, dark = captioner.describe([*blanks, photographs["cat"].point(lambda level: level // 6)])
    assert nothing == [Description(None, None)] * 4
    assert "cat" in dark.caption.text


@pytest.mark.parametrize("model", ["default", "classic"])
def test_a_caption_is_the_same_alone_and_in_a_batch(model, photographs, float32):
    captioner = Captioner.load(model, "cpu", contents=False)
    together = captioner.describe(list(photographs.values()))
    alone = [captioner.describe([photograph])[0] for photograph in photographs.values()]
    assert [each.caption.text for each in alone] == [each.caption.text for each in together]


def test_running_out_of_memory_halves_the_batch(photographs, monkeypatch):
    run, sizes, room = Model.__call__, [], 2

    def run_in_little_memory(model, pixels, **flags):
        sizes.append(len(pixels))
        if len(pixels) > room:
            raise torch.OutOfMemoryError
        return run(model, pixels, **flags)

    monkeypatch.setattr(Model, "__call__", run_in_little_memory)
    captioner = Captioner.load("centre", "cpu", captions=False, contents=False)
    assert all(each.saliency for each in captioner.describe([photographs["cat"]] * 7))
    assert sizes == [7, 4, 2, 2, 2, 1]
    room = 0
    with pytest.raises(DeviceError, match="even one image"):
        captioner.describe([photographs["cat"]] * 2)


@pytest.mark.parametrize("name", ["cuda:99", "gpu"])
def test_a_device_that_is_not_there_is_named(name):
    with pytest.raises(DeviceError, match=name):
        Captioner.load(device=name)


def test_images_open_upright_and_in_eight_bit_colour(tmp_path):
    grey = np.uint8([[0, 100, 200], [50, 150, 250]])
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(grey)).save(tmp_path / "phone.png", exif=exif)
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "scan.tiff")
    Image.fromarray((grey * (1023 / 255)).round().astype(np.uint16)).save(tmp_path / "ten bits.tiff")
    Image.fromarray(grey / np.float32(255)).save(tmp_path / "float.tiff")
    Image.fromarray(np.dstack([np.zeros_like(grey), 255 - grey])).save(tmp_path / "cutout.png")
    for path in tmp_path.iterdir():
        assert np.array_equal(open_image(path), np.dstack([grey] * 3)), path.name


def test_the_shipped_heads_are_small():
    files = list((PRESETS / "default").glob("*.safetensors"))
    assert len(files) >= 2
    assert sum(file.stat().st_size for file in files) <= 35_000_000


def test_the_fingerprint_follows_the_heads_and_not_their_place(tmp_path):
    shutil.copytree(PRESETS / "default", tmp_path, dirs_exist_ok=True)
    assert fingerprint(str(tmp_path)) == fingerprint("default") != fingerprint("gbvs")
    spec = json.loads((tmp_path / "bridge.json").read_text())
    (tmp_path / "bridge.json").write_text(json.dumps({**spec, "config": {**spec["config"], "beam_width": 9}}))
    assert fingerprint(str(tmp_path)) != fingerprint("default")


@pytest.mark.parametrize(
    ("file", "contents", "message"),
    [
        ("bridge.safetensors", "version https://git-lfs", "can't read the weights"),
        ("bridge.json", "{", "doesn't describe a model head"),
        ("saliency.json", '{"format_version": 2}', "from a newer shotscribe"),
    ],
)
def test_a_damaged_checkpoint_is_named(tmp_path, file, contents, message):
    shutil.copytree(PRESETS / "default", tmp_path, dirs_exist_ok=True)
    (tmp_path / file).write_text(contents)
    with pytest.raises(ModelError, match=message):
        Captioner.load(str(tmp_path))


def test_scaling_on_a_device_gives_the_pixels_that_pillow_does(photographs):
    ours = resize_tensor(torch.tensor(np.asarray(photographs["coffee"])), (224, 168)).numpy()
    assert np.abs(ours.astype(int) - resize_pixels(photographs["coffee"], (224, 168))).mean() < 0.3


def test_loading_imports_neither_torchs_compiler_nor_transformers():
    """Each takes longer to import than the model takes to load."""
    script = """
import sys, torch
from captioner.backbones.siglip import BASE_CONFIG, SiglipImageTower, SiglipTextTower
from captioner.bridge.language_model import SMOLVLM, LanguageModel, language_model_folder, read_config
import captioner.inference
with torch.device("meta"):
    SiglipImageTower(BASE_CONFIG, [12]), SiglipTextTower(BASE_CONFIG)
    LanguageModel(read_config(language_model_folder(SMOLVLM)), 9)
print(*{"torch._dynamo", "transformers"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
