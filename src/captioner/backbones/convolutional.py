"""The papers' own backbones, ResNet-50 and VGG-16."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from captioner.pooling import average_pool

VGG16_STAGES = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512))


class ResNet(nn.Module):
    """transformers' ResNet. `layers` are the stages, from 1, whose outputs are joined."""

    depth = 4

    def __init__(self, network: nn.Module, layers: Sequence[int]) -> None:
        super().__init__()
        self.network = network
        self.layers = tuple(layers)

    @classmethod
    def from_folder(cls, folder: Path, layers: Sequence[int]) -> Self:
        from transformers import ResNetModel  # slow to import, and only in the `train` extra

        return cls(ResNetModel.from_pretrained(folder), layers)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        stages = self.network(pixels, output_hidden_states=True).hidden_states  # the stem is number 0
        return _concatenate_stages([stages[layer] for layer in self.layers])


class Vgg16(nn.Module):
    """VGG-16's convolutions, in torchvision's layout as `timm/vgg16.tv_in1k` has it. Stage 5 is `pool5`."""

    depth = len(VGG16_STAGES)

    def __init__(self, layers: Sequence[int]) -> None:
        super().__init__()
        self.layers = tuple(layers)
        self.features = nn.Sequential()
        channels = 3
        for stage in VGG16_STAGES:
            for width in stage:
                self.features.append(nn.Conv2d(channels, width, 3, padding=1)).append(nn.ReLU())
                channels = width
            self.features.append(nn.MaxPool2d(2))

    @classmethod
    def from_folder(cls, folder: Path, layers: Sequence[int]) -> Self:
        model = cls(layers)
        weights = load_file(folder / "model.safetensors")
        model.load_state_dict({name: tensor for name, tensor in weights.items() if name.startswith("features.")})
        return model

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        stages = []
        for layer in self.features:
            pixels = layer(pixels)
            if isinstance(layer, nn.MaxPool2d):
                stages.append(pixels)
        return _concatenate_stages([stages[layer - 1] for layer in self.layers])


def _concatenate_stages(stages: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Return the stages pooled to the last one's grid and joined, and the last one's mean."""
    height, width = stages[-1].shape[2:]
    grid = torch.cat([average_pool(stage, (height, width)) for stage in stages], dim=1)
    return grid, stages[-1].mean(dim=(2, 3))
