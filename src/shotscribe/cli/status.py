"""`shotscribe status`."""

import math
from collections import Counter, defaultdict

from archive.identity.backfill import can_be_identified
from archive.status import StatusScanner
from archive.time_left import TimeLeft
from shotscribe.cli import flags
from shotscribe.cli.terminal import count, note, print_json, roughly, say
from shotscribe.settings import load_settings

MAX_NAMED_VIDEOS = 10  # that wait for one reason; more are only counted


def status(
    prefix: flags.Prefix = "",
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Count the videos that are done, running and waiting, give the time left, and say why any fail or wait."""
    archive = load_settings(videos=videos, annotations=annotations).open_archive()
    counts: Counter[str] = Counter()
    failed, remarks, unidentified = [], [], 0
    waiting: dict[str, list[str]] = defaultdict(list)  # keys by reason
    time_left = TimeLeft(archive)
    for video in StatusScanner(archive).scan(prefix):
        time_left.add(video)
        counts[video.state] += 1
        unidentified += can_be_identified(video)
        if video.state == "failed":
            failed.append({"key": video.key, "reason": video.reason})
        elif video.state == "running" and video.job:
            remarks.append(f"running  {video.key}: on {video.job.worker}, try {len(video.job.tries)}")
        elif video.state == "waiting" and video.reason:
            waiting[video.reason].append(video.key)
    failed.sort(key=lambda failure: failure["key"])
    left_s = time_left.seconds()
    if not counts:
        note(f"There are no videos in {archive.videos.uri()}{f' that start with {prefix}' if prefix else ''}")
    if json:
        reasons = [{"key": key, "reason": reason} for reason, keys in waiting.items() for key in keys]
        details: dict[str, object] = {} if left_s is None else {"time_left_s": math.ceil(left_s)}
        details |= {"waiting_reasons": sorted(reasons, key=lambda each: each["key"])} if reasons else {}
        print_json({state: counts[state] for state in ("done", "running", "waiting")} | {"failed": failed} | details)
        return
    for reason, keys in waiting.items():
        names = keys if len(keys) <= MAX_NAMED_VIDEOS else [count(len(keys), "video")]
        remarks += [f"waiting  {name}: {reason}" for name in names]
    say(", ".join(f"{counts[state]:,} {state}" for state in ("done", "running", "waiting", "failed")))
    if left_s is not None:
        say(f"About {roughly(left_s)} left, at the workers' recent rate.")
    elif counts["running"]:
        say("The time left will be known once a video is finished.")
    elif counts["waiting"]:
        say("The time left is unknown, as no worker is on any of these videos.")
    for line in sorted(remarks) + [f"failed   {failure['key']}: {failure['reason']}" for failure in failed]:
        say(line)
    if counts["erased"]:
        say(f"Left out: {count(counts['erased'], 'erased video')}.")
    if unidentified:
        say(f"`shotscribe identify` would let renames of {count(unidentified, 'older video')} be recognised.")
    if counts["deleted"]:
        say(f"`shotscribe prune` would clear up after {count(counts['deleted'], 'deleted video')}.")
