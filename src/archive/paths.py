"""Paths as people type them."""

import os.path
from pathlib import Path


def expand_home(path: str | Path) -> Path:
    """`Path.expanduser` raises on a name such as `~draft.mp4`, which this leaves alone, as a shell does."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
