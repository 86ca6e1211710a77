"""Expands paths from settings and recipes, which no shell has seen."""

import os
from pathlib import Path


def expand_home(path: str | Path) -> Path:
    """Replace a leading `~` with the home folder."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on a name such as ~draft)
