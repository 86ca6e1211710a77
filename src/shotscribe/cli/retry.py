"""`shotscribe retry`."""

from archive.jobs.record import Job
from archive.parallel import in_parallel
from archive.status import StatusScanner
from shotscribe.cli import flags
from shotscribe.cli.terminal import count, note, print_json, say
from shotscribe.settings import load_settings


def retry(
    prefix: flags.Prefix = "",
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Give failed videos back to the workers, with all their tries."""
    archive = load_settings(videos=videos, annotations=annotations).open_archive()

    def reset(job: Job | None) -> Job | None:
        return job.reset() if job and job.has_failed else None

    failed = [video for video in StatusScanner(archive).scan(prefix) if video.state == "failed"]
    keys = sorted(video.key for video in failed if video.entry)
    in_parallel(lambda key: archive.jobs.update(key, reset), keys)
    for video in failed:
        if video.job and not video.entry:
            note(f"{video.key} is outside the videos root, so only `shotscribe annotate` can try it again")
    if json:
        print_json({"retried": keys})
    else:
        say(f"{count(len(keys), 'video')} waiting for a worker again.")
