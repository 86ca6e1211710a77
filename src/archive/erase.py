"""Erases all that is derived from a video under the annotations root. Running it again finishes a run that was cut."""

import time
from contextlib import suppress
from datetime import UTC, datetime

from archive import layout
from archive.access import Embargoes
from archive.carry_over import withdraw_from
from archive.catalogue import Catalogue
from archive.catalogue.store import shard_path
from archive.changes import record_change
from archive.decks import FOLDER as DECKS
from archive.decks import change_slides
from archive.erased import Erasure, erasures_covering, erasures_of, record_erasure
from archive.erasure_plan import ErasurePlan, folders_of, source_of_file
from archive.errors import InvalidInput, StoreError
from archive.identity import Identities
from archive.identity.paths import UNIDENTIFIED, replaced_path
from archive.jobs.record import Job
from archive.library import Archive
from archive.parallel import in_parallel
from archive.removal import NO_VERSION, delete_sidecar
from archive.status import StatusScanner
from archive.stores.names import compose


def erase(archive: Archive, plan: ErasurePlan) -> None:
    """Carry out a plan. The record that keeps the video from being annotated again is written first."""
    store, catalogue = archive.annotations, Catalogue(archive.annotations)
    for source in plan.sources:
        source = source.model_copy(update={"earlier_keys": plan.earlier_keys, "earlier_versions": []})
        record_erasure(archive, Erasure(schema_version=1, source=source, erased_at=datetime.now(UTC)))
    for source in plan.sources:
        for key in set(source.earlier_keys).difference(plan.keys, plan.copies):
            withdraw_from(archive, key, source)
    time.sleep(max(_take_job(archive, key) for key in plan.keys))
    for key in plan.keys:
        delete_sidecar(archive, key)
    Embargoes(archive).forget(plan.keys)
    for key in plan.keys:
        change_slides(archive, key, lambda slide: None)
        catalogue.remove(key)
        remove_annotations(archive, key)
    for source in plan.replaced:
        store.delete(replaced_path(source))
        Identities(store).remove(source)
    for key in plan.keys:
        if archive.videos.stat(key) is None:
            store.delete(layout.job(key))
    StatusScanner(archive).renew_snapshot()
    store.delete(UNIDENTIFIED)
    for key in plan.keys:
        record_change(archive, "erased", key)


def remove_annotations(archive: Archive, key: str) -> None:
    """Remove what a worker may have written under a key, whoever holds its lease."""
    store, identities = archive.annotations, Identities(archive.annotations)
    delete_sidecar(archive, key)
    in_parallel(store.delete, [entry.key for folder in folders_of(key) for entry in store.list(folder)])
    for source in identities.sources_at(key):
        identities.remove(source)


def undo_erasure(archive: Archive, key: str) -> list[str]:
    """Let an erased video be annotated anew, given the key that it had then or has now. Returns the keys that wait."""
    erasures = erasures_of(archive, key)
    if not erasures and (entry_source := source_of_file(archive, key, [])):
        erasures = erasures_covering(archive, entry_source)
    if not erasures:
        raise InvalidInput(f"{key} has not been erased")
    erasures += [other for erasure in erasures for other in erasures_covering(archive, erasure.source)]
    for path in {erasure.path for erasure in erasures}:
        archive.annotations.delete(path)
    # Any other erased video of such a size is only looked at again.
    sizes = {erasure.source.bytes for erasure in erasures}
    erased = (video for video in StatusScanner(archive).scan() if video.state == "erased")
    keys = sorted(video.key for video in erased if video.entry and video.entry.size in sizes)
    for each in keys:
        archive.jobs.update(each, lambda job: job.reset() if job and job.erased else None)
    return keys


def find_old_versions(archive: Archive, plan: ErasurePlan) -> dict[str, int | None]:
    """Count what a versioned bucket still holds at each address that had text or pictures of the erased video.

    A count is None if the store won't say.
    """
    store = archive.annotations

    def count(path: str) -> int | None:
        with suppress(StoreError):
            return store.count_old_versions(path)
        return None

    paths = [layout.SNAPSHOT, *(f"{DECKS}{deck}.json" for deck in plan.decks)]
    paths += map(replaced_path, plan.replaced)
    for key in plan.keys:
        paths += [archive.sidecar_path(key), *folders_of(key), layout.job(key), shard_path(compose(key))]
    counts = zip(paths, in_parallel(count, paths), strict=True)
    return {store.uri(path): number for path, number in counts if number != 0}


def _take_job(archive: Archive, key: str) -> float:
    """Mark a key's job as erased, which ends any lease. Returns the seconds that its holder may need to notice."""
    wait_s = 0.0

    def erased(job: Job | None) -> Job:
        nonlocal wait_s
        wait_s = max(wait_s, job.lease_s / 2 if job and job.is_held else 0)
        entry = archive.videos.stat(key)
        return Job(key=key, uri=archive.videos.uri(key), version=entry.version if entry else NO_VERSION).as_erased()

    archive.jobs.update(key, erased)
    return wait_s
