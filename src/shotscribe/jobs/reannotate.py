"""Finding the videos whose sidecars lag behind the settings, and marking them for the workers."""

from dataclasses import dataclass

from archive.jobs.record import Job
from archive.library import Archive
from archive.status import StatusScanner
from shotscribe.pipeline import registry


@dataclass(frozen=True)
class OutdatedVideo:
    """A video with the stages that must run again."""

    key: str
    stages: list[str]
    nonce: str  # of the record that this was judged by


def find_outdated(archive: Archive, wanted: dict[str, str], prefix: str, *, force: bool = False) -> list[OutdatedVideo]:
    """List the videos of the videos root whose stages lag behind `wanted`, from job records and listings alone."""
    annotated = {key for key, _ in archive.list_sidecars(prefix)}
    found = []
    for status in StatusScanner(archive).scan(prefix):
        job, entry = status.job, status.entry
        if job is None or entry is None or job.version != entry.version or status.state == "running":
            continue
        was_annotated = job.key in annotated or bool(job.fingerprints)  # an interrupted run leaves it waiting
        if job.requested or (was_annotated and (force or job.state != "failed")):
            stored = job.fingerprints if job.key in annotated else {}
            names = registry.outdated(dict.fromkeys(stored, "") if force else stored, wanted)
            if names or job.requested:  # an earlier mark is replaced even where it's no longer needed
                found.append(OutdatedVideo(job.key, names, job.nonce))
    return sorted(found, key=lambda video: video.key)


def mark(archive: Archive, video: OutdatedVideo, wanted: dict[str, str]) -> None:
    """Ask the workers for the `wanted` fingerprints, unless the job record has changed since it was read."""

    def marked(job: Job | None) -> Job | None:
        return job.reset(requested=wanted) if job and job.nonce == video.nonce else None

    archive.jobs.update(video.key, marked)
