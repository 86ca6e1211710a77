"""Finding the videos whose sidecars lag behind the settings, and marking them for the workers."""

from dataclasses import dataclass

from archive.jobs.record import Job
from archive.library import Archive
from archive.repair import stage_of_path
from archive.status import StatusScanner
from archive.subtitle_names import versions_by_name
from shotscribe.pipeline import registry


@dataclass(frozen=True)
class OutdatedVideo:
    """A video with the stages that must run again."""

    key: str
    stages: list[str]
    nonce: str  # of the record that this was judged by
    subtitle_files: list[str]


def find_outdated(archive: Archive, wanted: dict[str, str], prefix: str, *, force: bool = False) -> list[OutdatedVideo]:
    """List the videos of the videos root whose stages lag behind `wanted`, from job records and listings alone."""
    scanner, found = StatusScanner(archive), []
    for status in scanner.scan(prefix):
        job, entry = status.job, status.entry
        if job is None or entry is None or job.version != entry.version or status.state == "running":
            continue
        has_sidecar = job.key in scanner.sidecars
        was_annotated = has_sidecar or bool(job.fingerprints)  # an interrupted run leaves it waiting
        if job.requested or (was_annotated and (force or job.state != "failed")):
            stored = _usable_fingerprints(job) if has_sidecar else {}
            names = registry.outdated(dict.fromkeys(stored, "") if force else stored, wanted)
            if names or job.requested or job.damaged:  # an earlier mark is replaced even where it's no longer needed
                found.append(OutdatedVideo(job.key, names, job.nonce, list(versions_by_name(status.subtitle_files))))
    return sorted(found, key=lambda video: video.key)


def _usable_fingerprints(job: Job) -> dict[str, str]:
    """Return the fingerprints on record, with those of the stages that a repair needs put out of date."""
    return job.fingerprints | {stage: "" for stage in map(stage_of_path, job.damaged) if stage in job.fingerprints}


def explain_declined_mark(archive: Archive, job: Job, fingerprints: dict[str, str]) -> None:
    """Note in a marked job's record, for `status`, that a worker with these `fingerprints` can't do as it asks."""
    differences = [
        f"{name} has another model or other options ({fingerprints[name]}, not {wanted})"
        if name in fingerprints
        else f"{name} is not among its stages"
        for name, wanted in job.requested.items()
        if fingerprints.get(name) != wanted
    ]
    reason = (
        f"marked by `reannotate`, but a worker left it, as {' and '.join(differences)}. "
        "Start a worker with the settings that marked it, or mark it again with the workers' settings"
    )
    if reason != job.reason:
        archive.jobs.update(job.key, lambda now: now.replace(reason=reason) if now and now.nonce == job.nonce else None)


def mark(archive: Archive, video: OutdatedVideo, wanted: dict[str, str]) -> None:
    """Ask the workers for the `wanted` fingerprints, unless the job record has changed since it was read."""

    def marked(job: Job | None) -> Job | None:
        return job.reset(requested=wanted) if job and job.nonce == video.nonce else None

    archive.jobs.update(video.key, marked)
