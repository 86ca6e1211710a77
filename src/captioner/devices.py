"""Chooses a device that works, reports a GPU's failures, and records CUDA graphs."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn import functional as F

from captioner.errors import DeviceError

logger = logging.getLogger(__name__)

Function = Callable[..., dict[str, Tensor]]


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


class CudaGraph:
    """A function recorded once for inputs of one shape, and replayed with a single launch.

    Beam search is a thousand tiny kernels, which take Python longer to launch than the GPU to run.
    """

    def __init__(self, function: Function, examples: Sequence[Tensor]) -> None:
        self.inputs = [example.clone() for example in examples]
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.device(examples[0].device):
            function(*self.inputs)  # libraries allocate and choose kernels on first use, which can't be recorded
            with torch.cuda.graph(self.graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
                self.outputs = function(*self.inputs)

    def __call__(self, *batches: Tensor) -> dict[str, Tensor]:
        """Replay the graph on batches up to the recorded size. The next call overwrites the outputs."""
        for recorded, batch in zip(self.inputs, batches, strict=True):
            recorded[: len(batch)] = batch
        self.graph.replay()
        return {name: output[: len(batches[0])] for name, output in self.outputs.items()}
