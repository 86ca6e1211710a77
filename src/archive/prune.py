"""Removing what belongs to deleted videos."""

from contextlib import suppress
from dataclasses import dataclass

from archive import layout
from archive.errors import Refused, Unusable
from archive.jobs.lease import Lease, LeaseLost
from archive.jobs.record import Job
from archive.jobs.status import StatusScanner
from archive.library import Archive
from archive.parallel import in_parallel

NO_VERSION = "deleted"  # matches no source, so a video that comes back is due even if pruning was cut short
LEASE_S = 30
FEW = 10


@dataclass(frozen=True)
class Orphans:
    keys: list[str]  # of deleted videos
    edits: list[str]  # files under edits/ that belong to these videos, or to ones pruned before

    def edits_without(self, keys: set[str]) -> list[str]:
        folders = {layout.edits(key) for key in keys}
        return [edit for edit in self.edits if _folder_of(edit) not in folders]


def find_orphans(archive: Archive, *, edits: bool, force: bool) -> Orphans:
    """Raises `Refused` where the listing looks wrong, as from an unmounted disk, and `StoreError` if it fails."""
    archive.check_root()
    # Edits are listed first, so that the video of each is in the listings that follow.
    edit_files = [entry.key for entry in archive.annotations.list(layout.EDITS)] if edits else []
    scan = list(StatusScanner(archive).scan())
    known = {standing.key for standing in scan}
    unrecorded = [key for key, _ in archive.list_sidecars() if key not in known]
    suspects = [standing.key for standing in scan if standing.state == "deleted"]
    suspects += [key for key in unrecorded if _was_watched(archive, key)]
    # A listing can miss a file, in an unreadable folder or one just moved. Only a direct answer condemns it.
    entries = in_parallel(archive.videos.stat, suspects)
    keys = sorted(key for key, entry in zip(suspects, entries, strict=True) if entry is None)
    kept = {layout.edits(key) for key in known.union(unrecorded).difference(keys)}
    edit_files = [edit for edit in edit_files if (folder := _folder_of(edit)) and folder not in kept]
    if (keys or edit_files) and not force:
        _guard(archive, deleted=len(keys), present=sum(standing.entry is not None for standing in scan))
    return Orphans(keys, edit_files)


def remove(archive: Archive, key: str) -> bool:
    """Remove a deleted video's sidecar, assets and record, under a lease. False if it is held, or is back."""

    def if_still_deleted(job: Job | None) -> Job | None:
        uri = archive.videos.uri(key)
        if (job and job.uri != uri) or archive.videos.stat(key):
            return None
        return Job(key=key, uri=uri, version=NO_VERSION)

    store = archive.annotations
    lease = Lease(archive.jobs, key, lease_s=LEASE_S, max_tries=1)
    if lease.claim(if_still_deleted) is None:
        return False
    with lease.kept_alive():
        assets = [entry.key for entry in store.list(layout.assets(key))]
        if not _still_held(lease):
            return False
        _delete_sidecar(archive, key)
        in_parallel(store.delete, assets)
        held = _still_held(lease)
    if not held:  # the video came back while this process was frozen, and its new sidecar may have been hit
        _delete_sidecar(archive, key)
    lease.erase()
    return held


def _still_held(lease: Lease) -> bool:
    with suppress(LeaseLost):
        lease.renew()
    return not lease.lost


def _delete_sidecar(archive: Archive, key: str) -> None:
    with suppress(Unusable):  # a name that no sidecar could have had
        archive.annotations.delete(layout.sidecar(key))


def _was_watched(archive: Archive, key: str) -> bool:
    with suppress(Unusable):
        sidecar = archive.read_sidecar(key)
        return sidecar is not None and archive.watches(key, sidecar.source.uri)
    return False


def _folder_of(edit: str) -> str | None:
    """None for a file that lies in no video's folder."""
    name, in_folder, _ = edit.removeprefix(layout.EDITS).partition("/")
    return f"{layout.EDITS}{name}/" if in_folder and layout.is_digest(name) else None


def _guard(archive: Archive, *, deleted: int, present: int) -> None:
    if not present:
        doubt = f"{archive.videos.uri()} lists no videos at all"
    elif deleted > max(present, FEW):
        doubt = f"{deleted} of the {deleted + present} videos in {archive.videos.uri()} are gone"
    else:
        return
    raise Refused(f"{doubt}, which looks like a missing disk or a wrong setting. If it is right, add --force")
