"""Paths from settings and recipes, which no shell has expanded."""

import os
from pathlib import Path


def expand_home(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on a name such as ~draft)
