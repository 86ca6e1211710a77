"""A CUDA device for a machine that has none.

Torch's fake CUDA tensors decide whether an operator accepts its arguments. They hold no values, so a search could
never choose a word: each tensor here therefore also keeps real values on the CPU. That says nothing of a GPU's speed,
memory or kernels.
"""

import ctypes
from collections import Counter
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

import pytest
import torch
from torch import Tensor
from torch._subclasses.fake_tensor import DataDependentOutputException, DynamicOutputShapeException, FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
CPU, CUDA, META = map(torch.device, ("cpu", "cuda:0", "meta"))
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
COPIES = {aten._to_copy.default, aten.copy_.default}
PRODUCTS = {aten.mm.default, aten.addmm.default, aten.bmm.default, aten.mv.default, aten.convolution.default}

_verdicts = {}  # whether each call that has passed its check waits for the GPU


class CudaTensor(Tensor):
    """A tensor that says it is on CUDA, and keeps its values in the CPU tensor `held`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        layout = held.shape, held.stride(), held.storage_offset()
        tensor = Tensor._make_wrapper_subclass(cls, *layout, dtype=held.dtype, device=CUDA)
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args, kwargs=None):
        raise RuntimeError(f"{operator} ran outside `fake_cuda`, or in another thread")

    def __repr__(self):
        return f"CudaTensor({self.held})"

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")

    def backward(self):
        """Give each weight that this depends on a gradient of ones. Autograd's engine needs a real GPU's streams."""
        seen, pending = set(), [self.grad_fn]
        while pending:
            if (node := pending.pop()) and node not in seen:
                seen.add(node)
                pending += [following for following, _ in node.next_functions]
                if hasattr(node, "variable"):
                    node.variable.grad = torch.ones_like(node.variable)


def is_cuda(argument):
    return isinstance(argument, CudaTensor) or (isinstance(argument, torch.device) and argument.type == "cuda")


def on_cpu(argument):
    return argument.held if isinstance(argument, CudaTensor) else CPU if is_cuda(argument) else argument


class FakeGpu(TorchDispatchMode):
    """Checks each operator on fake tensors, and then runs it on the CPU."""

    def __init__(self):
        super().__init__()
        self.fake_mode = FakeTensorMode()
        self.waits = 0  # the copies and reads for which the CPU would have waited
        self.products = Counter()  # the matrix products and convolutions, by type
        self.graph = None  # the one that is being recorded

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # nothing here is compiled

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if operator is aten._to_copy.default and kwargs.get("device") == META and not args[0].is_meta:
            kwargs["device"] = CUDA  # the borrowed guard's answer when asked for the current GPU
        arguments = _flat((*args, *kwargs.values()))
        if not any(map(is_cuda, arguments)):
            return operator(*args, **kwargs)
        if operator.namespace != "aten":
            raise NotImplementedError(f"{operator} has no CUDA kernel")
        if _is_composite(operator):  # inference mode leaves operators such as `to` and `linear` whole
            with self:
                return operator._op_dk(COMPOSITE, *args, **kwargs)

        key = operator, *map(_signature, arguments)
        if key not in _verdicts:
            _verdicts[key] = self._check(operator, args, kwargs)
        if _verdicts[key] and not kwargs.get("non_blocking"):
            if self.graph:
                raise RuntimeError(f"{operator} waits for the GPU, which a CUDA graph can't record")
            self.waits += 1
        if operator in PRODUCTS:
            self.products[args[0].dtype] += 1

        step = operator, *_map(on_cpu, (args, kwargs))
        # A view of an ordinary tensor is an ordinary tensor, even in inference mode.
        with torch.inference_mode(args[0].is_inference()) if operator.is_view else nullcontext():
            result = _run(*step)
            if self.graph and not operator.is_view:
                self.graph.steps.append((step, result))
            if operator._schema.is_mutable:
                return kwargs.get("out", args[0]) if isinstance(result, Tensor) else result
            return result if kwargs.get("device") == CPU else _map_tensors(CudaTensor, result)

    def _check(self, operator, args, kwargs):
        """Raise what torch raises for fake tensors like these, and return whether the CPU would wait for the GPU."""
        tensors = [each for each in _flat((*args, *kwargs.values())) if isinstance(each, Tensor)]
        if operator in PRODUCTS and len(types := {each.dtype for each in tensors}) > 1:  # fake tensors let some pass
            raise RuntimeError(f"{operator} got tensors of different types: {types}")
        if operator in COPIES:
            target = args[0].device if operator is aten.copy_.default else kwargs.get("device") or args[0].device
            return tensors[-1].device.type != target.type

        def fake(tensor):
            return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=tensor.device)

        try:
            with self.fake_mode:
                fake_args, fake_kwargs = _map_tensors(fake, (args, kwargs))
                operator(*fake_args, **fake_kwargs)
        except (DataDependentOutputException, DynamicOutputShapeException):
            return True
        return any(each.is_cpu and each.dim() for each in tensors)  # such as indexes, which are copied first


@cache
def _is_composite(operator):
    return torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), COMPOSITE)


def _flat(arguments):
    return [each for argument in arguments for each in (argument if type(argument) in (list, tuple) else [argument])]


def _map(function, value):
    """Apply `function` inside lists, tuples and dicts. Torch's `tree_map` would take most of the tests' time."""
    if type(value) is dict:
        return {name: _map(function, each) for name, each in value.items()}
    return type(value)([_map(function, each) for each in value]) if type(value) in (list, tuple) else function(value)


def _map_tensors(function, value):
    return _map(lambda each: function(each) if isinstance(each, Tensor) else each, value)


def _signature(argument):
    return (argument.device, argument.dtype, argument.shape) if isinstance(argument, Tensor) else argument


def _run(operator, args, kwargs):
    if operator in PRODUCTS and args[0].is_floating_point():  # a GPU sums in float32 too, and a CPU is far faster in it
        return operator(*_map_tensors(Tensor.float, args), **kwargs).to(args[0].dtype)
    return operator(*args, **kwargs)


class FakeGraph:
    """Repeats the recorded operators on the recorded tensors, as a CUDA graph does."""

    def __init__(self):
        self.steps = []

    @torch.inference_mode()
    def replay(self):
        for step, recorded in self.steps:
            for old, new in zip(_flat([recorded]), _flat([_run(*step)]), strict=True):
                old.copy_(new)


@contextmanager
def _device_guard():
    """Lend CUDA the meta device's guard, which does nothing. Without one, a CPU build can't even index fake tensors."""
    c10 = ctypes.CDLL(next(Path(torch.__file__).parent.glob("lib/libc10.*")))
    cuda, meta = 1, 14  # in c10::DeviceType
    guards = (ctypes.c_void_p * (meta + 1)).in_dll(c10, "_ZN3c104impl26device_guard_impl_registryE")
    own, guards[cuda] = guards[cuda], guards[meta]
    try:
        yield
    finally:
        guards[cuda] = own


@contextmanager
def fake_cuda(bfloat16=True):
    """Make torch see one GPU, with or without bfloat16 instructions. Gives the `FakeGpu`."""
    gpu = FakeGpu()

    @contextmanager
    def record(graph, **_):
        gpu.graph = graph
        try:
            yield
        finally:
            gpu.graph = None

    stand_ins = {
        "_lazy_init": lambda: None,
        "is_available": lambda: True,
        "is_bf16_supported": lambda including_emulation=True: bfloat16 or including_emulation,
        "is_current_stream_capturing": lambda: bool(gpu.graph),
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "set_device": lambda _: None,
        "device": nullcontext,
        "Stream": object,
        "CUDAGraph": FakeGraph,
        "graph": record,
    }
    with _device_guard(), pytest.MonkeyPatch.context() as patch, gpu:
        for name, stand_in in stand_ins.items():
            patch.setattr(torch.cuda, name, stand_in)
        patch.setattr(Tensor, "pin_memory", Tensor.clone)
        patch.setattr(torch.__future__, "_overwrite_module_params_on_conversion", True)
        torch._C._set_only_lift_cpu_tensors(True)  # so that `torch.tensor(…, device="cuda")` reaches the mode
        try:
            yield gpu
        finally:
            torch._C._set_only_lift_cpu_tensors(False)
