"""Expands paths from settings and recipes, which no shell has seen."""

import os
from pathlib import Path


def expand_home(path: str | Path) -> Path:
    """Replace a leading `~` with the home folder."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on a name such as ~draft)


def cache_folder(given: Path | None = None) -> Path:
    """Return the folder for cached features: the given one, `CAPTIONER_CACHE`, or else the user's default."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "shotscribe")
    return expand_home(given or os.environ.get("CAPTIONER_CACHE") or default)
