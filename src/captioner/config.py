"""The dimensions of a model. A checkpoint carries them, and a recipe sets them."""

from dataclasses import dataclass
from typing import Literal

BackboneKind = Literal["dinov2", "resnet50", "vgg16"]
SaliencyKind = Literal["sam", "elm", "gbvs", "truth", "uniform", "centre"]
DecoderKind = Literal["soft", "guided", "boosted"]


@dataclass(frozen=True)
class BackboneConfig:
    kind: BackboneKind = "dinov2"
    source: str = "facebook/dinov2-small"
    """A model's name on the Hugging Face hub, or a folder with the same files."""
    size: tuple[int, int] = (224, 224)
    """Height and width that every image is scaled to."""
    layers: tuple[int, ...] = (6, 9, 12)
    """Blocks (DINOv2) or stages (ResNet, VGG), from 1, whose outputs make up the grid."""
    int8: bool = True
    """On an x86 CPU, run DINOv2's matrix products in 8 bits."""
