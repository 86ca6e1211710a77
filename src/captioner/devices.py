"""Chooses a device that works, and reports a GPU's failures."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.nn import functional as F

from captioner.errors import DeviceError

logger = logging.getLogger(__name__)


def choose_device(name: str) -> torch.device:
    """Return the device called `name`, once a small kernel has run on it. Raises `DeviceError` if that fails.

    `auto` is CUDA where that works, and else the CPU, with a warning if a GPU was found but failed.
    """
    if name != "auto":
        if cause := _kernel_failure(name):
            raise DeviceError(f"can't use the device {name!r} (try auto, cpu, cuda or cuda:1): {cause}")
        return torch.device(name)
    if torch.cuda.is_available():
        if not (cause := _kernel_failure("cuda")):
            return torch.device("cuda")
        logger.warning("The GPU can't run a test kernel, so the CPU is used: %s", cause)
    return torch.device("cpu")


def _kernel_failure(name: str) -> str | None:
    """Run a matrix product and a convolution, and return the cause if they fail.

    A GPU can be listed, and allocate memory, while torch lacks kernels for it, or cuBLAS or cuDNN is missing.
    """
    try:
        ones = torch.ones(2, 8, 8, 8, device=torch.device(name))
        F.conv2d(ones @ ones, ones).sum().item()  # reading the result waits for asynchronous errors
    except (AssertionError, ImportError, OSError, RuntimeError) as error:  # a CPU build of torch asserts
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


@contextmanager
def gpu_errors(device: torch.device) -> Iterator[None]:
    """Turn a `RuntimeError` on a GPU into a `DeviceError`. cuBLAS and cuDNN raise nothing more precise."""
    try:
        yield
    except RuntimeError as error:
        if device.type == "cpu":
            raise
        raise DeviceError(f"the GPU failed: {error}") from error
