"""`shotscribe index`, and the index update that `search` and `review` start with."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from shotscribe.cli import flags
from shotscribe.cli.terminal import FAILED, complain, count, err, note, print_json, say
from shotscribe.searching import IndexedArchive
from shotscribe.settings import Settings, load_settings

if TYPE_CHECKING:
    from archive.search.updater import Progress


def index(
    index_url: flags.IndexUrl = None,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Bring the search index up to date."""
    source = IndexedArchive(load_settings(videos=videos, annotations=annotations, index_url=index_url))
    with _progress_display() as progress:
        report = source.refresh(progress)
    shots = source.index.counts().shots
    for problem in report.failed:
        complain(f"{problem.key}: {problem.reason}")
    if json:
        print_json(report.model_dump() | {"shots": shots})
    else:
        done = f"{count(report.indexed, 'video')} indexed, {report.removed:,} removed, {report.unchanged:,} unchanged"
        say(f"{done}. The index holds {count(shots, 'shot')}.")
    if report.failed:
        raise typer.Exit(FAILED)


def open_for_search(settings: Settings) -> IndexedArchive:
    """Open the archive and get its index ready to search, showing progress and warnings on standard error."""
    source = IndexedArchive(settings)
    with _progress_display() as progress:
        report = source.prepare_for_search(progress)
    for problem in report.failed if report else []:
        note(f"warning: {problem.key}: {problem.reason}")
    if not source.index.counts().shots:
        note(f"The index is empty: it holds no annotated video of {settings.annotations_root}")
    return source


@contextmanager
def _progress_display() -> "Iterator[Progress]":
    with err.status("Updating the index") as status:
        yield lambda done, total: status.update(f"Indexed {done:,} of {total:,}")
