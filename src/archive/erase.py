"""Erases all that is derived from a video under the annotations root. Running it again finishes a run that was cut."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from archive import layout
from archive.access import embargoes_on, remove_embargo
from archive.catalogue import Catalogue
from archive.catalogue.store import shard_path
from archive.changes import record_change
from archive.decks import FOLDER as DECKS
from archive.decks import change_slides, decks_showing, read_deck
from archive.erased import Erasure, erasures_covering, erasures_of, record_erasure
from archive.errors import Conflict, Forbidden, InvalidInput, StoreError, UnusableObject
from archive.identity import Identities, read_identity
from archive.identity.backfill import UnidentifiedVideos
from archive.identity.paths import UNIDENTIFIED, replaced_folder, replaced_path
from archive.jobs.record import Job
from archive.library import Archive
from archive.parallel import in_parallel
from archive.removal import NO_VERSION, delete_sidecar
from archive.sidecar import Source
from archive.status import StatusScanner
from archive.stores.names import compose


@dataclass(frozen=True)
class ErasurePlan:
    """What erasing a video would remove, and what it would leave."""

    key: str
    earlier_keys: list[str]  # that the video has left, and that hold no other
    sources: list[Source]  # the content that was annotated, and the file that is there now if it differs
    replaced: list[Source]  # the same content under keys that hold another video now
    contents: dict[str, int]  # how many there are of each kind of thing
    decks: list[str]
    copies: list[str]  # other keys with the same content, which stay
    problems: list[str]  # what can't be read, and so can't be erased

    @property
    def keys(self) -> list[str]:
        return [self.key, *self.earlier_keys]


def plan_erasure(archive: Archive, key: str) -> ErasurePlan:
    """Find what is stored for a video. Raises `InvalidInput` if the key is unknown.

    The file is read if its identity isn't known, so that it is recognised under any other name.
    """
    if (erasures := erasures_of(archive, key)) and archive.videos.stat(key) is None:
        key = erasures[0].source.key  # as it is spelled in the store, which its sidecar may no longer show
    sources = _sources(archive, key, erasures)
    identities = Identities(archive.annotations)
    same = [other for each in sources if each.identity for other in identities.sources(each.identity, former=True)]
    left = {earlier for source in sources for earlier in source.earlier_keys}
    left |= {other.key for other in same if archive.is_under_videos_root(other.key, other.uri)}
    earlier_keys = sorted(other for other in left - {key} if _holds_nothing_else(archive, other, sources))
    keys = [key, *earlier_keys]
    problems: list[str] = []
    decks = sorted({deck for each in keys for deck in decks_showing(archive, each, problems.append)})
    replaced = [other for other in same if other.key not in keys and archive.annotations.stat(replaced_path(other))]
    contents = _count_contents(archive, keys, decks)
    contents["replaced_videos"] += len(replaced)
    if not sources and not any(contents.values()):
        raise InvalidInput(f"there is no video {key} in {archive.videos.uri()}, and nothing is stored for one")
    current = {other.key for each in sources if each.identity for other in identities.sources(each.identity)}
    copies = sorted(current - set(keys))
    return ErasurePlan(key, earlier_keys, sources, replaced, contents, decks, copies, sorted(set(problems)))


def erase(archive: Archive, plan: ErasurePlan) -> None:
    """Carry out a plan. The record that keeps the video from being annotated again is written first."""
    store, catalogue = archive.annotations, Catalogue(archive.annotations)
    for source in plan.sources:
        source = source.model_copy(update={"earlier_keys": plan.earlier_keys, "earlier_versions": []})
        record_erasure(archive, Erasure(schema_version=1, source=source, erased_at=datetime.now(UTC)))
    time.sleep(max(_take_job(archive, key) for key in plan.keys))
    for key in plan.keys:
        delete_sidecar(archive, key)  # first, so that the video is out of sight before its embargo goes
    for key in plan.keys:
        remove_embargo(archive, key)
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
    in_parallel(store.delete, [entry.key for folder in _folders(key) for entry in store.list(folder)])
    for source in identities.sources_at(key):
        identities.remove(source)


def undo_erasure(archive: Archive, key: str) -> list[str]:
    """Let an erased video be annotated anew, given the key that it had then or has now. Returns the keys that wait."""
    erasures = erasures_of(archive, key)
    if not erasures and (entry_source := _source_of_file(archive, key, [])):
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
        paths += [archive.sidecar_path(key), *_folders(key), layout.job(key), shard_path(compose(key))]
    counts = zip(paths, in_parallel(count, paths), strict=True)
    return {store.uri(path): number for path, number in counts if number != 0}


def _folders(key: str) -> list[str]:
    return [layout.assets(key), layout.edits(key), replaced_folder(key)]


def _sources(archive: Archive, key: str, erasures: list[Erasure]) -> list[Source]:
    """Find the content of a key from earlier erasures, its sidecar, the index of identities and its file."""
    sources = [erasure.source for erasure in erasures]
    sidecar = None
    with suppress(UnusableObject):  # a damaged one is erased all the same
        sidecar = archive.read_sidecar(key)
    if sidecar:
        sources.append(sidecar.source.model_copy(update={"key": key}))
    elif not sources:
        sources += Identities(archive.annotations).sources_at(key)[-1:]
    if file := _source_of_file(archive, key, sources):
        sources.append(file)
    return list({source.version: source for source in sources}.values())


def _source_of_file(archive: Archive, key: str, known: list[Source]) -> Source | None:
    """Describe the file under a key, if there is one. It has no identity if it can't be read, as in cold storage."""
    videos = archive.videos
    if (entry := videos.stat(key)) is None:
        return None
    source = Source(key=key, uri=videos.uri(key), version=entry.version, bytes=entry.size)
    source = next((each for each in reversed(known) if each.version == entry.version), source)
    if source.identity is None:
        with suppress(Conflict, Forbidden, UnusableObject):
            source.identity = read_identity(videos, entry)
            UnidentifiedVideos(archive).recognise(videos, entry, source.identity, lambda: None)
    return source


def _holds_nothing_else(archive: Archive, key: str, sources: list[Source]) -> bool:
    """Whether a key has no file, and no sidecar of another video."""
    if archive.videos.stat(key):
        return False
    with suppress(UnusableObject):
        if sidecar := archive.read_sidecar(key):
            return any(map(sidecar.source.has_content_of, sources))
    return True


def _count_contents(archive: Archive, keys: list[str], decks: list[str]) -> dict[str, int]:
    store, composed = archive.annotations, set(map(compose, keys))
    assets, edit_files, replaced = (
        sum(1 for folder in folders for _ in store.list(folder)) for folders in zip(*map(_folders, keys), strict=True)
    )
    slides = [slide for deck_id in decks if (deck := read_deck(archive, deck_id)) for slide in deck.slides]
    return {
        "sidecars": sum(store.stat(archive.sidecar_path(key)) is not None for key in keys),
        "assets": assets,
        "edit_files": edit_files,
        "replaced_videos": replaced,
        "catalogue_records": sum(bool(Catalogue(store).read(key)) for key in keys),
        "embargoes": sum(compose(each.key) == compose(key) for key in keys for each in embargoes_on(archive, key)),
        "slides": sum(compose(slide.key or "") in composed for slide in slides),
    }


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
