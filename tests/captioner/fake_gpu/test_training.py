"""Each trainer takes steps, validates and saves on a fake GPU. Only the backward pass itself is left out."""

import math

import pytest
import torch
from accelerate.state import AcceleratorState, PartialState

from captioner.training.recipe import load_recipe, parse_override
from captioner.training.run import train
from captioner.training.tasks import TrainingData
from tests.captioner.fake_gpu.conftest import LABELS

BACKBONE = "backbone={kind='siglip2', source='TINY/siglip', size=[64,64], layers=[1,2]}"
DECODER = "decoder={grid=[3,3], max_words=3}"
TASKS = {
    "sam": ("sam", BACKBONE, "saliency.width=8"),
    "elm": ("elm", BACKBONE),
    "shuffled": ("shuffled",),
    "guided": ("debug", BACKBONE, DECODER),
    "boosted": ("debug", BACKBONE, DECODER, "decoder.kind=boosted"),
    "self-critical": ("debug", BACKBONE, DECODER, "training.self_critical_samples=2"),
    "resnet": ("debug", DECODER, "backbone={kind='resnet50', layers=[3,4], size=[32,32]}"),
    "concepts": ("concepts", BACKBONE, "concepts={grid=[2,2], width=16}", "training.min_word_count=1"),
    "tagger": ("tagger", BACKBONE, "training.labels=OUT/lines.txt"),
    "bridge": (
        *("bridge", BACKBONE, "saliency_from=TINY", "bridge={language_model='TINY/smolvlm', width=16, max_tokens=6}"),
        "training={compile=false, labels='OUT/lines.txt', sentences='OUT/lines.txt'}",
    ),
    "finetune-bridge": ("finetune-bridge", "start_from=TINY"),
}


@pytest.fixture(autouse=True)
def _fresh_accelerator(monkeypatch):
    monkeypatch.setattr("captioner.training.run.plot_progress", lambda *_: None)
    monkeypatch.setattr(PartialState, "default_device", torch.device("cuda"))
    AcceleratorState._reset_state(reset_partial_state=True)  # it remembers the device of earlier tests
    yield
    AcceleratorState._reset_state(reset_partial_state=True)


@pytest.mark.parametrize(
    ("task", "gpu"), [*((task, True) for task in TASKS), ("guided", False), ("bridge", False)], indirect=["gpu"]
)
def test_a_trainer_runs(tiny_default, data_set, tmp_path, task, gpu):
    (tmp_path / "lines.txt").write_text("\n".join(["cat", *LABELS]))
    name, *settings = (each.replace("TINY", tiny_default).replace("OUT", str(tmp_path)) for each in TASKS[task])
    recipe = load_recipe(name, [*map(parse_override, [*settings, "training={max_steps=2, batch_size=6}"])])
    file = data_set / ("fixations.json" if recipe.saliency else "captions.json")
    record = train(recipe, TrainingData([file], file, [data_set / "images"], tmp_path / "cache"), tmp_path / "out")

    assert math.isfinite(record["best"])
    assert (tmp_path / f"out/{recipe.head}.safetensors").is_file()
    assert AcceleratorState().device.type == "cuda"
    assert (torch.bfloat16 in gpu.products) == (torch.cuda.is_bf16_supported(False) and task not in ("elm", "shuffled"))
