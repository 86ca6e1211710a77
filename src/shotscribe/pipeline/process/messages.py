"""What the worker and its model process say to each other. The process answers each task with news, then a result."""

from dataclasses import dataclass
from pathlib import Path

from archive.sidecar import Sidecar, Source


@dataclass(frozen=True)
class Load:
    stages: list[str]


@dataclass(frozen=True)
class Annotate:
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
