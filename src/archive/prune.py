"""Removing what belongs to deleted videos. What belongs to a renamed one is handed over to its new key instead."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from archive import layout
from archive.carry_over import finish_move
from archive.catalogue import Catalogue
from archive.documents import parse_document
from archive.edits import Edits
from archive.errors import UnsafeOperation, UnusableObject
from archive.identity import Identities, compare
from archive.identity.paths import REPLACED, replaced_folder, replaced_path
from archive.library import Archive
from archive.parallel import in_parallel
from archive.removal import remove
from archive.sidecar import Source
from archive.status import StatusScanner, VideoStatus

SMALL_ARCHIVE_VIDEOS = 10  # the loss of up to this many videos never counts as a sign of a missing disk


@dataclass
class Orphans:
    """What is stored for videos that are no longer under their keys."""

    keys: list[str]  # of the videos to remove
    edits: list[str]  # files under edits/ that belong to these videos, or to ones pruned before
    replaced: list[str]  # the files that were kept of replaced videos
    moves: list[tuple[Source, Source]] = field(default_factory=list)  # each with the video that takes over its work
    kept: dict[str, str] = field(default_factory=dict)  # why a key is left alone

    def concerns(self, key: str) -> bool:
        folders = (layout.edits(key), replaced_folder(key))
        has_files = any(path.startswith(folders) for path in self.edits + self.replaced)
        return has_files or key in self.keys or key in self.kept

    def keep(self, key: str, reason: str) -> None:
        self.kept[key] = reason
        self.keys = [other for other in self.keys if other != key]
        self.edits = [edit for edit in self.edits if not edit.startswith(layout.edits(key))]
        self.replaced = [path for path in self.replaced if not path.startswith(replaced_folder(key))]


def find_orphans(archive: Archive, *, edits: bool, force: bool, only: Collection[str] = ()) -> Orphans:
    """Find the deleted videos, or `only` those among some keys, and with `edits` their edit files too.

    Without `force`, raises `UnsafeOperation` if so many are gone that a disk may be missing.
    """
    archive.check_root()
    store = archive.annotations
    # These are listed first, so that the video of each is in the listings that follow.
    edit_files = [entry.key for entry in store.list(layout.EDITS)] if edits else []
    replaced = [entry.key for entry in store.list(REPLACED)]
    scan = list(StatusScanner(archive).scan())
    known = {video.key for video in scan}
    unrecorded = [key for key, _ in archive.list_sidecars() if key not in known]
    candidates = [video.key for video in scan if video.state == "deleted"]
    candidates += [key for key in unrecorded if _was_under_videos_root(archive, key)]
    if only:
        candidates = [key for key in candidates if key in only]
        edit_files = [edit for edit in edit_files if edit.startswith(tuple(map(layout.edits, only)))]
        replaced = [path for path in replaced if path.startswith(tuple(map(replaced_folder, only)))]
    # A listing can miss a file, in an unreadable folder or one just moved. So each is looked up by its key too.
    entries = in_parallel(archive.videos.stat, candidates)
    keys = sorted(key for key, entry in zip(candidates, entries, strict=True) if entry is None)
    kept = {layout.edits(key) for key in known.union(unrecorded).difference(keys)}
    edit_files = [edit for edit in edit_files if (folder := _edits_folder_of(edit)) and folder not in kept]
    if (keys or edit_files) and not force:
        _refuse_mass_deletion(archive, deleted=len(keys), present=sum(video.entry is not None for video in scan))
    orphans = Orphans(keys, edit_files, replaced)
    _spare_renamed(archive, orphans, scan)
    return orphans


def remove_orphans(archive: Archive, orphans: Orphans, scratch: Path) -> None:
    """Remove what was found. A video that is held or has come back is entered in `orphans.kept` instead."""
    store, identities = archive.annotations, Identities(archive.annotations)
    for old, new in orphans.moves:
        try:
            if not finish_move(archive, old, new, archive.videos, scratch):
                orphans.keep(old.key, "is in use or has come back")
        except UnusableObject as error:
            orphans.keep(old.key, f"is now {new.key}, but {error}")
    keys = orphans.keys
    for key, is_gone in zip(keys, in_parallel(lambda key: remove(archive, key), keys), strict=True):
        if not is_gone:
            orphans.keep(key, "is in use or has come back")
    in_parallel(store.delete, orphans.edits + orphans.replaced)
    pruned, folders = set(orphans.keys), {path.rpartition("/")[0] + "/" for path in orphans.edits + orphans.replaced}
    for key, identity in identities.pairs(former=True):
        if key in pruned or layout.edits(key) in folders or replaced_folder(key) in folders:
            for source in identities.sources(identity, former=True):
                if source.key == key:
                    _update_index(archive, source)


def _update_index(archive: Archive, source: Source) -> None:
    """Forget a source that has left nothing. One whose edits or record stay is remembered, in case it returns."""
    store, identities = archive.annotations, Identities(archive.annotations)
    job, sidecar = archive.jobs.read(source.key), _source_of(archive, source.key)
    if (job and not job.is_finished) or (sidecar and sidecar.has_content_of(source)):
        return
    has_work = any(store.list(layout.edits(source.key))) or Catalogue(store).read(source.key)
    if store.stat(replaced_path(source)) or (sidecar is None and has_work):
        identities.retire(source)
    else:
        identities.remove(source)


def _spare_renamed(archive: Archive, orphans: Orphans, scan: list[VideoStatus]) -> None:
    """Find the orphans that are still there under another key, or may be."""
    entries = [(video, video.entry) for video in scan if video.entry and video.state != "erased"]
    by_version = {entry.version: video for video, entry in entries}
    by_size = {entry.size: entry.key for _, entry in entries}
    unread = {entry.size: entry.key for video, entry in entries if not _has_current_sidecar(video)}
    unidentified = {entry.size: entry.key for video, entry in entries if video.job and video.job.lacks_identity}
    orphans.replaced = [path for path in orphans.replaced if not _size_in_name(path) & unread.keys()]
    for source, has_edits in _orphaned_sources(archive, orphans):
        twin = by_version.get(source.version)
        twin_source = _source_of(archive, twin.key) if twin and _has_current_sidecar(twin) else None
        if twin_source and not twin_source.has_content_of(source):
            twin_source = None
        if moved_to := compare(archive, source).moved_to or twin_source:
            orphans.moves.append((source, moved_to))
        elif other := unread.get(source.bytes) or (twin and not source.bytes and twin.key):
            orphans.keep(source.key, f"may have been renamed to {other}, which no worker has annotated yet")
        elif has_edits and (other := (unidentified if source.identity else by_size).get(source.bytes)):
            orphans.keep(source.key, f"has edits and may have been renamed to {other}, as far as its size can tell")


def _orphaned_sources(archive: Archive, orphans: Orphans) -> list[tuple[Source, bool]]:
    """Return each orphan's source, and whether its edits are to go. One that was pruned before may have no size."""
    edited = dict(filter(None, in_parallel(lambda path: _key_and_version(archive, path), orphans.edits)))
    identities = Identities(archive.annotations)
    indexed = dict(identities.pairs(former=True))

    def source_of(key: str) -> Source | None:
        if source := _source_of(archive, key):
            return source
        for source in identities.sources(indexed[key], former=True) if key in indexed else []:
            if source.key == key:
                return source
        return Source(key=key, uri=archive.videos.uri(key), version=edited[key], bytes=0) if key in edited else None

    sources = in_parallel(source_of, sorted({*orphans.keys, *edited}))
    return [(source, source.key in edited) for source in sources if source]


