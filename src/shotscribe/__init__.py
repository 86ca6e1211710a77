"""Makes a video archive searchable. These names are the public Python API, and each is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from archive.errors import ArchiveError
    from archive.search import Hit
    from archive.sidecar import Sidecar
    from shotscribe.annotating import AnnotationResult, annotate, annotate_all
    from shotscribe.api import ArchiveReader, open_archive
    from shotscribe.errors import AnnotationError, SettingsError
    from shotscribe.pipeline.base import Stage, StageContext

__all__ = [
    "AnnotationError",
    "AnnotationResult",
    "ArchiveError",
    "ArchiveReader",
    "Hit",
    "SettingsError",
    "Sidecar",
    "Stage",
    "StageContext",
    "annotate",
    "annotate_all",
    "open_archive",
]

_MODULES = {
    "AnnotationError": "shotscribe.errors",
    "AnnotationResult": "shotscribe.annotating",
    "ArchiveError": "archive.errors",
    "ArchiveReader": "shotscribe.api",
    "Hit": "archive.search",
    "SettingsError": "shotscribe.errors",
    "Sidecar": "archive.sidecar",
    "Stage": "shotscribe.pipeline.base",
    "StageContext": "shotscribe.pipeline.base",
    "annotate": "shotscribe.annotating",
    "annotate_all": "shotscribe.annotating",
    "open_archive": "shotscribe.api",
}

if not TYPE_CHECKING:  # a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'shotscribe' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
