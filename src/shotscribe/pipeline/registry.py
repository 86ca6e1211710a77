"""The pipeline's stages, and which of them a video needs."""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING

from captioner.errors import ModelError
from shotscribe.errors import SettingsError
from shotscribe.pipeline.base import Stage
from shotscribe.pipeline.stages.captions import Captions
from shotscribe.pipeline.stages.concepts import Concepts
from shotscribe.pipeline.stages.scenes import Scenes
from shotscribe.pipeline.stages.shots import Shots as Shots
from shotscribe.pipeline.stages.speech import Speech
from shotscribe.pipeline.stages.text import Text

if TYPE_CHECKING:
    from shotscribe.settings import Settings

_IN_ORDER: tuple[type[Stage], ...] = (Shots, Captions, Concepts, Speech, Text, Scenes)  # each after those that it reads

STAGES = {stage.name: stage for stage in _IN_ORDER}
DEFAULT = tuple(stage.name for stage in _IN_ORDER if stage.by_default)


def choose(names: Collection[str]) -> tuple[str, ...]:
    """The stages that a setting names, in running order, and always with shots."""
    if unknown := [name for name in names if name not in {*STAGES, "all"}]:
        raise ValueError(f"there is no stage {unknown[0]!r}; give all, or some of {', '.join(STAGES)}")
    return tuple(name for name in STAGES if name == Shots.name or name in names or "all" in names)


def create(name: str, settings: "Settings") -> Stage:
    stage = STAGES[name]()
    stage.settings = settings
    return stage


def fingerprints(settings: "Settings", names: Iterable[str]) -> dict[str, str]:
    try:
        return {name: create(name, settings).fingerprint() for name in names}
    except ModelError as error:
        raise SettingsError(str(error)) from error


def stale(present: Mapping[str, str], wanted: Mapping[str, str]) -> list[str]:
    """Given fingerprints by stage: the wanted stages that are missing or differ, and all that is built on those."""
    names: list[str] = []
    for name, stage in STAGES.items():
        differs = name in wanted and present.get(name) != wanted[name]
        undermined = name in present and any(earlier in names for earlier in stage.reads)
        if differs or undermined:
            names.append(name)
    return names
