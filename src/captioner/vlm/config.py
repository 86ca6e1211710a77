"""Which vision-language model `--model` names, and how it is asked. Imports no torch."""

import hashlib
from dataclasses import astuple, dataclass, replace

from captioner.errors import ModelError
from captioner.hub import sample_of
from captioner.paths import expand_home

PRESET = "vlm"
DEFAULT_SOURCE = "HuggingFaceTB/SmolVLM-256M-Instruct"
AVOIDED = ("the image", "this image", "the picture", "the photo", "the foreground", "the background")


@dataclass(frozen=True)
class VlmConfig:
    source: str = DEFAULT_SOURCE  # a model's name on the Hugging Face hub, or a folder with the same files
    prompt: str = "Provide a one-sentence caption for the provided image."
    opening: str = "A"  # the answer is begun for the model, which leaves no room for "In this image we can see"
    avoided: tuple[str, ...] = AVOIDED
    beam_width: int = 3
    min_tokens: int = 7  # or beam search settles for "A street scene."
    max_tokens: int = 28
    bias: float = 0.0  # how much higher attention's logit is at the peak of saliency than where there is none
    full_share: float = 1.0  # the most salient share of the picture is encoded in full, and the rest is thinned

    @property
    def is_steered(self) -> bool:
        return self.bias != 0 or self.full_share < 1

    def fingerprint(self) -> str:
        """Changes with the settings and with a folder's files, but not with the folder's place."""
        folder = expand_home(self.source)
        files = sorted(file for file in folder.glob("[!.]*") if file.is_file() and file.suffix != ".md")
        digest = hashlib.sha256(repr(astuple(replace(self, source="") if files else self)).encode())
        for file in files:
            digest.update(sample_of(file))
        return digest.hexdigest()[:16]


def vlm_config(model: str) -> VlmConfig | None:
    """For `vlm`, `vlm:NAME` and `vlm:FOLDER`. None for any other model."""
    preset, colon, source = model.partition(":")
    if preset != PRESET:
        return None
    if colon and not source.strip():
        raise ModelError(f"{model!r} names no model: write {PRESET}, {PRESET}:OWNER/NAME or {PRESET}:FOLDER")
    return VlmConfig(source.strip() or DEFAULT_SOURCE)
