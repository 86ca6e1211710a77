"""Messages between the supervisor and the model process, which answers each task with progress and then a result."""

from dataclasses import dataclass
from pathlib import Path

from archive.sidecar import Sidecar, Source


@dataclass(frozen=True)
class Load:
    """A task: load these stages."""

    stages: list[str]


@dataclass(frozen=True)
class Annotate:
    """A task: run these stages on one video."""

    stages: list[str]
    source: Source
    previous: Sidecar | None  # to build on; None when the shots stage is to run
    video: Path | None
    scratch: Path
    asset_folder: str


@dataclass(frozen=True)
class Progress:
    stage: str
    position_s: float = 0
    loading: bool = False


@dataclass(frozen=True)
class Result:
    sidecar: Sidecar | None = None
    error: Exception | None = None  # one of `shotscribe.errors`
