"""Marks a video whose sidecar or assets are damaged, so that a worker or `annotate` makes them again."""

import logging
import re
from collections.abc import Collection
from contextlib import suppress

from archive import layout
from archive.assets import asset_kinds, check_asset
from archive.errors import ArchiveError, DamagedAsset, DamagedSidecar, Forbidden, StoreError, UnusableObject
from archive.jobs.record import Job
from archive.library import Archive
from archive.sidecar import Sidecar

MAX_REPAIRS = 5  # of one version of a video, which is then set aside as failed
MAX_NOTED_FILES = 20  # a worker checks all of a marked video's assets, so the record needn't name each

logger = logging.getLogger(__name__)


def report_damage(archive: Archive, key: str, asset: str = "", problem: str = "") -> None:
    """Mark a video for repair if its sidecar, or a given `asset` that the sidecar still names, is missing or damaged.

    The file is checked again first, unless the caller knows the asset's `problem`. Nothing happens to a video that is
    running, failed or marked already, or whose sidecar is from a later release. It never raises, so a reader without
    the right to write can call it too.
    """
    with suppress(ArchiveError):
        job, path = archive.jobs.read(key), asset or archive.sidecar_path(key)
        if job and _can_be_marked(job, path):
            found = _asset_damage(archive, key, asset, problem) if asset else sidecar_damage(archive, job)
            if found:
                _mark(archive, job, path, found)


def report_asset(archive: Archive, asset: str) -> None:
    """Call `report_damage` for an asset whose video's key isn't known."""
    digest = asset.removeprefix(layout.ASSETS).partition("/")[0]
    with suppress(ArchiveError):
        if (blob := archive.annotations.read(f"{layout.JOBS}{digest}.json")) and (job := Job.parse(blob.data)):
            report_damage(archive, job.key, asset)


def sidecar_damage(archive: Archive, job: Job) -> str:
    """Read a job's sidecar, and say what is wrong with it. One that is forbidden or too new isn't damaged."""
    try:
        if archive.read_sidecar(job.key) is None and job.fingerprints:
            return f"{archive.sidecar_path(job.key)} is missing"
    except DamagedSidecar as error:
        return str(error)
    except (UnusableObject, Forbidden):
        pass
    return ""


def discard_assets(sidecar: Sidecar, assets: Collection[str]) -> list[str]:
    """Take damaged assets out of a sidecar, put the stages that made them out of date, and return those stages.

    Keyframes stay, as a sidecar can't be without them. With `shots` among the stages, every stage runs again anyway.
    """
    stages = sorted({kind.stage for asset, kind in asset_kinds(sidecar).items() if asset in assets})
    if sidecar.sound in assets:
        sidecar.sound = None
    if sidecar.vectors and sidecar.vectors.file in assets:
        sidecar.vectors = None
    for keyframe in sidecar.keyframes():
        keyframe.vector_row = keyframe.vector_row if sidecar.vectors else None
        keyframe.saliency = None if keyframe.saliency and keyframe.saliency.map in assets else keyframe.saliency
    for name in sidecar.provenance.stages.keys() & stages:
        sidecar.provenance.stages[name].fingerprint = ""
    return stages


def stage_of_path(path: str) -> str:
    """Tell from its path which stage wrote a file. For a sidecar that is `shots`, as all stages follow from it."""
    match = re.match(rf"{layout.ASSETS}[^/]+/[^/]+/(?:carried/)?([^/]+)/", path)
    return match[1] if match else "shots"


def _can_be_marked(job: Job, path: str) -> bool:
    is_noted = path in job.damaged or len(job.damaged) >= MAX_NOTED_FILES
    return (job.state == "done" and not job.erased) or (job.state == "waiting" and not is_noted)


def _asset_damage(archive: Archive, key: str, asset: str, problem: str) -> str:
    """Say what is wrong with an asset. One that a new sidecar has replaced meanwhile is rightly gone."""
    sidecar = archive.read_sidecar(key)
    if sidecar is None or (kind := asset_kinds(sidecar).get(asset)) is None:
        return ""
    try:
        if not problem:
            blob = archive.annotations.read(asset)
            check_asset(asset, kind, blob.data if blob else None)
    except DamagedAsset as error:
        return str(error)
    return problem


def _mark(archive: Archive, seen: Job, path: str, problem: str) -> None:
    """Mark the job, unless it has changed since it was `seen`: the file may have been mended in between."""

    def marked(job: Job | None) -> Job | None:
        if job is None or job.nonce != seen.nonce:
            return None
        if job.state == "waiting":  # it keeps its tries
            return job.replace(damaged=job.damaged | {path: problem})
        if job.repairs >= MAX_REPAIRS:
            reason = f"set aside after {job.repairs} repairs: {problem}"
            return job.replace(state="failed", reason=reason, damaged={path: problem}, repairs=0)
        return job.reset(damaged={path: problem}, repairs=job.repairs + 1)

    try:
        if job := archive.jobs.update(seen.key, marked):
            event = "marked for repair" if job.state == "waiting" else "not repaired again"
            logger.warning(event, extra={"key": seen.key, "reason": problem})
    except StoreError as error:
        logger.warning("can't mark for repair", extra={"key": seen.key, "reason": f"{problem}; {error}"})
