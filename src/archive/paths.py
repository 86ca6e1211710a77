"""Paths as people type them."""

import os.path
from pathlib import Path


def expand_home(path: str | Path) -> Path:
    """Expand a leading `~` as a shell does. Unlike `Path.expanduser`, it leaves a name such as `~draft.mp4` alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
