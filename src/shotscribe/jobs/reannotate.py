"""Finding the videos whose sidecars lag behind the settings, and marking them for the workers."""

from dataclasses import dataclass

from archive.jobs.record import Job
from archive.jobs.status import StatusScanner
from archive.library import Archive
from shotscribe.pipeline import registry


@dataclass(frozen=True)
class Outdated:
    key: str
    stages: list[str]
    nonce: str  # of the record that this was judged by


def find_outdated(archive: Archive, wanted: dict[str, str], prefix: str) -> list[Outdated]:
    """By job records and listings alone: no sidecar is read. Videos from outside the root are `annotate`'s affair."""
    annotated = {key for key, _ in archive.list_sidecars(prefix)}
    found = []
    for standing in StatusScanner(archive).scan(prefix):
        job, entry = standing.job, standing.entry
        if job is None or entry is None or job.version != entry.version or standing.state == "running":
            continue
        was_annotated = job.key in annotated or bool(job.fingerprints)  # an interrupted run leaves it waiting
        if job.requested or (was_annotated and standing.state != "failed"):
            names = registry.stale(job.fingerprints if job.key in annotated else {}, wanted)
            if names or job.requested:  # an earlier mark is replaced even where it's no longer needed
                found.append(Outdated(job.key, names, job.nonce))
    return sorted(found, key=lambda video: video.key)


def mark(archive: Archive, video: Outdated, wanted: dict[str, str]) -> None:
    def marked(job: Job | None) -> Job | None:
        return job.reset(requested=wanted) if job and job.nonce == video.nonce else None

    archive.jobs.update(video.key, marked)
