"""The folder filter, which takes whole folder names at any depth, in any case and with or without their accents.

A video's key is indexed as one attribute string for each place where such a run of names can start.
"""

import re

from archive.catalogue.conditions import LAST_CHARACTER, AttributeRange, Condition
from archive.search.words import fold_name

FOLDER = "folder="


def folder_strings(key: str) -> list[str]:
    """Return the attribute strings of a video's key: the whole path, and each of its endings."""
    names = _names(key)
    return [_string(names[start:]) for start in range(len(names))]


def folder_conditions(typed: str) -> list[Condition]:
    """Return the condition for a path such as `News/1987`, or none if the text names no folder."""
    start = _string(names := _names(typed))
    return [Condition("folder", (AttributeRange(start, start + LAST_CHARACTER),))] if names else []


def _names(path: str) -> list[str]:
    return [name for part in re.split(r"[/\\]", fold_name(path)) if (name := " ".join(part.split())) not in ("", ".")]


def _string(names: list[str]) -> str:
    return f"{FOLDER}{'/'.join(names)}/"
