"""Eight-bit matrix products for x86 CPUs, on private oneDNN operators. Without those, layers stay `nn.Linear`."""

import logging
import platform
from functools import cache

import torch
from torch import Tensor, nn

from captioner.backbones.layers import replace_linear_layers

logger = logging.getLogger(__name__)

MAX_TRIAL_ERROR = 0.05  # relative to float32; rounding alone gives about 0.01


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
    return device.type == "cpu" and platform.machine().lower() in {"x86_64", "amd64"} and _passes_trial()


@cache
def _passes_trial() -> bool:
    """Compare one small product with float32, since a release of torch may drop or change a private operator."""
    generator, linear = torch.Generator().manual_seed(0), nn.Linear(64, 32, device="meta")
    weight, bias, tokens = (torch.randn(shape, generator=generator) for shape in [(32, 64), (32,), (2, 5, 64)])
    linear.load_state_dict({"weight": weight, "bias": bias}, assign=True)
    expected = linear.requires_grad_(False)(tokens)
    try:
        error = float((Int8Linear(linear)(tokens) - expected).norm() / expected.norm())
    except (AttributeError, RuntimeError, TypeError) as failure:
        cause = str(failure).partition("\n")[0]
    else:
        if error < MAX_TRIAL_ERROR:
            return True
        cause = f"a trial was off by {error:.0%}"
    logger.warning("8-bit products don't work in torch %s, so slower float32 is used: %s", torch.__version__, cause)
    return False


def quantise(module: nn.Module) -> None:
    """Replace every `nn.Linear` under `module` with an `Int8Linear`, in place. Check `available` first."""
    replace_linear_layers(module, Int8Linear)
