"""Removes the sidecar, assets and job record of a video whose file is gone, without harm to one that comes back."""

from contextlib import suppress

from archive import layout
from archive.changes import record_change
from archive.errors import UnusableObject
from archive.jobs.lease import Lease, LeaseLost
from archive.jobs.record import Job
from archive.library import Archive
from archive.parallel import in_parallel
from archive.stores.base import Store

NO_VERSION = "deleted"  # matches no source, so a video that comes back is due even if its removal was cut short
LEASE_S = 30


def remove(archive: Archive, key: str, videos: Store | None = None) -> bool:
    """Remove a deleted video's sidecar, assets and record, under a lease. False if it is held, or is back."""
    root, had_job = videos or archive.videos, False

    def if_still_deleted(job: Job | None) -> Job | None:
        nonlocal had_job
        uri, had_job = root.uri(key), job is not None
        if (job and job.uri != uri) or root.stat(key):
            return None
        return Job(key=key, uri=uri, version=NO_VERSION)

    store = archive.annotations
    lease = Lease(archive.jobs, key, lease_s=LEASE_S, max_tries=1)
    if lease.claim(if_still_deleted) is None:
        return False
    try:
        with lease.heartbeat():
            assets = [entry.key for entry in store.list(layout.assets(key))]
            if not _still_held(lease):
                return False
            delete_sidecar(archive, key)
            in_parallel(store.delete, assets)
            if had_job or assets:
                record_change(archive, "removed", key)
            held = _still_held(lease)
    except Exception:
        lease.release()  # so that the next try needn't wait for it to expire
        raise
    if not held:  # the video came back while this process was frozen, and its new sidecar may have been hit
        delete_sidecar(archive, key)
    lease.erase()
    return held


def delete_sidecar(archive: Archive, key: str) -> None:
    with suppress(UnusableObject):  # a name that no sidecar could have had
        archive.annotations.delete(archive.sidecar_path(key))


def _still_held(lease: Lease) -> bool:
    with suppress(LeaseLost):
        lease.renew()
    return not lease.lost
