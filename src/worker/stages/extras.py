"""Stages whose packages are optional."""

from importlib.util import find_spec

from captioner.errors import ModelError


def require(extra: str, *modules: str) -> None:
    """Imports nothing."""
    if missing := [module for module in modules if find_spec(module) is None]:
        remedy = f"install the {extra} extra, with `pip install '.[{extra}]'` in shotscribe's folder"
        raise ModelError(f"it needs {' and '.join(missing)}: {remedy}")
