"""Prints constraints.txt from environments in which the tests pass, the oldest Python's first.

python .ci/constraints.py .venv/bin/python .venv-wheel/bin/python > constraints.txt
"""

import json
import subprocess
import sys

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

HEADER = """\
# The versions that the tests pass with: pip install --constraint constraints.txt .
# PyTorch's own CUDA libraries are left to it. .ci/constraints.py writes this file.
pillow>=12,<13
torch>=2.13,<2.15"""
LEFT_FREE = ("pillow", "torch", "triton", "nvidia-", "cuda-", "setuptools", "shotscribe")


def runtime_versions(python: str) -> dict[str, str]:
    """Return the installed version of everything that shotscribe needs to run, with PostgreSQL or without."""
    report = json.loads(subprocess.check_output([python, "-m", "pip", "inspect"]))
    installed = {canonicalize_name(each["metadata"]["name"]): each["metadata"] for each in report["installed"]}
    seen, pending = set(), [("shotscribe", ""), ("shotscribe", "postgres")]
    while pending:
        if (wanted := pending.pop()) not in seen:
            seen.add(wanted)
            for needed in map(Requirement, installed[wanted[0]].get("requires_dist", [])):
                if not needed.marker or needed.marker.evaluate(report["environment"] | {"extra": wanted[1]}):
                    pending += [(canonicalize_name(needed.name), extra) for extra in ("", *needed.extras)]
    return {name: installed[name]["version"] for name, _ in seen if not name.startswith(LEFT_FREE)}


if __name__ == "__main__":
    oldest, newest = map(runtime_versions, sys.argv[1:])
    print(HEADER)
    for name in sorted(oldest | newest):
        old, new = oldest.get(name) or newest[name], newest.get(name) or oldest[name]
        both = f'{name}=={old}; python_version < "3.12"\n{name}=={new}; python_version >= "3.12"'
        print(f"{name}=={old}" if old == new else both)
