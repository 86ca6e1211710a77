"""What a test needs from outside the virtual environment: skipped with the reason without it, but never in CI."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def program(name):
    return shutil.which(name) or _missing(f"needs `{name}` on the PATH")


def shared(relative):
    path = SHARED / relative
    return path if path.exists() else _missing(f"needs ../shared/{relative}")


def _missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
