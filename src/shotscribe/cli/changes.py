"""`shotscribe changes`."""

from typing import Annotated

import typer

from archive.access import hidden_videos
from archive.changes import MAX_LIMIT, read_changes
from shotscribe.cli import flags
from shotscribe.cli.terminal import note, print_json, print_table
from shotscribe.settings import load_settings


def changes(
    cursor: Annotated[int, typer.Option(min=0, help="Only the changes after this one.")] = 0,
    limit: Annotated[int, typer.Option(min=1, max=MAX_LIMIT, help="The most changes to give.")] = 1000,
    include_embargoed: flags.IncludeEmbargoed = False,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """List the videos that failed, or were annotated, edited, removed or erased, oldest first."""
    archive = load_settings(videos=videos, annotations=annotations).open_archive()
    found = read_changes(archive, cursor, limit, hides=hidden_videos(archive, include_embargoed).hides_name)
    if json:
        print_json(found.model_dump(mode="json"))
        return
    if found.changes:
        rows = ((each.cursor, f"{each.made_at:%Y-%m-%d %H:%M:%S}", each.kind, each.key) for each in found.changes)
        print_table(("Cursor", "Time (UTC)", "Change", "Video"), rows)
    note(f"There are {'more' if found.more else 'no more'} changes. Go on with --cursor {found.cursor}")
