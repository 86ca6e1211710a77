"""`shotscribe prune`."""

from typing import Annotated

import typer
from rich.filesize import decimal

from archive.prune import find_orphans, remove_orphans
from archive.unnamed_assets import prune_unnamed_assets
from shotscribe.cli import flags
from shotscribe.cli.terminal import FAILED, complain, count, note, plain, print_json, say
from shotscribe.jobs.scratch import scratch_folder
from shotscribe.settings import load_settings


def prune(
    keys: Annotated[list[str] | None, typer.Argument(metavar="[KEY]...", help="Only these deleted videos.")] = None,
    dry_run: flags.DryRun = False,
    edits: Annotated[bool, typer.Option("--edits", help="Remove people's edits of those videos too.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Go on even if most or all videos are gone.")] = False,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Remove what is stored for deleted videos, and the assets that no sidecar names."""
    settings = load_settings(videos=videos, annotations=annotations)
    archive = settings.open_archive()
    only = {archive.resolve_key(key) for key in keys or []}
    orphans = find_orphans(archive, edits=edits, force=force, only=only)
    unknown = sorted(key for key in only if not orphans.concerns(key))
    for key in unknown:
        complain(plain(f"{key} is no deleted video with anything to remove. For any video, see `shotscribe erase`"))
    if not dry_run:
        with scratch_folder(settings.scratch) as scratch:
            remove_orphans(archive, orphans, scratch)
    skip = [*orphans.keys, *orphans.kept]
    unnamed = [] if only else prune_unnamed_assets(archive, dry_run=dry_run, force=force, skip=skip)
    for key, reason in sorted(orphans.kept.items()):
        note(f"{key} {reason}, and was left alone")
    moved = {old.key: new.key for old, new in orphans.moves if old.key not in orphans.kept}
    if json:
        removed = {"pruned": orphans.keys, "edit_files": len(orphans.edits), "replaced_videos": len(orphans.replaced)}
        removed["unnamed_assets"] = len(unnamed)
        print_json({"dry_run": dry_run, **removed, "moved": moved, "kept": sorted(orphans.kept)})
    else:
        for key in sorted({*orphans.keys, *moved}):
            say(f"{key} (its edits and slides go to {moved[key]})" if key in moved else key)
        parts = [count(len(orphans.keys), "deleted video")]
        parts += [count(len(orphans.replaced), "replaced video")] if orphans.replaced else []
        edits_note = f", and {count(len(orphans.edits), 'file')} of edits" if edits else ""
        say(f"{'Would remove' if dry_run else 'Removed'} what belonged to {' and '.join(parts)}{edits_note}.")
        if unnamed:
            files, size = count(len(unnamed), "asset"), decimal(sum(entry.size for entry in unnamed))
            say(f"{'Would remove' if dry_run else 'Removed'} {files} ({size}) that no sidecar names.")
    if unknown:
        raise typer.Exit(FAILED)
