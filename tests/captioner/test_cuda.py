import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from captioner.inference import Captioner
from captioner.training.recipe import load_recipe, parse_override
from captioner.training.run import train
from captioner.training.tasks import TrainingData
from tests.captioner.test_training import LONGER

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("model", ["default", "classic", "gbvs"])
def test_the_gpu_agrees_with_the_cpu(photographs, model):
    images = list(photographs.values())
    on_cpu, on_gpu = (Captioner.load(model, device).describe(images) for device in ("cpu", "cuda"))
    shared_words = []
    for cpu, gpu in zip(on_cpu, on_gpu, strict=True):
        assert np.corrcoef(cpu.saliency.density.ravel(), gpu.saliency.density.ravel())[0, 1] > 0.98
        assert cpu.contents.vector @ gpu.contents.vector > 0.98
        assert cpu.contents.concepts[0].label in [concept.label for concept in gpu.contents.concepts[:3]]
        ours, theirs = set(cpu.caption.text.split()), set(gpu.caption.text.split())
        shared_words.append(len(ours & theirs) / len(ours | theirs))
    assert np.mean(shared_words) > 0.7  # 8 bits there and 16 here can tip a close choice of word


def test_a_replayed_graph_keeps_nothing_of_the_batch_before(photographs):
    captioner, images = Captioner.load(device="cuda"), list(photographs.values())
    first = [each.caption.text for each in captioner.describe(images)]
    assert len(set(first)) == 4
    assert [each.caption.text for each in captioner.describe(images[:0:-1])] == first[:0:-1]


def test_little_memory_gives_smaller_batches_and_all_the_captions(photographs):
    captioner = Captioner.load(device="cuda")
    captioner.describe([photographs["cat"]])
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 150e6
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        described = captioner.describe([photographs["cat"]] * 64)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert ["cat" in each.caption.text for each in described] == [True] * 64
    assert captioner.batch_size < 64


def test_mixed_precision_training_learns(data_set, tmp_path):
    from accelerate.state import AcceleratorState

    AcceleratorState._reset_state(reset_partial_state=True)  # it remembers the CPU of earlier tests
    recipe = load_recipe("debug", [parse_override(setting) for setting in LONGER])
    captions = data_set / "captions.json"
    record = train(
        recipe, TrainingData([captions], captions, [data_set / "images"], tmp_path / "cache"), tmp_path, "cuda"
    )
    assert AcceleratorState().mixed_precision == "bf16"
    AcceleratorState._reset_state(reset_partial_state=True)
    assert record["best"] == pytest.approx(10)  # every caption exact
    assert all(tensor.isfinite().all() for tensor in load_file(tmp_path / "decoder.safetensors").values())
