"""A recipe says what to train and how. It is a TOML file, and may extend another."""

import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, TypeAdapter, ValidationError

from captioner.checkpoint import HEADS, head_path, read_spec
from captioner.config import (
    BACKBONES,
    BackboneConfig,
    BridgeConfig,
    ConceptsConfig,
    ConfigBase,
    DecoderConfig,
    SaliencyConfig,
    TaggerConfig,
)
from captioner.data.files import read_text
from captioner.errors import InputError
from captioner.paths import expand_home

RECIPES = Path(__file__).parent / "recipes"

# What trained weights depend on, and so can't change when they are trained further.
DIMENSIONS = {
    "backbone": ("kind", "source", "layers"),
    "saliency": ("kind", "width"),
    "decoder": ("kind", "inner_layers", "width", "embedding_width", "attention_width", "summary_width"),
    "concepts": ("width", "glimpses"),
    "bridge": ("language_model", "image_tokens", "width", "attention_width", "adapter_rank"),
}

Table = dict[str, Any]


@dataclass(frozen=True)
class TrainingConfig(ConfigBase):
    """A recipe's [training] table."""

    epochs: PositiveInt = 10
    max_steps: NonNegativeInt = 0  # above 0, ends the run early
    batch_size: PositiveInt = 64  # over all processes
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.0
    patience: PositiveInt = 4  # epochs without a better validation score before stopping
    seed: NonNegativeInt = 0
    min_word_count: PositiveInt = 5
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.0
    self_critical_samples: NonNegativeInt = 0  # from 2, trains on CIDEr with this many samples an image
    labels: str = "labels.txt"  # a tagger's or bridge's list of labels; this name is the built-in one
    sentences: str = ""  # a file of sentences that a bridge learns without pictures; sentences.txt is built in
    sentence_repeats: PositiveInt = 1  # how often each of them comes in an epoch
    compile: bool = False  # speed a bridge's training up with torch.compile, which needs a C++ compiler


@dataclass(frozen=True)
class Recipe(ConfigBase):
    """A validated recipe, which trains one head."""

    backbone: BackboneConfig
    saliency: SaliencyConfig | None = None
    decoder: DecoderConfig | None = None
    concepts: ConceptsConfig | None = None
    bridge: BridgeConfig | None = None
    tagger: TaggerConfig | None = None
    training: TrainingConfig = field(default_factory=TrainingConfig)
    start_from: str = ""  # a model whose head is trained further
    saliency_from: str = "default"  # the model whose saliency a decoder reads

    def __post_init__(self) -> None:
        if sum(getattr(self, head) is not None for head in HEADS) != 1:
            raise ValueError(f"a recipe has one of the tables {', '.join(f'[{head}]' for head in HEADS)}")
        if self.head in ("bridge", "tagger") and self.backbone.kind != "siglip2":
            raise ValueError(f"a {self.head} needs the siglip2 backbone, whose features can be compared with text")
        if self.training.self_critical_samples == 1:
            raise ValueError("self_critical_samples must be 0, or at least 2")

    @property
    def head(self) -> str:
        return next(head for head in HEADS if getattr(self, head))


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def load_recipe(name: str, overrides: Sequence[Table] = ()) -> Recipe:
    """Read a built-in recipe or a TOML file, apply `overrides`, and validate it. Raises `InputError`."""
    table = _merged(_read(name, Path(), ()), *overrides)
    defaults = _defaults(table)
    try:
        recipe = TypeAdapter(Recipe).validate_python(_merged(defaults, table))
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".lstrip(": ") for fault in error.errors()]
        raise InputError(f"recipe {name}: {'; '.join(faults).replace('keyword argument', 'setting')}") from None
    if recipe.backbone.source and (folder := expand_home(recipe.backbone.source)).is_dir():
        recipe = replace(recipe, backbone=replace(recipe.backbone, source=str(folder.resolve())))
    if recipe.start_from:
        _check_dimensions(recipe, defaults)
    return recipe


def parse_override(assignment: str) -> Table:
    """Parse `training.epochs=3` into a table. A value that isn't TOML is text, as shells remove quotes."""
    key, equals, text = assignment.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, such as training.epochs=3, not {assignment!r}")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip()
    *tables, name = key.strip().split(".")
    override = {name: value}
    for table in reversed(tables):
        override = {table: override}
    return override


def _read(name: str, beside: Path, extended_by: tuple[Path, ...]) -> Table:
    path = (RECIPES / f"{name}.toml" if name in recipe_names() else beside / name).resolve()
    if not path.is_file():
        raise InputError(f"{name} is neither a TOML file nor a recipe ({', '.join(recipe_names())})")
    if path in extended_by:
        raise InputError(f"{path} extends itself")
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    parent = table.pop("extends", None)
    return _merged(_read(str(parent), path.parent, (*extended_by, path)), table) if parent else table


def _defaults(table: Table) -> Table:
    """Return the default dimensions: those of the model that training starts from, or of the backbone's kind."""
    if start := str(table.get("start_from", "")):
        if "decoder" in table:
            decoder = read_spec(head_path(start, "decoder"), DecoderConfig)
            return {"backbone": asdict(decoder.backbone), "decoder": asdict(decoder.config), "saliency_from": start}
        if "bridge" in table:
            bridge = read_spec(head_path(start, "bridge"), BridgeConfig)
            return {"backbone": asdict(bridge.backbone), "bridge": asdict(bridge.config), "saliency_from": start}
        if "concepts" in table:
            concepts = read_spec(head_path(start, "concepts"), ConceptsConfig)
            return {"backbone": asdict(concepts.backbone), "concepts": asdict(concepts.config)}
        saliency = read_spec(head_path(start, "saliency"), SaliencyConfig)
        return {"backbone": asdict(saliency.backbone), "saliency": asdict(saliency.config)}
    backbone = table.get("backbone")
    kind = str(backbone.get("kind")) if isinstance(backbone, dict) else ""
    return {
        "backbone": asdict(
            BACKBONES.get(kind, BACKBONES["siglip2" if table.keys() & {"bridge", "tagger"} else "dinov2"])
        )
    }


def _check_dimensions(recipe: Recipe, start: Table) -> None:
    for table in DIMENSIONS.keys() & start.keys():
        for key in DIMENSIONS[table]:
            if (ours := getattr(getattr(recipe, table), key)) != (theirs := start[table][key]):
                raise InputError(f"the recipe's {table}.{key} is {ours}, but {recipe.start_from} has {theirs}")


def _merged(*tables: Table) -> Table:
    merged: Table = {}
    for table in tables:
        for key, value in table.items():
            both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = _merged(merged[key], value) if both_tables else value
    return merged
