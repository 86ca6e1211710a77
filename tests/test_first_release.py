"""What the first release stored and offered still works. It wrote everything in first_release/, which never changes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from PIL import Image
from skimage import data

import captioner.cli
import shotscribe.cli
from captioner.backbones import int8
from captioner.errors import CaptionerError
from captioner.inference import Captioner
from shotscribe.searching import IndexedArchive
from shotscribe.settings import Settings
from shotscribe.web.app import create_app
from shotscribe.web.state import Limits, ServerState

STORED = Path(__file__).with_name("first_release")
INTERFACE = json.loads((STORED / "interface.json").read_bytes())


@pytest.fixture
def run(tmp_path):
    """Runs the command on a copy of the stored archive, whose video has the address and date on record."""
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    os.utime(tmp_path / "videos/sample.mp4", (1_700_000_000, 1_700_000_000))
    for record in (tmp_path / "annotations").rglob("*.json"):
        record.write_text(record.read_text().replace("file:///tmp/archive", tmp_path.as_uri()))
    command = Path(sys.executable).with_name("shotscribe")
    return lambda *arguments: json.loads(subprocess.check_output([command, *arguments, "--json"], cwd=tmp_path))


def test_its_archive_opens_whole_and_is_current(run, tmp_path):
    stored = json.loads((tmp_path / "annotations/sidecars/sample.mp4.json").read_bytes())
    sidecar = shotscribe.open_archive(tmp_path / "annotations").sidecar("sample.mp4")
    assert sidecar.model_dump(mode="json", exclude_unset=True) == stored
    assert run("status") == {"done": 1, "running": 0, "waiting": 0, "failed": []}
    assert run("reannotate", "--dry-run", "--model", "classic")["outdated"] == []
    assert run("search", "kitten")["hits"][0]["start_s"] == 0  # only its vector can tell


def test_the_new_models_replace_its_results_from_the_stored_keyframes(run, tmp_path):
    archive = shotscribe.open_archive(tmp_path / "annotations")
    before = archive.sidecar("sample.mp4")
    assert run("reannotate")["done"][0]["stages"] == ["captions", "concepts", "scenes"]
    after = archive.sidecar("sample.mp4")
    assert [shot.id for shot in after.shots] == [shot.id for shot in before.shots]
    assert [frame.image for frame in after.keyframes()] == [frame.image for frame in before.keyframes()]
    assert after.vectors.encoder != before.vectors.encoder
    assert run("search", "Rakete")["hits"][0]["start_s"] == 2


def test_its_checkpoint_gives_the_same_captions_and_takes_its_missing_head_from_classic(monkeypatch):
    monkeypatch.setattr(int8, "available", lambda _: False)  # 8-bit rounding differs among CPUs, in both releases
    model = Captioner.load(model=str(STORED / "checkpoint"), device="cpu")
    cat, coffee = model.describe([Image.fromarray(data.cat()), Image.fromarray(data.coffee())])
    assert (cat.caption.text, coffee.caption.text) == ("Cat a tabby.", "One cup coffee.")
    assert (cat.contents.concepts[0].label, cat.contents.vector.shape) == ("cat", (384,))


def test_a_program_written_for_it_runs():
    (description,) = Captioner.load(model="default", device="auto").describe([Image.fromarray(data.cat())])
    caption, saliency, concept = description.caption, description.saliency, description.contents.concepts[0]
    assert "cat" in caption.text
    assert [word.text for word in caption.words] == caption.text.lower().removesuffix(".").split()
    assert saliency.render((30, 20)).size == (30, 20)
    shares = (caption.confidence, caption.words[0].salient_share, saliency.regions[0].mass, concept.score)
    assert all(0 <= share <= 1 for share in (*shares, concept.prominence, *caption.words[0].box))
    with pytest.raises(CaptionerError, match="neither a checkpoint folder nor a preset"):
        Captioner.load(model="nowhere")


@pytest.mark.parametrize(("program", "app"), [("shotscribe", shotscribe.cli.app), ("captioner", captioner.cli.app)])
def test_its_commands_and_flags_remain(program, app):
    commands = typer.main.get_command(app).commands
    for name, flags in INTERFACE[program].items():
        assert set(flags) <= {flag for each in commands[name].params for flag in each.opts + each.secondary_opts}


def test_its_settings_and_routes_remain(tmp_path):
    assert set(INTERFACE["settings"]) <= Settings.model_fields.keys()
    source = IndexedArchive(Settings(annotations=str(tmp_path), uploads=True))
    paths = create_app(ServerState(source, Limits())).openapi()["paths"]
    for route, parameters in INTERFACE["routes"].items():
        method, path = route.split()
        assert set(parameters) <= {each["name"] for each in paths[path][method.lower()].get("parameters", [])}
