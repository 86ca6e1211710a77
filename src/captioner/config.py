"""The dimensions of a model. A checkpoint carries them, and a recipe sets them."""

from dataclasses import dataclass
from typing import ClassVar, Literal

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"  # a trained concepts head's search vectors lie in its space
SIGLIP = "google/siglip2-base-patch16-224"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
LABEL_TEMPLATE = "a photo of {}."  # SigLIP matches sentences better than bare words

Resampling = Literal["bilinear", "bicubic"]


class ConfigBase:
    """Validation that the config dataclasses share."""

    __pydantic_config__: ClassVar = {"extra": "forbid"}  # a misspelt key in a recipe is an error

    def _check_positive(self, *names: str) -> None:
        for name in names:
            value = getattr(self, name)
            if min(value if isinstance(value, tuple) else [value]) <= 0:
                raise ValueError(f"{name} must be above 0, not {value}")


@dataclass(frozen=True)
class BackboneConfig(ConfigBase):
    """A frozen image encoder, and which of its outputs are used."""

    kind: Literal["siglip2", "dinov2", "resnet50", "vgg16", "pixels"]
    source: str  # a model's name on the Hugging Face hub, or a folder with the same files
    size: tuple[int, int]  # height and width that every image is scaled to
    layers: tuple[int, ...]  # blocks (SigLIP 2, DINOv2) or stages (ResNet, VGG), from 1, whose outputs make up the grid
    int8: bool = False  # on an x86 CPU, run matrix products in 8 bits; SigLIP 2 takes bfloat16 where the CPU has it

    @property
    def resampling(self) -> Resampling:
        """The filter that the encoder's pictures were scaled with in its own training."""
        return "bilinear" if self.kind == "siglip2" else "bicubic"

    def __post_init__(self) -> None:
        if min(self.size) < 32:
            raise ValueError(f"size must be at least 32 by 32, not {self.size}")
        if list(self.layers) != sorted(set(self.layers)):
            raise ValueError(f"layers must rise, and {self.layers} don't")


BACKBONES = {
    "siglip2": BackboneConfig("siglip2", SIGLIP, (224, 224), (6, 9, 12), int8=True),
    "dinov2": BackboneConfig("dinov2", "facebook/dinov2-small", (224, 224), (6, 9, 12), int8=True),
    "resnet50": BackboneConfig("resnet50", "microsoft/resnet-50", (224, 224), (4,)),
    "vgg16": BackboneConfig("vgg16", "timm/vgg16.tv_in1k", (224, 224), (5,)),
    "pixels": BackboneConfig("pixels", "", (96, 96), ()),
}


@dataclass(frozen=True)
class SaliencyConfig(ConfigBase):
    """A saliency predictor, and the post-processing of its maps."""

    kind: Literal["sam", "elm", "gbvs", "truth", "uniform", "centre", "shuffled"]
    width: int = 64  # SAM's channels, or the hidden units of each extreme learning machine
    dropout: float = 0.0
    neighbours: int = 100  # ELM: how many training images' machines are summed
    sharpness: float = 1.0  # the map is raised to this power,
    centre_bias: float = 0.0  # multiplied by the centre prior raised to this one,
    blur: float = 0.0  # and blurred with this deviation, as a share of its side

    def __post_init__(self) -> None:
        self._check_positive("width", "neighbours", "sharpness")
        _check_dropout(self.dropout)


@dataclass(frozen=True)
class DecoderConfig(ConfigBase):
    """A caption decoder's dimensions, and its beam search."""

    kind: Literal["soft", "guided", "boosted"]
    grid: tuple[int, int] = (7, 7)  # features and saliency are pooled to these rows and columns
    inner_layers: bool = False  # read all of the backbone's chosen layers, not only the last
    width: int = 512
    embedding_width: int = 256
    attention_width: int = 128
    summary_width: int = 0  # above 0, the LSTM also reads the backbone's summary of the whole image
    dropout: float = 0.3
    boost_power: float = 2.0  # α of Paper B's Eq. 3
    boost_norm: Literal["l1", "peak"] = "l1"
    beam_width: int = 3
    length_power: float = 0.0  # finished captions are ranked by log-probability ÷ length to this power
    max_words: int = 18

    def __post_init__(self) -> None:
        self._check_positive("grid", "width", "embedding_width", "attention_width", "beam_width", "max_words")
        _check_dropout(self.dropout)
        if self.kind == "boosted" and min(self.grid) < 3:
            raise ValueError(f"boosting's 3 by 3 windows don't fit in a grid of {self.grid}")


@dataclass(frozen=True)
class ConceptsConfig(ConfigBase):
    """The dimensions of the concepts head."""

    grid: tuple[int, int] = (8, 8)  # features are pooled to these rows and columns
    width: int = 768
    glimpses: int = 4  # attention heads that pool the grid
    dropout: float = 0.3
    encoder: str = ENCODER

    def __post_init__(self) -> None:
        self._check_positive("grid", "width", "glimpses")
        _check_dropout(self.dropout)
        if self.encoder != ENCODER:
            raise ValueError(f"the only sentence encoder is {ENCODER}, not {self.encoder}")


@dataclass(frozen=True)
class BridgeConfig(ConfigBase):
    """The dimensions of a bridge to a language model, and how its caption is chosen."""

    language_model: str = SMOLVLM  # a model's name on the Hugging Face hub, or a folder with the same files
    grid: tuple[int, int] = (7, 7)  # features and saliency are pooled to these rows and columns
    image_tokens: int = 4
    tag_tokens: int = 12
    width: int = 1024
    attention_width: int = 128
    adapter_rank: int = 16
    dropout: float = 0.1
    beam_width: int = 4
    max_tokens: int = 22
    match_weight: float = 20.0  # a beam's score is its mean log-probability plus this times its cosine with the picture
    # See bridge/selection.py. `benchmarks/captions.py words` fits them.
    word_weights: tuple[float, float, float, float, float, float] = (0.64, 9.76, 16.64, -0.16, -1.34, 1.32)
    word_reward: float = 0.1  # lower gives shorter and safer captions
    beam_weight: float = 0.7  # of a beam's score, beside its words'
    min_confidence: float = 0.7  # below it, a caption is marked as unsure

    inner_layers: ClassVar[bool] = False  # only the last layer lies in the space that is shared with text

    def __post_init__(self) -> None:
        self._check_positive("grid", "image_tokens", "tag_tokens", "width", "attention_width", "adapter_rank")
        self._check_positive("beam_width", "max_tokens")
        _check_dropout(self.dropout)


@dataclass(frozen=True)
class TaggerConfig(ConfigBase):
    """The open-vocabulary concepts head, which has no dimensions of its own."""


@dataclass(frozen=True)
class Channels:
    """Widths of a backbone's output, known once it has run."""

    grid: int
    summary: int


def _check_dropout(dropout: float) -> None:
    if not 0 <= dropout < 1:
        raise ValueError(f"dropout must be from 0 to under 1, not {dropout}")
