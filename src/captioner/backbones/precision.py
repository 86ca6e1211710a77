"""Runs a frozen network's matrix products in the fastest reduced precision that a device has."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from captioner.backbones import int8
from captioner.backbones.layers import replace_linear_layers


class Bfloat16Linear(nn.Module):
    """A frozen linear layer whose output is bfloat16. Adding that to a float32 residual gives float32 again."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = linear.weight.detach().bfloat16()
        self.bias = None if linear.bias is None else linear.bias.detach().bfloat16()

    def forward(self, tokens: Tensor) -> Tensor:
        return F.linear(tokens.bfloat16(), self.weight, self.bias)


class Float16WeightLinear(nn.Module):
    """A frozen layer that computes in float32 from float16 weights, packed once. That is faster for few tokens."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.quantized.linear_prepack_fp16(linear.weight, linear.bias)

    def forward(self, tokens: Tensor) -> Tensor:
        product: Tensor = torch.ops.quantized.linear_dynamic_fp16(tokens, self.packed)
        return product


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device has bfloat16 instructions. Emulating them is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def reduce_precision(module: nn.Module, device: torch.device, *, allow_int8: bool = True) -> None:
    """Convert every `nn.Linear` of a module that is on `device`: to bfloat16, or else to int8, or else not at all."""
    if has_bfloat16(device):
        replace_linear_layers(module, Bfloat16Linear)
    elif allow_int8 and int8.available(device):
        int8.quantise(module)
