"""Frozen image encoders. One pass gives the features that every head reads."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from captioner.backbones import int8
from captioner.backbones.convolutional import ResNet, Vgg16
from captioner.backbones.dinov2 import Dinov2
from captioner.config import BackboneConfig

NETWORKS: dict[str, type[Dinov2 | ResNet | Vgg16]] = {"dinov2": Dinov2, "resnet50": ResNet, "vgg16": Vgg16}
THUMBNAIL_SIDE = 64


class Features(NamedTuple):
    grid: Tensor  # [B, C, H, W]: the chosen layers, joined in order
    summary: Tensor  # [B, D]: the whole image, from the last layer, whose width is D too
    thumbnail: Tensor  # [B, 3, 64, 64] in 0–1, for saliency that reads pixels


class Backbone(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, pixels: Tensor) -> Features:  # [B, H, W, 3] uint8
        colours = pixels.permute(0, 3, 1, 2).to(self.mean.dtype) / 255
        grid, summary = self.network((colours - self.mean) / self.deviation)
        return Features(grid, summary, F.adaptive_avg_pool2d(colours, THUMBNAIL_SIDE))


def load_backbone(config: BackboneConfig, device: torch.device) -> Backbone:
    network = NETWORKS[config.kind].from_folder(_weights_folder(config.source), config.layers)
    backbone = Backbone(network).eval().requires_grad_(False)
    if config.int8 and int8.available(device):
        int8.quantise(backbone)
    return backbone.to(device, torch.float16 if device.type == "cuda" else torch.float32)


def _weights_folder(source: str) -> Path:
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(source, allow_patterns=["config.json", "model.safetensors"]))
