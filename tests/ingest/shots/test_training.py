import json
import zipfile

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file

from ingest.shots.features import FeatureExtractor, FrameFeatures
from ingest.shots.network import Network
from ingest.shots.network_detector import shipped_network
from ingest.shots.training import fit, textures
from ingest.shots.training.__main__ import main
from tests.ingest.films import ASTRONAUT, CAT, COFFEE, ROCKET, take, view, write


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("material")
    for name in (CAT, ROCKET, ASTRONAUT, COFFEE):
        Image.fromarray(view(name)).save(folder / name)
    clips = [{"file": name, "excerpt_of_edited": name == "excerpt.mp4"} for name in ("a.mp4", "b.mp4", "excerpt.mp4")]
    for clip in clips:
        write(folder / clip["file"], take(CAT, 8))
    (folder / "manifest.json").write_text(json.dumps({"clips": clips}))
    main(["pack", "--clips", str(folder), "--photographs", str(folder), "--out", str(folder / "material.zip")])
    return folder / "material.zip"


def shipped_in_torch():
    return Network({name: torch.from_numpy(weight) for name, weight in shipped_network().weights.items()}, torch)


def test_excerpts_of_the_test_clips_are_left_out(packed):
    groups = {name.rpartition("/")[0] for name in zipfile.ZipFile(packed).namelist()}
    assert groups == {"train/photographs", "val/photographs", "train/clip a.mp4", "val/clip b.mp4"}


def test_the_command_writes_weights_of_the_shipped_shape(packed, tmp_path, capsys):
    recipe = ["--scenes", "1", "--edits", "3", "--steps", "2", "--batch", "1"]
    main(["fit", str(packed), "--out", str(tmp_path / "weights.safetensors"), *recipe])
    weights = load_file(tmp_path / "weights.safetensors")
    assert {name: w.shape for name, w in weights.items()} == {n: w.shape for n, w in shipped_network().weights.items()}
    assert all(np.isfinite(weight).all() for weight in weights.values())
    assert weights["cell1.bias"].any()  # it starts at zero
    assert "held-out edits: F1" in capsys.readouterr().out


def test_composed_labels_agree_with_the_shipped_network(packed):
    torch.manual_seed(0)
    dataset = fit.make_dataset(textures.load(packed, "train", torch.device("cpu")), scenes=5, count=8)
    assert fit.validate(shipped_in_torch(), dataset).f1 > 0.8


def test_numpy_runs_what_torch_trained():
    frames = np.stack(take(CAT, 60, (48, 32)) + take(COFFEE, 60, (48, 32))) / np.float32(255)
    in_torch = shipped_in_torch()(FrameFeatures(*FeatureExtractor(torch)(torch.from_numpy(frames))))
    np.testing.assert_allclose(shipped_network()(FeatureExtractor()(frames)), in_torch, atol=0.02)


def test_a_recipe_too_small_to_run_is_refused(packed, tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["fit", str(packed), "--out", str(tmp_path / "weights.safetensors"), "--edits", "1"])
    assert "at least 3" in capsys.readouterr().err