def _key_and_version(archive: Archive, path: str) -> tuple[str, str] | None:
    """Read from a file of edits which video, and which version of it, was edited last."""
    with suppress(UnusableObject):
        if blob := archive.annotations.read(path):
            edits = parse_document(Edits, blob.data, path)
            if items := edits.edits or edits.corrections:
                return edits.key, items[-1].source_version
    return None


def _has_current_sidecar(video: VideoStatus) -> bool:
    job, entry = video.job, video.entry
    return bool(job and entry and job.state == "done" and job.version == entry.version)


def _size_in_name(path: str) -> set[int]:
    size = path.rpartition("/")[2].partition("-")[0]
    return {int(size)} if size.isdecimal() else set()


def _source_of(archive: Archive, key: str) -> Source | None:
    with suppress(UnusableObject):
        if (sidecar := archive.read_sidecar(key)) and sidecar.source.key == key:
            return sidecar.source
    return None


def _was_under_videos_root(archive: Archive, key: str) -> bool:
    with suppress(UnusableObject):
        sidecar = archive.read_sidecar(key)
        return sidecar is not None and archive.is_under_videos_root(key, sidecar.source.uri)
    return False


def _edits_folder_of(edit: str) -> str | None:
    """The video's edits folder that holds this file, or None if it lies in none."""
    name, in_folder, _ = edit.removeprefix(layout.EDITS).partition("/")
    return f"{layout.EDITS}{name}/" if in_folder and layout.is_digest(name) else None


def _refuse_mass_deletion(archive: Archive, *, deleted: int, present: int) -> None:
    if not present:
        problem = f"{archive.videos.uri()} lists no videos at all"
    elif deleted > max(present, SMALL_ARCHIVE_VIDEOS):
        problem = f"{deleted} of the {deleted + present} videos in {archive.videos.uri()} are gone"
    else:
        return
    raise UnsafeOperation(f"{problem}, which looks like a missing disk or a wrong setting. If it is right, add --force")
