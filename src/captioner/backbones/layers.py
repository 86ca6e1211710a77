"""Swaps a network's linear layers for faster ones."""

import logging
import platform
from collections.abc import Callable
from functools import cache

import torch
from torch import nn

MAX_TRIAL_ERROR = 0.05  # relative to float32; rounding to 8 bits gives about 0.01

Convert = Callable[[nn.Linear], nn.Module]

logger = logging.getLogger(__name__)


def replace_linear_layers(module: nn.Module, convert: Convert) -> None:
    """Convert every `nn.Linear` under `module`, in place."""
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, convert(child))
        else:
            replace_linear_layers(child, convert)


def works_on(layer: Convert, device: torch.device) -> bool:
    """Whether a layer that uses torch's private operators for x86 CPUs works on this device."""
    return device.type == "cpu" and platform.machine().lower() in {"x86_64", "amd64"} and _passes_trial(layer)


@cache
def _passes_trial(layer: Convert) -> bool:
    """Compare one small product with float32, since a release of torch may drop or change a private operator."""
    generator, linear = torch.Generator().manual_seed(0), nn.Linear(64, 32, device="meta")
    weight, bias, tokens = (torch.randn(shape, generator=generator) for shape in [(32, 64), (32,), (2, 5, 64)])
    linear.load_state_dict({"weight": weight, "bias": bias}, assign=True)
    expected = linear.requires_grad_(False)(tokens)
    try:
        error = float((layer(linear)(tokens) - expected).norm() / expected.norm())
    except (AttributeError, RuntimeError, TypeError) as failure:
        cause = str(failure).partition("\n")[0]
    else:
        if error < MAX_TRIAL_ERROR:
            return True
        cause = f"a trial was off by {error:.0%}"
    logger.warning("%s doesn't work in torch %s, so float32 is used: %s", layer.__name__, torch.__version__, cause)
    return False
