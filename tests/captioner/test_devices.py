from unittest.mock import Mock

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from captioner.devices import choose_device, gpu_errors
from captioner.errors import DeviceError
from captioner.inference import Captioner
from captioner.pooling import average_pool


@pytest.fixture
def fake_gpu(monkeypatch):
    """A GPU that is listed and allocates memory, which is really the CPU's."""
    ones = torch.ones
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: ones(*shape))


def test_auto_takes_a_gpu_that_runs_a_kernel(fake_gpu, caplog):
    assert choose_device("auto").type == "cuda"
    assert not caplog.text


def test_a_gpu_without_kernels_gives_the_cpu_for_auto_and_an_error_for_cuda(fake_gpu, monkeypatch, caplog):
    monkeypatch.setattr(F, "conv2d", Mock(side_effect=RuntimeError("CUDA error: no kernel image\nFor debugging…")))
    assert choose_device("auto").type == "cpu"
    assert caplog.messages == ["The GPU can't run a test kernel, so the CPU is used: CUDA error: no kernel image"]
    with pytest.raises(DeviceError, match="no kernel image"):
        choose_device("cuda")


def test_a_device_that_allocates_but_cannot_compute_is_refused():
    with pytest.raises(DeviceError, match="'meta'"):
        choose_device("meta")


@pytest.mark.parametrize(("device", "expected"), [("cuda", DeviceError), ("cpu", RuntimeError)])
def test_only_a_gpus_runtime_errors_are_the_devices_fault(device, expected):
    with pytest.raises(expected, match="cuBLAS"), gpu_errors(torch.device(device)):
        raise RuntimeError("cuBLAS")


@pytest.mark.parametrize("shape", [(2, 64, 64), (2, 3, 16, 16), (2, 3, 14, 21), (1, 3, 30, 40), (1, 4, 4), (1, 1, 1)])
@pytest.mark.parametrize("size", [(7, 7), (8, 5), (24, 24)])
def test_pooling_equals_torchs_adaptive_pooling(shape, size):
    maps = torch.randn(shape)
    assert_close(average_pool(maps, size), F.adaptive_avg_pool2d(maps, size))


@pytest.mark.parametrize("model", ["default", "gbvs"])
def test_no_model_needs_the_pooling_that_mps_lacks(model, photographs, monkeypatch):
    pool = F.adaptive_avg_pool2d

    def pool_as_on_mps(maps, size):
        assert (maps.shape[-2] % size[0], maps.shape[-1] % size[1]) == (0, 0)
        return pool(maps, size)

    monkeypatch.setattr(F, "adaptive_avg_pool2d", pool_as_on_mps)
    (description,) = Captioner.load(model, "cpu").describe([photographs["cat"]])
    assert "cat" in description.caption.text
