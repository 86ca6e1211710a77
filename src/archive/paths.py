"""Paths as people type them."""

import os.path
from pathlib import Path


def expand_home(path: str | Path) -> Path:
    """Expand a leading `~` as a shell does. Unlike `Path.expanduser`, it leaves a name such as `~draft.mp4` alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def escape_invalid_utf8(name: str) -> str:
    """Spell out the bytes of a file name that aren't UTF-8 as `\\xNN`, for messages. It is not the file's key."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
