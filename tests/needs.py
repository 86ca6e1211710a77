"""What a test needs from outside the virtual environment: skipped with the reason without it, but never in CI."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def program(name):
    return shutil.which(name) or _missing(f"needs `{name}` on the PATH")


def postgres_with_pgvector():
    """Find the first `postgres` on the PATH that has pgvector. A system's own often hasn't."""
    for found in filter(None, (shutil.which("postgres", path=folder) for folder in os.get_exec_path())):
        server = Path(found).resolve()
        share = subprocess.check_output([server.with_name("pg_config"), "--sharedir"], text=True).strip()
        if Path(share, "extension/vector.control").exists():
            return server
    return _missing("needs `postgres` with pgvector on the PATH")


def shared(relative):
    path = SHARED / relative
    return path if path.exists() else _missing(f"needs ../shared/{relative}")


def _missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
