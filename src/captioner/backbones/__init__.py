"""Frozen image encoders. One pass gives the features that every head on that backbone reads."""

import os
from typing import NamedTuple

import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from captioner.backbones import int8
from captioner.backbones.convolutional import ResNet, Vgg16
from captioner.backbones.dinov2 import Dinov2
from captioner.backbones.precision import reduce_precision
from captioner.backbones.siglip import SiglipImageTower
from captioner.config import BACKBONES, SIGLIP, BackboneConfig
from captioner.errors import ModelError
from captioner.hub import model_folder

NETWORKS: dict[str, type[SiglipImageTower | Dinov2 | ResNet | Vgg16]] = {
    "siglip2": SiglipImageTower,
    "dinov2": Dinov2,
    "resnet50": ResNet,
    "vgg16": Vgg16,
}
FOLDER_VARIABLES = {SIGLIP: "CAPTIONER_SIGLIP", BACKBONES["dinov2"].source: "CAPTIONER_BACKBONE"}
FILES = ("config.json", "model.safetensors")
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Features(NamedTuple):
    """A backbone's output for a batch of images."""

    grid: Tensor  # [B, C, H, W]: the chosen layers, joined in order
    summary: Tensor  # [B, D]: the whole image, from the last layer, which is D wide too

    @property
    def last_layer(self) -> Tensor:
        return self.grid[:, -self.summary.shape[1] :]


class Backbone(nn.Module):
    """Normalises pixels and runs an encoder. With no network, the features are the colours, in 0–1."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, network: nn.Module | None) -> None:
        super().__init__()
        self.network = network
        is_siglip = isinstance(network, SiglipImageTower)
        self.register_buffer("mean", torch.tensor(0.5 if is_siglip else IMAGENET_MEAN).view(-1, 1, 1))
        self.register_buffer("deviation", torch.tensor(0.5 if is_siglip else IMAGENET_DEVIATION).view(-1, 1, 1))
        self.cpu_batch_size = 8 if is_siglip else 2  # measured: larger batches fall out of the cache

    def forward(self, pixels: Tensor) -> Features:  # [B, H, W, 3] uint8
        colours = pixels.permute(0, 3, 1, 2).to(self.mean.dtype) / 255
        if self.network is None:
            return Features(colours, colours.mean(dim=(2, 3)))
        normalised = (colours - self.mean) / self.deviation
        outputs = [
            self.network(part) for part in normalised.split(self.cpu_batch_size if pixels.is_cpu else len(pixels))
        ]
        return Features(*(torch.cat(parts) for parts in zip(*outputs, strict=True)))


def load_backbone(config: BackboneConfig, device: torch.device) -> Backbone:
    """Load a frozen backbone: in float16 on CUDA, and with reduced precision on a CPU where asked for and possible."""
    backbone = Backbone(None if config.kind == "pixels" else _load_network(config)).eval().requires_grad_(False)
    if config.int8 and config.kind == "siglip2" and device.type == "cpu":
        reduce_precision(backbone, device)
    elif config.int8 and int8.available(device):
        int8.quantise(backbone)
    return backbone.to(device, torch.float16 if device.type == "cuda" else torch.float32)


def backbone_source(source: str) -> str:
    """Return the folder that the environment names in place of a hub model, or else `source`."""
    return os.environ.get(FOLDER_VARIABLES.get(source, "")) or source


def _load_network(config: BackboneConfig) -> nn.Module:
    source = backbone_source(config.source)
    try:
        network = NETWORKS[config.kind].from_folder(model_folder(source, FILES), config.layers)
    except ImportError as error:
        raise ModelError(f"the {config.kind} backbone needs `{error.name}`: install the `train` extra") from error
    except (OSError, KeyError, RuntimeError, ValueError, SafetensorError) as error:
        raise ModelError(
            f"can't load the {config.kind} backbone from {source}: {error}\n"
            f"Without the Hugging Face hub, put its {' and '.join(FILES)} in a folder, and name that in "
            "CAPTIONER_SIGLIP (for SigLIP 2), in CAPTIONER_BACKBONE (for DINOv2-small) or as the recipe's "
            "backbone.source."
        ) from error
    if not config.layers or config.layers[0] < 1 or config.layers[-1] > network.depth:
        raise ModelError(f"the {config.kind} backbone has layers 1 to {network.depth}, not {config.layers}")
    return network
