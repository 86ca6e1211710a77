"""Finds and removes the assets that no sidecar names, which attempts leave when they end without publishing.

It takes no lease. The assets are listed first, and the job record and the sidecar are read afterwards. If the job is
finished by then, every attempt that wrote a listed file has published all that it ever will.
"""

from collections import Counter
from collections.abc import Collection, Iterable

from archive import layout
from archive.errors import Forbidden, UnsafeOperation, UnusableObject
from archive.jobs.record import Job
from archive.library import Archive
from archive.parallel import in_parallel
from archive.prune import SMALL_ARCHIVE_VIDEOS
from archive.stores.base import Entry


def remove_unnamed_assets(archive: Archive, key: str) -> None:
    """Remove those of a video's assets that its sidecar doesn't name, if its job is finished."""
    unnamed = _unnamed_in(archive, layout.assets(key), key, dry_run=False)
    in_parallel(archive.annotations.delete, [entry.key for entry in unnamed])


def prune_unnamed_assets(
    archive: Archive, *, dry_run: bool, force: bool = False, skip: Collection[str] = ()
) -> list[Entry]:
    """Remove the unnamed assets of every video but the keys in `skip`, and return them. It reads every sidecar.

    Without `force`, raises `UnsafeOperation` if so many videos lack a sidecar that a restore may be unfinished.
    """
    keys = {layout.assets(key): key for key, _ in archive.list_sidecars()}
    # A sum of hashes for each folder, as a large archive's paths wouldn't fit in memory.
    balance = _sum_by_folder(entry.key for entry in archive.annotations.list(layout.ASSETS))
    stored, lent = set(balance) - set(map(layout.assets, skip)), set()
    without_sidecar = stored - keys.keys()

    def named(key: str) -> Counter[str]:
        try:
            sidecar = archive.read_sidecar(key)
        except (UnusableObject, Forbidden):
            lent.update(without_sidecar)  # any of them may be its own
            return Counter()
        if sidecar and sidecar.source.key != key:  # it was moved or copied by hand, and uses its first key's folder
            lent.add(layout.assets(sidecar.source.key))
        return _sum_by_folder(sidecar.assets() if sidecar else ())

    for sums in in_parallel(named, keys.values()):
        balance.subtract(sums)
    folders = sorted(folder for folder in stored - lent if balance[folder])
    found = in_parallel(lambda folder: _unnamed_in(archive, folder, keys.get(folder), dry_run=dry_run), folders)
    lost = sum(folder in without_sidecar for folder, entries in zip(folders, found, strict=True) if entries)
    if lost > max(len(keys), SMALL_ARCHIVE_VIDEOS) and not force:
        raise UnsafeOperation(
            f"{lost} videos in {archive.annotations.uri()} have assets but no sidecar, which looks like an unfinished "
            "restore. To remove those assets, add --force"
        )
    unnamed = [entry for entries in found for entry in entries]
    if not dry_run:
        in_parallel(archive.annotations.delete, [entry.key for entry in unnamed])
    return unnamed


def _unnamed_in(archive: Archive, folder: str, key: str | None, *, dry_run: bool) -> list[Entry]:
    """List what may be deleted from a video's folder of assets. Its `key` may be unknown."""
    store, digest = archive.annotations, folder.removeprefix(layout.ASSETS).removesuffix("/")
    if not (entries := list(store.list(folder))):
        return []
    blob = store.read(f"{layout.JOBS}{digest}.json")
    job = Job.parse(blob.data) if blob else None
    if blob and not (job and job.is_finished):
        return []
    if (key := job.key if job else key) is None:
        return [] if store.stat(f"{layout.LONG_KEY_SIDECARS}{digest}.json") else entries
    try:
        sidecar = archive.read_sidecar(key)
    except (UnusableObject, Forbidden):
        return []
    if sidecar is None and job and job.fingerprints:  # it has been lost, and may yet come back from a backup
        return []
    if sidecar and sidecar.source.key != key:  # its own key is wrong, so it would seem to name nothing here
        return []
    named = sidecar.assets() if sidecar else set()
    unnamed = [entry for entry in entries if entry.key not in named]
    return unnamed if dry_run or not (unnamed and job) or _end_last_attempt(archive, job) else []


def _end_last_attempt(archive: Archive, seen: Job) -> bool:
    """Keep a failed job's last worker from going on, should it only have been silent. False if the job has changed."""

    def ended(job: Job | None) -> Job | None:
        return job.replace(attempt="", draft="") if job and job.nonce == seen.nonce else None

    return seen.state == "done" or archive.jobs.update(seen.key, ended) is not None


def _sum_by_folder(paths: Iterable[str]) -> Counter[str]:
    sums: Counter[str] = Counter()
    for path in paths:
        digest, in_folder, _ = path.removeprefix(layout.ASSETS).partition("/")
        if in_folder and layout.is_digest(digest):
            sums[f"{layout.ASSETS}{digest}/"] += hash(path)
    return sums
