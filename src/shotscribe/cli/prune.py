"""`shotscribe prune`."""

from typing import Annotated

import typer

from archive.parallel import in_parallel
from archive.prune import find_orphans, remove
from shotscribe.cli import flags
from shotscribe.cli.terminal import count, note, print_json, say
from shotscribe.settings import load_settings


def prune(
    dry_run: flags.DryRun = False,
    edits: Annotated[bool, typer.Option("--edits", help="Remove people's edits of those videos too.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Go on even if most or all videos are gone.")] = False,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Remove the sidecars, assets and records of deleted videos."""
    archive = load_settings(videos=videos, annotations=annotations).open_archive()
    orphans = find_orphans(archive, edits=edits, force=force)
    keys, edit_files = orphans.keys, orphans.edits
    if not dry_run:
        removed = in_parallel(lambda key: remove(archive, key), keys)
        kept = {key for key, gone in zip(keys, removed, strict=True) if not gone}
        keys, edit_files = [key for key in keys if key not in kept], orphans.edits_without(kept)
        in_parallel(archive.annotations.delete, edit_files)
        for key in sorted(kept):
            note(f"{key} is in use or has come back, and was left alone")
    if json:
        print_json({"dry_run": dry_run, "pruned": keys, "edit_files": len(edit_files)})
        return
    for key in keys:
        say(key)
    edits_note = f", and {count(len(edit_files), 'file')} of edits" if edits else ""
    say(f"{'Would remove' if dry_run else 'Removed'} what belonged to {count(len(keys), 'deleted video')}{edits_note}.")
