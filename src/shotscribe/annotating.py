"""The Python API for annotating videos, which `shotscribe annotate` also uses."""

import os
import threading
import warnings
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass

from archive.errors import ArchiveError
from archive.library import Archive
from archive.sidecar import Sidecar
from shotscribe.errors import AnnotationError
from shotscribe.jobs.direct import annotate_videos
from shotscribe.jobs.inputs import Input, find_videos
from shotscribe.jobs.outcomes import Outcome
from shotscribe.settings import Location, load_settings


@dataclass(frozen=True)
class AnnotationResult:
    """How one video's annotation ended. If only some stages failed, it has both a sidecar and an error."""

    key: str  # or the path as it was given, if no video was found there
    error: str = ""
    sidecar: Sidecar | None = None
    sidecar_uri: str = ""
    stages_run: tuple[str, ...] = ()  # empty if the sidecar was up to date


def annotate(
    video: Location,
    *,
    annotations: Location | None = None,
    stages: str | Iterable[str] | None = None,
    model: Location | None = None,
    detector: str | None = None,
    device: str | None = None,
) -> Sidecar:
    """Annotate one video, store its sidecar and return it. What is left out comes from the settings.

    Raises `AnnotationError` if no sidecar could be made. If a later stage fails, this warns and returns the rest.
    """
    settings = load_settings(annotations=annotations, stages=stages, model=model, detector=detector, device=device)
    path = os.fspath(video)
    try:
        videos = find_videos(path, settings.open_archive())
    except (ArchiveError, OSError) as error:
        raise AnnotationError(f"{path}: {error}") from error
    if len(videos) > 1:
        raise AnnotationError(f"{path} holds {len(videos)} videos; use annotate_all for more than one")
    ((_, outcome),) = annotate_videos(videos, settings)
    if outcome.sidecar is None:
        raise AnnotationError(f"{path}: {outcome.reason}")
    if outcome.reason:
        warnings.warn(f"{path}: {outcome.reason}", RuntimeWarning, stacklevel=2)
    return outcome.sidecar


def annotate_all(
    paths: Location | Iterable[Location],
    *,
    annotations: Location | None = None,
    stages: str | Iterable[str] | None = None,
    model: Location | None = None,
    detector: str | None = None,
    device: str | None = None,
    concurrency: int = 1,
    on_progress: Callable[[str], None] | None = None,
    stop: threading.Event | None = None,
) -> Generator[AnnotationResult, None, None]:
    """Annotate files, folders and `s3://` addresses, loading the models once. Yields each result as it ends.

    `on_progress` is told in a few words what is going on. Setting `stop` hands back the videos in progress.
    """
    if concurrency < 1:
        raise ValueError(f"concurrency must be at least 1, not {concurrency}")
    settings = load_settings(annotations=annotations, stages=stages, model=model, detector=detector, device=device)
    archive = settings.open_archive()
    videos: list[Input] = []
    for location in [paths] if isinstance(paths, str | os.PathLike) else paths:
        path = os.fspath(location)
        try:
            videos += find_videos(path, archive)
        except (ArchiveError, OSError) as error:
            yield AnnotationResult(path, str(error))
    for key, outcome in annotate_videos(videos, settings, concurrency=concurrency, on_progress=on_progress, stop=stop):
        yield result_of(key, outcome, archive)


def result_of(key: str, outcome: Outcome, archive: Archive) -> AnnotationResult:
    """Convert a runner's outcome to the public result."""
    uri = archive.annotations.uri(archive.sidecar_path(key)) if outcome.sidecar else ""
    return AnnotationResult(key, outcome.reason, outcome.sidecar, uri, tuple(outcome.stages_run))
