"""Eight-bit matrix products for x86 CPUs, on private oneDNN operators. Without those, layers stay `nn.Linear`."""

import torch
from torch import Tensor, nn

from captioner.backbones.layers import replace_linear_layers, works_on


class Int8Linear(nn.Module):
    """An `nn.Linear` with 8-bit weights and inputs.

    Each token has its own scale: a ViT has a few huge tokens, which one shared scale would spend its range on.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        # Seven bits, as AVX2 sums pairs of products in 16 bits and would saturate with eight.
        self.scale = _largest_magnitude(linear.weight)[:, 0] / 63
        self.zero = torch.zeros(linear.out_features, dtype=torch.long)
        self.packed = torch.ops.onednn.qlinear_prepack((linear.weight / self.scale[:, None]).round_().char(), None)
        self.bias = torch.zeros(linear.out_features) if linear.bias is None else linear.bias

    def forward(self, tokens: Tensor) -> Tensor:
        step = _largest_magnitude(tokens) / 127
        levels = (tokens / step).add_(128.5).byte()
        product = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 128, self.packed, self.scale, self.zero, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, product, step, out=product)


def _largest_magnitude(rows: Tensor) -> Tensor:
    """Return [..., 1]. `abs` would copy every value."""
    return torch.maximum(-rows.amin(-1, keepdim=True), rows.amax(-1, keepdim=True)).clamp_min_(1e-12)


def available(device: torch.device) -> bool:
    """Whether `Int8Linear` works on this device, with this build of torch."""
    return works_on(Int8Linear, device)


def quantise(module: nn.Module) -> None:
    """Replace every `nn.Linear` under `module` with an `Int8Linear`, in place. Check `available` first."""
    replace_linear_layers(module, Int8Linear)
