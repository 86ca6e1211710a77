"""Finds a model's heads, reads their specifications and fingerprints them. Imports no torch.

A head is a trained network on a frozen backbone. A checkpoint is a folder with `<head>.json` and `<head>.safetensors`
for each head that it has.
"""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from captioner.config import BackboneConfig, Channels, ConceptsConfig, DecoderConfig, SaliencyConfig
from captioner.errors import ModelError
from captioner.paths import expand_home
from captioner.vlm.config import PRESET as VLM
from captioner.vlm.config import vlm_config

FORMAT_VERSION = 1
CONCEPTS_REVISION = 1  # raise it when the same weights would give other concepts, posters or crops
PRESETS = Path(__file__).parent / "presets"
HEADS = ("saliency", "decoder", "concepts")

Config = TypeVar("Config", SaliencyConfig, DecoderConfig, ConceptsConfig)


@dataclass(frozen=True)
class HeadSpec(Generic[Config]):
    """The contents of `<head>.json`. Each head names its own backbone, so any two can be combined."""

    config: Config
    backbone: BackboneConfig
    channels: Channels
    words: tuple[str, ...] = ()  # a decoder's vocabulary, or the labels of concepts

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=1) + "\n"


def presets() -> list[str]:
    """The names of the checkpoints that ship with the package."""
    return sorted(folder.name for folder in PRESETS.iterdir() if folder.is_dir())


def head_path(model: str, head: str) -> Path:
    """Return the JSON file of a preset's or folder's head, or the default model's if it lacks that head."""
    if vlm_config(model):
        model = "default"
    folder = PRESETS / model if model in presets() else expand_home(model)
    if not any((folder / f"{name}.json").is_file() for name in HEADS):
        raise ModelError(f"{model} is neither a checkpoint folder nor a preset ({', '.join([*presets(), VLM])})")
    path = folder / f"{head}.json"
    return path if path.is_file() or path.with_suffix(".safetensors").is_file() else PRESETS / "default" / path.name


def read_spec(path: Path, config_type: type[Config]) -> HeadSpec[Config]:
    """Read `<head>.json`. Raises `ModelError` if it is damaged or from a newer release."""
    try:
        stored = json.loads(path.read_bytes(), object_hook=_with_tuples)
        if stored["format_version"] > FORMAT_VERSION:
            raise ModelError(f"{path} has format {stored['format_version']}, from a newer shotscribe: upgrade")
        config, backbone = config_type(**stored["config"]), BackboneConfig(**stored["backbone"])
        return HeadSpec(config, backbone, Channels(**stored["channels"]), stored["words"])
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path} doesn't describe a model head: {error!r}") from error


def fingerprint(model: str) -> str:
    """Hash the settings and weights that captions depend on. Their path and the program's version don't count."""
    if vlm := vlm_config(model):
        return _fingerprint(model, ("saliency",), vlm.fingerprint())
    return _fingerprint(model, ("saliency", "decoder"))


def concepts_fingerprint(model: str) -> str:
    """Hash the settings and weights that concepts, posters and crops depend on."""
    return _fingerprint(model, ("saliency", "concepts"), str(CONCEPTS_REVISION))


def _fingerprint(model: str, heads: tuple[str, ...], more: str = "") -> str:
    digest = hashlib.sha256(more.encode())
    for head in heads:
        path = head_path(model, head)
        for file in filter(Path.is_file, (path, path.with_suffix(".safetensors"))):
            digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
