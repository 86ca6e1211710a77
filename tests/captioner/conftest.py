import json

import pytest
from PIL import Image
from skimage import data

CAPTIONS = {
    "cat": "a tabby cat with green eyes",
    "rocket": "a rocket on its launch pad",
    "astronaut": "an astronaut in an orange suit",
    "coffee": "a cup of coffee on a saucer",
}
SALIENT_POINTS = {"cat": (0.4, 0.4), "rocket": (0.5, 0.5), "astronaut": (0.43, 0.24), "coffee": (0.48, 0.35)}


@pytest.fixture(scope="session")
def photographs():
    return {name: Image.fromarray(getattr(data, name)()) for name in CAPTIONS}


@pytest.fixture(scope="session")
def data_set(photographs, tmp_path_factory):
    """A folder with three crops of each photograph, their captions and made-up fixations.

    four.json has the captions of one crop of each, for the slow default model.
    """
    folder = tmp_path_factory.mktemp("data")
    (folder / "images").mkdir()
    images, annotations, fixations = [], [], {}
    for name, photograph in photographs.items():
        for margin in (0, 15, 30):
            file_name, number = f"{name}{margin}.png", len(images)
            crop = photograph.crop((margin, margin, photograph.width - margin, photograph.height - margin))
            crop.resize((120, 90)).save(folder / "images" / file_name)
            images.append({"id": number, "file_name": file_name})
            annotations.append({"image_id": number, "caption": CAPTIONS[name]})
            x, y = round(SALIENT_POINTS[name][0] * 120), round(SALIENT_POINTS[name][1] * 90)
            points = [[x + shift, y - shift, 0] for shift in (-2, 0, 3)]
            fixations[file_name] = {"width": 120, "height": 90, "sigma": 5, "fixations": points}
    (folder / "captions.json").write_text(json.dumps({"images": images, "annotations": annotations}))
    (folder / "four.json").write_text(json.dumps({"images": images[::3], "annotations": annotations[::3]}))
    (folder / "fixations.json").write_text(json.dumps(fixations))
    return folder


@pytest.fixture
def float32(monkeypatch):
    """Turns off reduced precision, in which the last bit of a sum can decide between two close captions."""
    monkeypatch.setattr("captioner.backbones.precision.has_bfloat16", lambda _: False)
    monkeypatch.setattr("captioner.backbones.int8.available", lambda _: False)


@pytest.fixture
def command(data_set, monkeypatch, capsys):
    """Runs `captioner` in this process; gives its exit status, output and error output."""
    from captioner.cli import main

    monkeypatch.setenv("CAPTIONER_CACHE", str(data_set / "cache"))
    monkeypatch.setenv("SHOTSCRIBE_DEVICE", "cpu")
    monkeypatch.chdir(data_set)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["captioner", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        output, errors = capsys.readouterr()
        status = stop.value.code
        return (1, output, errors + status) if isinstance(status, str) else (status, output, errors)

    return run
