"""Finds a model's heads, reads their specifications and fingerprints them. Imports no torch.

A head is a trained network on a frozen backbone. A checkpoint is a folder with `<head>.json` and `<head>.safetensors`
for each head that it has.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from captioner.config import (
    BackboneConfig,
    BridgeConfig,
    Channels,
    ConceptsConfig,
    DecoderConfig,
    SaliencyConfig,
    TaggerConfig,
)
from captioner.errors import ModelError
from captioner.paths import expand_home
from captioner.vlm.config import PRESET as VLM
from captioner.vlm.config import vlm_config

FORMAT_VERSION = 1
CONCEPTS_REVISION = 1  # raise it when the same weights would give other concepts, posters or crops
PRESETS = Path(__file__).parent / "presets"
CAPTION_HEADS, CONCEPT_HEADS = ("bridge", "decoder"), ("tagger", "concepts")  # a model uses one of each pair
HEADS = ("saliency", *CAPTION_HEADS, *CONCEPT_HEADS)

Config = TypeVar("Config", SaliencyConfig, DecoderConfig, ConceptsConfig, BridgeConfig, TaggerConfig)


@dataclass(frozen=True)
class HeadSpec(Generic[Config]):
    """The contents of `<head>.json`. Each head names its own backbone, so any two can be combined."""

    config: Config
    backbone: BackboneConfig
    channels: Channels
    words: tuple[str, ...] = ()  # a decoder's vocabulary, or the labels of another head

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=1) + "\n"


def presets() -> list[str]:
    """The names of the checkpoints that ship with the package."""
    return sorted(folder.name for folder in PRESETS.iterdir() if folder.is_dir())


def head_path(model: str, *heads: str) -> Path:
    """Return the JSON file of a preset's or folder's head: the first of `heads` that it has.

    What it lacks comes from the preset with its encoder: `default` for SigLIP 2, and `classic` for any other.
    """
    if vlm_config(model):
        model = "default"
    folder = PRESETS / model if model in presets() else expand_home(model)
    own = [path for name in HEADS if (path := folder / f"{name}.json").is_file()]
    if not own:
        raise ModelError(f"{model} is neither a checkpoint folder nor a preset ({', '.join([*presets(), VLM])})")
    fallbacks = ("default", "classic") if all(map(_is_on_siglip, own)) else ("classic", "default")
    paths = [each / f"{head}.json" for each in (folder, *(PRESETS / name for name in fallbacks)) for head in heads]
    return next(path for path in paths if path.is_file() or path.with_suffix(".safetensors").is_file())


def _is_on_siglip(path: Path) -> bool:
    try:
        return bool(json.loads(path.read_bytes())["backbone"]["kind"] == "siglip2")
    except (OSError, KeyError, TypeError, ValueError):
        return False  # `read_spec` reports it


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
        return _fingerprint([head_path(model, "saliency")], vlm.fingerprint())
    return _fingerprint([head_path(model, "saliency"), head_path(model, *CAPTION_HEADS)])


def concepts_fingerprint(model: str, labels: Sequence[str] = ()) -> str:
    """Hash the settings, weights and user's `labels` that concepts, posters and crops depend on."""
    heads = [head_path(model, "saliency"), head_path(model, *CONCEPT_HEADS)]
    return _fingerprint(heads, "\n".join([str(CONCEPTS_REVISION), *labels]))


def model_names(model: str, heads: Sequence[str]) -> list[str]:
    """Name the preset or folder, and the pretrained models that its saliency and the first of `heads` run on."""
    if heads == CAPTION_HEADS and (vlm := vlm_config(model)):
        return [vlm.source]
    paths = [head_path(model, "saliency"), head_path(model, *heads)]
    specs = [json.loads(path.read_bytes()) for path in paths]
    sources = [*(spec["backbone"]["source"] for spec in specs), specs[1]["config"].get("language_model")]
    return [f"shotscribe/{paths[1].parent.name}", *dict.fromkeys(filter(None, sources))]


def _fingerprint(heads: Sequence[Path], more: str = "") -> str:
    digest = hashlib.sha256(more.encode())
    for path in heads:
        for file in filter(Path.is_file, (path, path.with_suffix(".safetensors"))):
            digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
