"""Finds stages by name, and works out which of them a video needs. A new built-in stage is listed here."""

from collections.abc import Collection, Mapping

from archive.sidecar import Sidecar
from captioner.errors import ModelError
from shotscribe.errors import SettingsError
from shotscribe.pipeline.base import Stage
from shotscribe.pipeline.plugins import broken_plugin, load_plugins
from shotscribe.pipeline.stages.captions import Captions
from shotscribe.pipeline.stages.concepts import Concepts
from shotscribe.pipeline.stages.scenes import Scenes
from shotscribe.pipeline.stages.shots import Shots as Shots
from shotscribe.pipeline.stages.speech import Speech
from shotscribe.pipeline.stages.text import Text
from shotscribe.settings import Settings

# In running order: each comes after the stages that it reads or receives from.
BUILT_IN: dict[str, type[Stage]] = {stage.name: stage for stage in (Shots, Captions, Concepts, Speech, Text, Scenes)}


def stage_classes(names: Collection[str]) -> dict[str, type[Stage]]:
    """Return the known stages in running order. Plugins are imported only if `names` has one that isn't built in."""
    return BUILT_IN if BUILT_IN.keys() >= set(names) else BUILT_IN | load_plugins(tuple(BUILT_IN))


def resolve(names: Collection[str]) -> list[str]:
    """Return the stages that a setting names, in running order and always with shots. Raises `SettingsError`."""
    known = stage_classes(names)
    if unknown := [name for name in names if name not in {*known, "all"}]:
        raise SettingsError(
            f"SHOTSCRIBE_STAGES or --stages: there is no stage {unknown[0]!r}; give all, or some of {', '.join(known)}"
        )
    return [name for name in known if name == Shots.name or name in names or "all" in names]


def create(name: str, settings: Settings) -> Stage:
    """Build a stage. A plugin that can't be built or can't give a fingerprint becomes a stage that fails when run."""
    if name in BUILT_IN:
        return _build(BUILT_IN[name], settings)
    try:
        stage = _build(stage_classes([name])[name], settings)
        if not isinstance(fingerprint := stage.fingerprint(), str) or not fingerprint:
            raise TypeError(f"its fingerprint must be text that isn't empty, not {fingerprint!r}")
    except (Exception, SystemExit) as error:
        return _build(broken_plugin(name, f"{type(error).__name__}: {error}"), settings)
    return stage


def fingerprints(settings: Settings) -> dict[str, str]:
    """Return the fingerprint of each stage that the settings name."""
    try:
        return {name: create(name, settings).fingerprint() for name in resolve(settings.stages)}
    except ModelError as error:
        raise SettingsError(str(error)) from error


def outdated(stored: Mapping[str, str], wanted: Mapping[str, str]) -> list[str]:
    """Return the wanted stages whose fingerprints are missing or differ, and every stored stage that reads those."""
    names: list[str] = []
    for name, stage in stage_classes([*stored, *wanted]).items():
        differs = name in wanted and stored.get(name) != wanted[name]
        input_changes = name in stored and any(earlier in names for earlier in (Shots.name, *stage.reads))
        if differs or input_changes:
            names.append(name)
    return names


def needs_video(names: Collection[str], previous: Sidecar | None) -> bool:
    """Say whether any of these stages opens the video. A plugin that can't say is given it."""
    classes = stage_classes(names)
    try:
        return any(classes[name].needs_video(previous) for name in names)
    except (Exception, SystemExit):
        return True


def _build(stage_class: type[Stage], settings: Settings) -> Stage:
    stage = stage_class()
    stage.settings = settings
    return stage
