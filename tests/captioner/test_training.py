import json
import shutil
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from captioner.errors import InputError
from captioner.heads import load_decoder
from captioner.training import loop
from captioner.training.recipe import load_recipe, parse_override, recipe_names
from tests.captioner.conftest import CAPTIONS

SMALL = ("backbone.size=[56,56]", "backbone.layers=[12]")
LONGER = ("decoder.dropout=0", "training={max_steps=0, epochs=60, patience=60, batch_size=12, learning_rate=0.01}")


def arguments(recipe, out, *settings, data="captions.json", images="images"):
    changes = [part for setting in settings for part in ("--set", setting)]
    return ["train", recipe, "--train", data, "--val", data, "--images", images, "--out", str(out), "--json", *changes]


@pytest.fixture
def train(command):
    def run(*given, flags=(), **files):
        status, output, errors = command(*arguments(*given, **files), *flags)
        assert status == 0, errors
        return json.loads(output)

    return run


def caption(command, model, image):
    return json.loads(command("caption", image, "--model", model, "--json")[1])[0]["caption"]


def test_the_debug_recipe_takes_ten_steps_and_leaves_a_checkpoint(train, tmp_path):
    assert train("debug", tmp_path)["steps"] == 10
    names = {"decoder.json", "decoder.safetensors", "decoder.training.json", "saliency.json", "loss.png"}
    assert {path.name for path in tmp_path.iterdir()} == names
    assert {tensor.dtype for tensor in load_file(tmp_path / "decoder.safetensors").values()} == {torch.float16}


@pytest.mark.parametrize(("kind", "saliency"), [("soft", "uniform"), ("guided", "centre"), ("boosted", "gbvs")])
def test_each_decoder_learns_to_tell_the_photographs_apart(command, train, tmp_path, kind, saliency):
    train("debug", tmp_path, f"decoder.kind={kind}", *LONGER, flags=["--saliency-from", saliency])
    assert caption(command, tmp_path, "images/cat0.png") == "A tabby cat with green eyes."
    assert caption(command, tmp_path, "images/rocket0.png") == "A rocket on its launch pad."


@pytest.mark.parametrize(("recipe", "settings"), [("sam", ["training.batch_size=2", "saliency.width=16"]), ("elm", [])])
def test_each_saliency_predictor_learns_to_beat_the_centre(command, train, tmp_path, recipe, settings):
    train(recipe, tmp_path, "backbone.size=[112,112]", "backbone.layers=[12]", *settings, data="fixations.json")
    scoring = ["--fixations", "fixations.json", "--images", "images", "--model", tmp_path, "--against", "centre"]
    scores = json.loads(command("eval", *scoring, "--json")[1])
    assert list(scores) == ["AUC_Judd", "sAUC", "NSS", "CC", "SIM", "KL", "difference"]
    assert scores["difference"]["NSS"]["low"] > 0.5


def test_any_backbone_goes_with_any_saliency(command, train, tmp_path):
    train("shuffled", tmp_path / "shuffled", data="fixations.json")
    resnet = ("backbone.kind=resnet50", "backbone.layers=[4]", "decoder.grid=[2,2]")
    train("debug", tmp_path / "both", *resnet, *LONGER, flags=["--saliency-from", tmp_path / "shuffled"])
    shutil.rmtree(tmp_path / "shuffled")  # the checkpoint is whole without it
    assert caption(command, tmp_path / "both", "images/coffee0.png") == "A cup of coffee on a saucer."


def test_ground_truth_maps(command, train, tmp_path, monkeypatch):
    status, _, errors = command(*arguments("debug", tmp_path), "--saliency-from", "truth")
    assert (status, "have no fixations in --maps" in errors) == (1, True)
    train("debug", tmp_path, *LONGER, flags=["--saliency-from", "truth", "--maps", "fixations.json"])
    monkeypatch.setenv("PATH", "")  # METEOR is slow to start
    scoring = ["--references", "captions.json", "--images", "images", "--model", tmp_path, "--maps", "fixations.json"]
    assert json.loads(command("eval", *scoring, "--json")[1])["ROUGE_L"] == 1
    assert "reads measured fixations" in command("caption", "images/cat0.png", "--model", tmp_path)[2]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("killed_at", [3, 4])
@pytest.mark.parametrize(
    ("recipe", "data", "settings"),
    [("debug", "captions.json", []), ("sam", "fixations.json", [*SMALL, "saliency.width=8", "training.max_steps=10"])],
)
def test_a_resumed_run_equals_an_unbroken_one(train, tmp_path, monkeypatch, recipe, data, settings, killed_at):
    unbroken = train(recipe, tmp_path / "unbroken", *settings, data=data)
    update, steps = loop.Trainer._update, []

    def update_or_die(trainer, batch, step):
        steps.append(step)
        if steps.count(killed_at) == 1 and step == killed_at:
            raise Killed
        return update(trainer, batch, step)

    monkeypatch.setattr(loop, "SAVE_EVERY_S", -1)
    monkeypatch.setattr(loop.Trainer, "_update", update_or_die)
    with pytest.raises(Killed):
        train(recipe, tmp_path / "resumed", *settings, data=data)
    assert train(recipe, tmp_path / "resumed", *settings, data=data) == unbroken
    assert steps == [*range(killed_at + 1), *range(killed_at, unbroken["steps"])]
    for path in (tmp_path / "unbroken").iterdir():
        assert (tmp_path / "resumed" / path.name).read_bytes() == path.read_bytes(), path.name


