"""Replays a function as a CUDA graph.

A beam search is thousands of tiny kernels, which take Python longer to launch than the GPU to run.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from captioner.batching import next_power_of_two

Function = Callable[..., dict[str, Tensor]]


class GraphedFunction:
    """Calls a function of batches: through a graph on CUDA, and directly on other devices.

    On CUDA the function must copy nothing to or from the CPU, and the next call overwrites its outputs.
    """

    def __init__(self, function: Function) -> None:
        self._function = function
        self._graphs: dict[int, CudaGraph] = {}

    def __call__(self, *batches: Tensor) -> dict[str, Tensor]:
        if not batches[0].is_cuda:
            return self._function(*batches)
        size = next_power_of_two(len(batches[0]))  # batches are padded, so that few graphs are recorded
        if size not in self._graphs:
            padded = [batch.new_zeros(size, *batch.shape[1:]) for batch in batches]
            self._graphs[size] = CudaGraph(self._function, padded)
        return self._graphs[size](*batches)

    def drop_graphs(self) -> bool:
        """Free the graphs' memory, and say whether there were any."""
        had_graphs = bool(self._graphs)
        self._graphs.clear()
        return had_graphs


class CudaGraph:
    """A function recorded once on `inputs`, and replayed with a single launch."""

    def __init__(self, function: Function, inputs: Sequence[Tensor]) -> None:
        self._inputs = inputs
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.device(inputs[0].device):
            function(*inputs)  # libraries allocate and choose kernels on first use, which can't be recorded
            with torch.cuda.graph(self._graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
                self._outputs = function(*inputs)

    def __call__(self, *batches: Tensor) -> dict[str, Tensor]:
        """Replay the graph on batches up to the recorded size."""
        for recorded, batch in zip(self._inputs, batches, strict=True):
            recorded[: len(batch)] = batch
        self._graph.replay()
        return {name: output[: len(batches[0])] for name, output in self._outputs.items()}
