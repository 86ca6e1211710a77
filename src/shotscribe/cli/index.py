"""Keeping the search index in step with the archive."""

from typing import TYPE_CHECKING, Annotated

import typer

from shotscribe.cli import flags
from shotscribe.cli.terminal import FAILED, complain, count, err, note, print_json, say
from shotscribe.settings import Settings, load_settings

if TYPE_CHECKING:
    from archive.search import Index, Report

OpenSearchUrl = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Use the index at http[s]://[user:password@]host:port[/name], not the embedded."),
]


def index(
    opensearch: OpenSearchUrl = None,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Bring the search index up to date."""
    from shotscribe.searching import open_index

    settings = load_settings(videos=videos, annotations=annotations, opensearch_url=opensearch)
    opened = open_index(settings)
    report = _update(opened, settings)
    shots = opened.counts().shots
    for problem in report.failed:
        complain(f"{problem.key}: {problem.reason}")
    if json:
        print_json(report.model_dump() | {"shots": shots})
    else:
        done = f"{count(report.indexed, 'video')} indexed, {report.removed:,} removed, {report.unchanged:,} unchanged"
        say(f"{done}. The index holds {count(shots, 'shot')}.")
    if report.failed:
        raise typer.Exit(FAILED)


def current_index(settings: Settings) -> "Index":
    """The embedded index, brought up to date; or OpenSearch's as it stands, whose archive may take long to list."""
    from shotscribe.searching import open_index

    opened = open_index(settings)
    for problem in [] if settings.opensearch_url else _update(opened, settings).failed:
        note(f"warning: {problem.key}: {problem.reason}")
    if not opened.counts().shots:
        note(f"The index is empty: it holds no annotated video of {settings.annotations_root}")
    return opened


def _update(opened: "Index", settings: Settings) -> "Report":
    with err.status("Updating the index") as status:
        return opened.update(settings.open_archive(), lambda done, due: status.update(f"Indexed {done:,} of {due:,}"))
