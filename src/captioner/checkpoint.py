"""Where a model's heads are found, and what describes each. Imports no torch.

A checkpoint is a folder with `<head>.json` and `<head>.safetensors` for each head that it has.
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
    """All that is needed to rebuild a head. Each names its own backbone, so any two can be combined."""

    config: Config
    backbone: BackboneConfig
    channels: Channels
    words: tuple[str, ...] = ()  # a decoder's vocabulary, or the labels of concepts

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=1) + "\n"


def presets() -> list[str]:
    return sorted(folder.name for folder in PRESETS.iterdir() if folder.is_dir())


def head_path(model: str, head: str) -> Path:
    """The JSON file of a preset's or folder's head; the default model's where it has none."""
    if vlm_config(model):
        model = "default"
    folder = PRESETS / model if model in presets() else expand_home(model)
    if not any((folder / f"{name}.json").is_file() for name in HEADS):
        raise ModelError(f"{model} is neither a checkpoint folder nor a preset ({', '.join([*presets(), VLM])})")
    path = folder / f"{head}.json"
    return path if path.is_file() or path.with_suffix(".safetensors").is_file() else PRESETS / "default" / path.name


def read_spec(path: Path, config_type: type[Config]) -> HeadSpec[Config]:
    try:
        stored = json.loads(path.read_bytes(), object_hook=_with_tuples)
        if stored["format_version"] > FORMAT_VERSION:
            raise ModelError(f"{path} has format {stored['format_version']}, from a newer shotscribe: upgrade")
        config, backbone = config_type(**stored["config"]), BackboneConfig(**stored["backbone"])
        return HeadSpec(config, backbone, Channels(**stored["channels"]), stored["words"])
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path} doesn't describe a model head: {error!r}") from error


def fingerprint(model: str) -> str:
    """Of captions. It changes with settings and weights, and not with their place or the program's version."""
    if vlm := vlm_config(model):
        return _fingerprint(model, ("saliency",), vlm.fingerprint())
    return _fingerprint(model, ("saliency", "decoder"))


def concepts_fingerprint(model: str) -> str:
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
