"""Eight-bit matrix products for x86 CPUs."""

import platform

import torch
from torch import Tensor, nn


class Int8Linear(nn.Module):
    """Scales each token by itself: a ViT has a few huge tokens, which one shared scale would spend its range on."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        # Seven bits, as AVX2 sums pairs of products in 16 bits and would saturate with eight.
        self.scale = linear.weight.abs().amax(dim=1).clamp_min(1e-12) / 63
        self.zero = torch.zeros(linear.out_features, dtype=torch.long)
        self.packed = torch.ops.onednn.qlinear_prepack((linear.weight / self.scale[:, None]).round().char(), None)
        self.bias = linear.bias

    def forward(self, tokens: Tensor) -> Tensor:
        step = torch.maximum(-tokens.amin(-1, keepdim=True), tokens.amax(-1, keepdim=True)).clamp_min_(1e-12) / 127
        levels = (tokens / step).add_(128.5).byte()
        product = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 128, self.packed, self.scale, self.zero, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, product, step, out=product)


def available(device: torch.device) -> bool:
    return device.type == "cpu" and platform.machine().lower() in {"x86_64", "amd64"}


def quantise(module: nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, Int8Linear(child))
        else:
            quantise(child)
