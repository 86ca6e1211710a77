"""`shotscribe identify`."""

from rich.filesize import decimal
from rich.progress import Progress
from typer import Exit

from archive.errors import Forbidden, UnusableObject
from archive.identity import identify_video
from archive.identity.backfill import can_be_identified
from archive.parallel import in_parallel
from archive.status import StatusScanner
from shotscribe.cli import flags
from shotscribe.cli.terminal import FAILED, complain, count, err, plain, print_json, say
from shotscribe.settings import load_settings


def identify(
    prefix: flags.Prefix = "",
    dry_run: flags.DryRun = False,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Read the videos that the first release annotated, so that they are recognised under any name."""
    archive = load_settings(videos=videos, annotations=annotations).open_archive()
    archive.check_root()
    scan = StatusScanner(archive).scan(prefix)
    sizes = {video.key: video.entry.size for video in scan if video.entry and can_be_identified(video)}
    failed: dict[str, str] = {}

    def identify_one(key: str) -> None:
        try:
            if identify_video(archive, key) is None:
                failed[key] = "it was replaced or deleted"
        except (Forbidden, UnusableObject) as error:
            failed[key] = str(error)
        progress.advance(task, sizes[key])

    if not dry_run:
        with Progress(console=err, transient=True, disable=not err.is_terminal) as progress:
            task = progress.add_task("Reading", total=sum(sizes.values()))
            in_parallel(identify_one, sorted(sizes))
    for key, reason in sorted(failed.items()):
        complain(plain(f"{key}: {reason}"))
    keys = sorted(sizes.keys() - failed.keys())
    total = sum(sizes[key] for key in keys)
    if json:
        failures = [{"key": key, "reason": reason} for key, reason in sorted(failed.items())]
        print_json({"dry_run": dry_run, "identified": keys, "bytes": total, "failed": failures})
    else:
        say(f"{'Would identify' if dry_run else 'Identified'} {count(len(keys), 'video')}, of {decimal(total)} in all.")
    if failed:
        raise Exit(FAILED)
