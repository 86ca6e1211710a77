"""Choosing a device, and running on a GPU without waiting for Python."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from captioner.errors import DeviceError

Function = Callable[..., dict[str, Tensor]]


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device)
    except (AssertionError, ImportError, RuntimeError) as error:  # a CPU build of torch asserts
        cause = str(error).splitlines()[0]
        raise DeviceError(f"can't use the device {name!r} (try auto, cpu, cuda or cuda:1): {cause}") from error
    return device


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
        """Takes batches up to the recorded size. The next call overwrites the outputs."""
        for recorded, batch in zip(self.inputs, batches, strict=True):
            recorded[: len(batch)] = batch
        self.graph.replay()
        return {name: output[: len(batches[0])] for name, output in self.outputs.items()}