def test_two_processes_train_the_same_model_as_one(train, tmp_path):
    settings = ("decoder.dropout=0", "training.epochs=2")
    alone = train("debug", tmp_path / "one", *settings)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    command = [
        *torchrun,
        "--master-addr=127.0.0.1",
        "-m",
        "captioner",
        *arguments("debug", tmp_path / "two", *settings),
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["steps"] == alone["steps"] == 4
    one, two = (load_file(tmp_path / name / "decoder.safetensors") for name in ("one", "two"))
    torch.testing.assert_close(two, one, atol=5e-4, rtol=2e-3)


def test_training_stops_when_validation_stalls_and_keeps_the_best_epoch(train, tmp_path):
    record = train("debug", tmp_path, *LONGER, "training.patience=8")
    assert len(record["scores"]) == record["scores"].index(record["best"]) + 1 + 8 < 60


def test_self_critical_training_raises_cider(train, tmp_path):
    before = train("debug", tmp_path / "rough", "training.max_steps=6")
    tuning = ("training.epochs=25", "training.patience=25", "training.learning_rate=3e-3", "training.batch_size=6")
    after = train("self-critical", tmp_path / "tuned", *tuning, flags=["--start-from", tmp_path / "rough"])
    assert after["scores"][-1] > before["best"] + 0.5


def test_fine_tuning_the_shipped_model_teaches_it_new_words(command, train, tmp_path):
    own = {**CAPTIONS, "rocket": "a Falcon awaits liftoff at Canaveral"}
    rows = [f"{name}{margin}.png;{text}" for name, text in own.items() for margin in (0, 15, 30)]
    (tmp_path / "own.csv").write_text("\r\n".join(["Image;Caption", *rows]), encoding="utf-8-sig")
    train("finetune", tmp_path / "own", "training.batch_size=4", data=tmp_path / "own.csv")
    known = load_decoder("default").spec.words
    assert "canaveral" not in known
    assert load_decoder(str(tmp_path / "own")).spec.words[: len(known)] == known
    assert caption(command, tmp_path / "own", "images/rocket0.png") == "A falcon awaits liftoff at canaveral."


def test_broken_images_are_all_named_before_any_is_encoded(command, data_set, tmp_path):
    images = shutil.copytree(data_set / "images", tmp_path / "images")
    (images / "coffee30.png").write_bytes((images / "coffee30.png").read_bytes()[:2000])
    (images / "cat0.png").write_text("<html>Not found</html>")
    status, _, errors = command(*arguments("debug", tmp_path / "out", images=images), "--cache", tmp_path / "cache")
    assert status == 1
    assert all(part in errors for part in ("2 of the images", "coffee30.png", "cat0.png"))
    assert not (tmp_path / "cache").exists()


def test_a_finished_run_is_never_overwritten(command, train, tmp_path):
    first = train("debug", tmp_path)
    written = (tmp_path / "decoder.safetensors").stat().st_mtime_ns
    assert train("debug", tmp_path) == first
    status, _, errors = command(*arguments("debug", tmp_path, "training.seed=1"))
    assert (status, "choose another --out" in errors) == (1, True)
    assert (tmp_path / "decoder.safetensors").stat().st_mtime_ns == written


@pytest.mark.parametrize("name", recipe_names())
def test_every_recipe_loads_and_is_documented(name):
    from tests.needs import ROOT

    assert load_recipe(name).training.epochs > 0
    assert f"`{name}`" in (ROOT / "docs/models.md").read_text()


def test_a_recipe_file_extends_a_named_one(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "paper-a-salicon"\r\n[backbone]\r\nkind = "vgg16"', "utf-8-sig")
    recipe = load_recipe(str(tmp_path / "mine.toml"), [parse_override("training.seed=3")])
    assert (recipe.backbone.layers, recipe.backbone.size, recipe.training.seed) == ((5,), (480, 640), 3)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("training.epoch=3", "training.epoch: Unexpected setting"),
        ("training.epochs=0", "training.epochs: Input should be greater than 0"),
        ("decoder.kind=hard", "'soft', 'guided' or 'boosted'"),
        ("decoder.width=0", "width must be above 0"),
        ("decoder.dropout=1.5", "dropout must be"),
        ("backbone.layers=[12,6]", "layers must rise"),
        ("saliency.kind=sam", "one of the tables"),
        ("start_from=default", "decoder.width is 256, but default has 384"),
        ("epochs", "--set takes KEY=VALUE"),
    ],
)
def test_a_wrong_setting_is_named(setting, message):
    with pytest.raises(InputError, match=message):
        load_recipe("guided", [parse_override(setting)])
