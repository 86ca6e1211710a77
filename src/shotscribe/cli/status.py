"""`shotscribe status`."""

from collections import Counter

from archive.identity.backfill import can_be_identified
from archive.status import StatusScanner
from shotscribe.cli import flags
from shotscribe.cli.terminal import count, note, print_json, say
from shotscribe.settings import load_settings


def status(
    prefix: flags.Prefix = "",
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Count the videos that are done, running and waiting, and list the failures."""
    archive = load_settings(videos=videos, annotations=annotations).open_archive()
    counts: Counter[str] = Counter()
    failed, remarks, unidentified = [], [], 0
    for video in StatusScanner(archive).scan(prefix):
        counts[video.state] += 1
        unidentified += can_be_identified(video)
        if video.state == "failed":
            failed.append({"key": video.key, "reason": video.reason})
        elif video.state == "running" and video.job:
            remarks.append(f"running  {video.key}: on {video.job.worker}, try {len(video.job.tries)}")
        elif video.state == "waiting" and video.reason:
            remarks.append(f"waiting  {video.key}: {video.reason}")
    failed.sort(key=lambda failure: failure["key"])
    if not counts:
        note(f"There are no videos in {archive.videos.uri()}{f' that start with {prefix}' if prefix else ''}")
    if json:
        print_json({state: counts[state] for state in ("done", "running", "waiting")} | {"failed": failed})
        return
    say(", ".join(f"{counts[state]:,} {state}" for state in ("done", "running", "waiting", "failed")))
    for line in sorted(remarks) + [f"failed   {failure['key']}: {failure['reason']}" for failure in failed]:
        say(line)
    if counts["erased"]:
        say(f"Left out: {count(counts['erased'], 'erased video')}.")
    if unidentified:
        say(f"`shotscribe identify` would let renames of {count(unidentified, 'older video')} be recognised.")
    if counts["deleted"]:
        say(f"`shotscribe prune` would clear up after {count(counts['deleted'], 'deleted video')}.")
