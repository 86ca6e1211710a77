"""The fake GPU refuses what a real one would, so the other tests here can fail."""

import pytest
import torch

from captioner.backbones import Backbone, int8
from captioner.bridge import captioner as bridge_captioner
from captioner.errors import DeviceError
from captioner.inference import Captioner
from captioner.saliency import base as saliency
from tests.fake_cuda import CPU


def leave_a_tensor_on_the_cpu(patch):
    centre_prior = saliency.centre_prior
    patch.setattr(saliency, "centre_prior", lambda _: centre_prior(CPU))


def give_float32_to_a_half_precision_layer(patch):
    patch.setattr(Backbone, "forward", lambda backbone, pixels: backbone.network(pixels.permute(0, 3, 1, 2).float()))


def choose_the_cpus_8_bit_operators(patch):
    patch.setattr(int8, "available", lambda _: True)


def read_a_value_during_the_search(patch):
    search = bridge_captioner.beam_search
    patch.setattr(bridge_captioner, "beam_search", lambda decoder, prompt: prompt.any() and search(decoder, prompt))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (leave_a_tensor_on_the_cpu, "two different devices|two devices"),
        (give_float32_to_a_half_precision_layer, "type"),
        (choose_the_cpus_8_bit_operators, "no CUDA kernel"),
        (read_a_value_during_the_search, "a CUDA graph can't record"),
    ],
)
@pytest.mark.parametrize("gpu", [False], indirect=True)
def test_a_mistake_in_the_model_is_caught(tiny_default, photographs, gpu, monkeypatch, mistake, message):
    mistake(monkeypatch)
    with pytest.raises((DeviceError, RuntimeError), match=message):
        Captioner.load(tiny_default).describe([photographs["cat"]])


def test_numpy_takes_neither_a_cuda_tensor_nor_bfloat16(gpu):
    tensor = torch.ones(2, device="cuda", dtype=torch.bfloat16)
    with pytest.raises(TypeError, match="cuda"):
        tensor.numpy()
    with pytest.raises(TypeError, match="BFloat16"):
        tensor.cpu().numpy()


def test_every_kind_of_wait_is_counted(gpu):
    tensor = torch.ones(2, device="cuda")
    for waits, wait in enumerate([tensor.tolist, tensor[0].item, tensor.nonzero, lambda: tensor.new_tensor([1])], 1):
        wait()
        assert gpu.waits == waits
