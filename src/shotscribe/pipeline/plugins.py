"""Loads the stages that other packages declare as `shotscribe.stages` entry points."""

import logging
import re
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import ClassVar

from shotscribe.pipeline.base import Stage, StageContext

ENTRY_POINT_GROUP = "shotscribe.stages"

logger = logging.getLogger(__name__)


class PluginError(Exception):
    """A plugin can't be used. The message names it and gives the cause."""


class BrokenPlugin(Stage):
    """Takes the place of a plugin that can't be used, so that it fails as one stage and the others run."""

    problem: ClassVar[str]

    def fingerprint(self) -> str:
        return "broken"

    def run(self, context: StageContext) -> None:
        raise PluginError(self.problem)


def broken_plugin(name: str, problem: str) -> type[BrokenPlugin]:
    """Make a stage called `name` that fails with `problem`."""
    return type("BrokenPlugin", (BrokenPlugin,), {"name": name, "problem": problem})


@cache
def load_plugins(built_in: tuple[str, ...]) -> dict[str, type[Stage]]:
    """Import every plugin. Returns them by name, each after the stages that it depends on."""
    found: dict[str, type[Stage]] = {}
    for entry_point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda each: (each.name, each.value)):
        stage = _import_stage(entry_point)
        if stage.name in (*built_in, "all"):
            logger.warning(f"ignoring the plugin {entry_point.value}: the stage name {stage.name!r} is reserved")
        elif found.setdefault(stage.name, stage) is not stage:
            found[stage.name] = broken_plugin(stage.name, f"{entry_point.value} and another plugin share this name")
    plugins = _in_dependency_order(found, built_in)
    for stage in plugins.values():
        if issubclass(stage, BrokenPlugin):
            logger.warning(f"the plugin {stage.name} can't be used: {stage.problem}")
    return plugins


def _import_stage(entry_point: EntryPoint) -> type[Stage]:
    try:
        stage = entry_point.load()
        if not (isinstance(stage, type) and issubclass(stage, Stage)):
            raise TypeError("it is not a subclass of shotscribe.Stage")
        if not re.fullmatch(r"[a-z][a-z0-9_-]*", stage.name):
            raise ValueError(f"its name must be lower-case letters, digits, _ and -, not {stage.name!r}")
        if not all(isinstance(names, tuple | list) for names in (stage.reads, stage.receives)):
            raise TypeError("its reads and receives must be tuples of stage names")
    except (Exception, SystemExit) as error:
        problem = f"can't import {entry_point.value}: {type(error).__name__}: {error}"
        return broken_plugin(entry_point.name.lower(), problem)
    return stage


def _in_dependency_order(plugins: dict[str, type[Stage]], built_in: tuple[str, ...]) -> dict[str, type[Stage]]:
    ordered: dict[str, type[Stage]] = {}

    def unmet(stage: type[Stage]) -> list[str]:
        return [name for name in (*stage.reads, *stage.receives) if name not in (*built_in, *ordered)]

    while ready := {name: stage for name, stage in plugins.items() if name not in ordered and not unmet(stage)}:
        ordered |= ready
    return ordered | {
        name: broken_plugin(name, f"it depends on {unmet(stage)[0]!r}, which is not installed or can't run before it")
        for name, stage in plugins.items()
        if name not in ordered
    }
