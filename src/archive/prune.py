"""Removing what belongs to deleted videos."""

from contextlib import suppress
from dataclasses import dataclass

from archive import layout
from archive.errors import UnsafeOperation, UnusableObject
from archive.library import Archive
from archive.parallel import in_parallel
from archive.removal import remove as remove
from archive.status import StatusScanner

NO_VERSION = "deleted"  # matches no source, so a video that comes back is due even if pruning was cut short
LEASE_S = 30
SMALL_ARCHIVE_VIDEOS = 10  # the loss of up to this many videos never counts as a sign of a missing disk


@dataclass(frozen=True)
class Orphans:
    """What is stored for videos that have been deleted."""

    keys: list[str]  # of deleted videos
    edits: list[str]  # files under edits/ that belong to these videos, or to ones pruned before

    def edits_without(self, keys: set[str]) -> list[str]:
        """The edit files, less those of the videos with these keys."""
        folders = {layout.edits(key) for key in keys}
        return [edit for edit in self.edits if _edits_folder_of(edit) not in folders]


def find_orphans(archive: Archive, *, edits: bool, force: bool) -> Orphans:
    """Find the deleted videos, and with `edits` their edit files too.

    Without `force`, raises `UnsafeOperation` if so many are gone that a disk may be missing.
    """
    archive.check_root()
    # Edits are listed first, so that the video of each is in the listings that follow.
    edit_files = [entry.key for entry in archive.annotations.list(layout.EDITS)] if edits else []
    scan = list(StatusScanner(archive).scan())
    known = {video.key for video in scan}
    unrecorded = [key for key, _ in archive.list_sidecars() if key not in known]
    candidates = [video.key for video in scan if video.state == "deleted"]
    candidates += [key for key in unrecorded if _was_under_videos_root(archive, key)]
    # A listing can miss a file, in an unreadable folder or one just moved. So each is looked up by its key too.
    entries = in_parallel(archive.videos.stat, candidates)
    keys = sorted(key for key, entry in zip(candidates, entries, strict=True) if entry is None)
    kept = {layout.edits(key) for key in known.union(unrecorded).difference(keys)}
    edit_files = [edit for edit in edit_files if (folder := _edits_folder_of(edit)) and folder not in kept]
    if (keys or edit_files) and not force:
        _refuse_mass_deletion(archive, deleted=len(keys), present=sum(video.entry is not None for video in scan))
    return Orphans(keys, edit_files)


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
