"""Swaps a network's linear layers for faster ones."""

from collections.abc import Callable

from torch import nn


def replace_linear_layers(module: nn.Module, convert: Callable[[nn.Linear], nn.Module]) -> None:
    """Convert every `nn.Linear` under `module`, in place."""
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, convert(child))
        else:
            replace_linear_layers(child, convert)
