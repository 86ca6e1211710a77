"""Parses `--model vlm…` into a vision-language model's settings. Imports no torch."""

import hashlib
from dataclasses import astuple, dataclass, replace

from captioner.errors import ModelError
from captioner.hub import read_file_sample
from captioner.paths import expand_home

PRESET = "vlm"
DEFAULT_SOURCE = "HuggingFaceTB/SmolVLM-256M-Instruct"
BANNED_PHRASES = ("the image", "this image", "the picture", "the photo", "the foreground", "the background")
RESERVED_FIELDS = (0.0, 1.0)  # they follow the config's fields in the fingerprints that sidecars store


@dataclass(frozen=True)
class VlmConfig:
    """A model, its prompt and its beam search. The fields' values, in this order, feed stored fingerprints."""

    source: str = DEFAULT_SOURCE  # a model's name on the Hugging Face hub, or a folder with the same files
    prompt: str = "Provide a one-sentence caption for the provided image."
    opening: str = "A"  # the answer's first words, which rule out "In this image we can see"
    avoided: tuple[str, ...] = BANNED_PHRASES
    beam_width: int = 3
    min_tokens: int = 7  # or beam search settles for "A street scene."
    max_tokens: int = 28

    def fingerprint(self) -> str:
        """Hash the settings and a model folder's files, but not the folder's path."""
        folder = expand_home(self.source)
        files = sorted(file for file in folder.glob("[!.]*") if file.is_file() and file.suffix != ".md")
        fields = astuple(replace(self, source="") if files else self)
        digest = hashlib.sha256(repr((*fields, *RESERVED_FIELDS)).encode())
        for file in files:
            digest.update(read_file_sample(file))
        return digest.hexdigest()[:16]


def vlm_config(model: str) -> VlmConfig | None:
    """Return the config for `vlm`, `vlm:NAME` or `vlm:FOLDER`, and None for any other model."""
    preset, colon, source = model.partition(":")
    if preset != PRESET:
        return None
    if colon and not source.strip():
        raise ModelError(f"{model!r} names no model: write {PRESET}, {PRESET}:OWNER/NAME or {PRESET}:FOLDER")
    return VlmConfig(source.strip() or DEFAULT_SOURCE)
