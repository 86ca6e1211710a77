"""`shotscribe erase`."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from archive import erase as erasure
from archive.erasure_plan import ErasurePlan, plan_erasure
from archive.library import Archive
from shotscribe.cli import flags
from shotscribe.cli.terminal import FAILED, WRONG_USAGE, complain, count, note, plain, print_json, refusal_as_json, say
from shotscribe.jobs.scratch import sweep
from shotscribe.searching import IndexedArchive
from shotscribe.settings import load_settings

LABELS = {
    "sidecars": "Sidecars",
    "assets": "Keyframes and other assets",
    "edit_files": "Files of people's edits",
    "replaced_videos": "Results that were kept when a file was replaced",
    "catalogue_records": "Catalogue records",
    "embargo_reasons": "Reasons given for embargoes",
    "slides": "Slides in decks",
    "playback_copies": "Playback copies and clips",
}


def erase(
    key: Annotated[str, typer.Argument(metavar="KEY", help="The video's path below the videos root.")],
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask first.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Let an erased video be annotated anew.")] = False,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Remove everything that is derived from a video, and keep it from being annotated again. Its file stays."""
    from shotscribe.web.playback.cache import cached_copies

    source = IndexedArchive(settings := load_settings(videos=videos, annotations=annotations))
    archive = source.archive
    key = archive.resolve_key(key)
    with refusal_as_json(json):
        if undo:
            _undo(archive, key, json)
            return
        plan = plan_erasure(archive, key)
    copies = {path for each in plan.keys for path in cached_copies(settings.cache, archive, each)}
    contents = plan.contents | {"playback_copies": len(copies)}
    _list_contents(plan, contents, note if json else say)
    if not yes:
        _confirm()
    erasure.erase(archive, plan)
    sweep(settings.scratch)
    for each in plan.keys:
        for path in cached_copies(settings.cache, archive, each):
            path.unlink(missing_ok=True)
        source.erase_from_indexes(each)
    old_versions = erasure.find_old_versions(archive, plan)
    if json:
        removed = {"key": plan.key, "earlier_keys": plan.earlier_keys, "removed": contents}
        print_json(removed | {"copies": plan.copies, "old_versions": old_versions, "problems": plan.problems})
    else:
        say(f"Erased {key}. Its file is untouched, and won't be annotated again.")
        _list_old_versions(old_versions)
    for problem in plan.problems:
        complain(plain(f"a deck that may show it is left: {problem}"))
    if plan.problems:
        raise typer.Exit(FAILED)


def _list_contents(plan: ErasurePlan, contents: dict[str, int], show: Callable[[str], None]) -> None:
    earlier = f", and from its earlier names {', '.join(plan.earlier_keys)}" if plan.earlier_keys else ""
    show(f"This removes for good what is derived from {plan.key}{earlier}:")
    for name, number in contents.items():
        if number:
            show(f"  {LABELS[name]}: {number:,}")
    show("  Its entries in the search index")
    for copy in plan.copies:
        show(f"{copy} has the same content, and stays until you erase it too.")
    for source in plan.replaced:
        show(f"{source.key} had the same content before it was replaced, and keeps its edits, record and slides.")


def _confirm() -> None:
    if not sys.stdin.isatty():
        complain("nothing was erased, since there is no terminal on which to ask. Add --yes")
        raise typer.Exit(WRONG_USAGE)
    typer.confirm("Erase it?", abort=True, err=True)


def _list_old_versions(old_versions: dict[str, int | None]) -> None:
    if None in old_versions.values():
        say("The bucket won't list old versions. If it is versioned, they stay until you delete them or they expire:")
    elif old_versions:
        say("The bucket is versioned, and still holds these until you delete them or they expire:")
    for address, number in old_versions.items():
        say(f"  {address}" if number is None else f"  {address}: {count(number, 'old version')}")


def _undo(archive: Archive, key: str, json: bool) -> None:
    waiting = erasure.undo_erasure(archive, key)
    if json:
        print_json({"key": key, "waiting": waiting})
    else:
        say(f"{key} may be annotated again. Its edits, catalogue record and slides don't come back.")
