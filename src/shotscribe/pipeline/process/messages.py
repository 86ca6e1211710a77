"""Messages between the supervisor and the model process. A task gets progress, checkpoints and then a result."""

from collections.abc import Sequence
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
    later: Sequence[str] = ()  # stages that another worker will run afterwards
    overlap: bool = True  # a model may start on the keyframes while the video is being decoded


@dataclass(frozen=True)
class Progress:
    stage: str
    position_s: float = 0
    loading: bool = False


@dataclass(frozen=True)
class Checkpoint:
    """The results after a stage, with others still to come."""

    sidecar_json: str  # parsed only if it is stored


@dataclass(frozen=True)
class Result:
    sidecar: Sidecar | None = None
    error: Exception | None = None  # one of `shotscribe.errors`
