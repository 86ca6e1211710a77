"""Gives a renamed or copied video its original's edits, catalogue record and embargo, and clears up after a rename."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from archive.access import Embargoes
from archive.carry_over.belongings import Belongings, find_belongings
from archive.catalogue import Catalogue
from archive.catalogue.store import shard_path
from archive.decks import Slide, change_slides
from archive.documents import retry_on_conflict
from archive.edits import Edit, Edits, edits_path, read_edits, read_edits_with_version, write_edits
from archive.identity import Identities, compare
from archive.identity.paths import replaced_folder, replaced_path
from archive.library import Archive
from archive.removal import remove
from archive.sidecar import Source
from archive.stores.base import Store
from archive.stores.names import compose
from archive.transcript import Correction

Item = TypeVar("Item", Edit, Correction)


def carry_to(archive: Archive, original: Belongings, source: Source, *, replaces: bool) -> None:
    """Copy a video's belongings to its new source. Call it before that has a sidecar, so that it's never seen without.

    Catalogue fields that the new key has already are kept, unless they are those of another video that it `replaces`.
    """
    if original.source.key == source.key:  # it has come back to its key, which has kept them all along
        return
    Embargoes(archive).carry(original.source.key, source.key)
    catalogue, key = Catalogue(archive.annotations), compose(source.key)
    if original.record and (replaces or not catalogue.read(key)):
        catalogue.change(shard_path(key), lambda shard: shard.records.update({key: original.record}))
    elif original.record and catalogue.read(original.source.key) == original.record:
        catalogue.copy(original.source.key, key)
    _add_edits(archive, original.edits, original.source, source)


def finish_moves(archive: Archive, source: Source, videos: Store, scratch: Path) -> None:
    """Once a source has its sidecar, clear up under the keys that it left, and after the videos that it replaced."""
    identities, store = Identities(archive.annotations), archive.annotations
    for old in identities.sources(source.identity, former=True) if source.identity else []:
        if old.key != source.key and old.uri == videos.uri(old.key):
            finish_move(archive, old, source, videos, scratch)
    if any(store.list(replaced_folder(source.key))):
        for old in identities.sources_at(source.key):
            if old.identity == source.identity:
                store.delete(replaced_path(old))
                continue
            identities.retire(old)
            if moved_to := compare(archive, old, videos, at_once=False).moved_to:
                finish_move(archive, old, moved_to, videos, scratch)


def finish_move(archive: Archive, old: Source, new: Source, videos: Store, scratch: Path) -> bool:
    """Hand over what an old key still has of a video that is now `new`. Returns whether nothing is left to do.

    Nothing happens to a key that still holds the video, or that was copied and only later replaced.
    """
    is_gone, was_renamed = videos.stat(old.key) is None, old.key in new.earlier_keys
    if not is_gone and (not was_renamed or compare(archive, old, videos, at_once=False).state == "same"):
        return False
    belongings = find_belongings(archive, old, scratch, assets=False)
    if belongings:
        _add_edits(archive, belongings.edits, old, new)
    is_replaced = archive.annotations.stat(replaced_path(old)) is not None
    _move_slides(archive, old, new, all_of_key=is_gone and belongings is not None and not is_replaced)
    if is_replaced:
        if not _leave_replaced_key(archive, old, belongings):
            return False
    elif belongings and not (is_gone and _leave_empty_key(archive, old, new, videos)):
        return False  # the worker of the key's new video finishes this, or else `prune`
    identities = Identities(archive.annotations)
    if is_gone and Catalogue(archive.annotations).read(old.key):  # its record may put the content under embargo
        identities.retire(old)
    else:
        identities.remove(old)
    return True


def withdraw_from(archive: Archive, key: str, source: Source) -> None:
    """Remove the edits and record that a video left under an earlier key, which another video has taken since."""
    _remove_edits(archive, key, lambda item: item.source_version in source.versions)
    catalogue = Catalogue(archive.annotations)
    if (record := catalogue.read(key)) and record == catalogue.read(source.key):
        catalogue.remove(key)


def _leave_empty_key(archive: Archive, old: Source, new: Source, videos: Store) -> bool:
    """Remove what is stored under a key whose file is gone. Of a deleted copy, what is its own stays."""
    catalogue, was_renamed = Catalogue(archive.annotations), old.key in new.earlier_keys
    Embargoes(archive).carry(old.key, new.key)
    if was_renamed or catalogue.read(new.key) in ({}, catalogue.read(old.key)):
        catalogue.move(old.key, new.key)
    if not remove(archive, old.key, videos):
        return False
    _add_edits(archive, read_edits(archive, old.key), old, new)  # any made in the meantime
    if was_renamed:
        archive.annotations.delete(edits_path(old.key))
    return True


def _leave_replaced_key(archive: Archive, old: Source, belongings: Belongings | None) -> bool:
    """Remove what was kept of a replaced video, once its replacement has a sidecar.

    If that was renamed too, as in a swap, the old video's edits leave the key. A new file may be another encoding of
    the same footage, so it keeps those that fit its shots, as after any replacement.
    """
    sidecar = archive.read_sidecar(old.key)
    if sidecar and sidecar.source.version == old.version:
        return False
    if sidecar and sidecar.source.earlier_keys and belongings and belongings.edits:
        leaving = {item.id for item in belongings.edits.edits} | {item.id for item in belongings.edits.corrections}
        _remove_edits(archive, old.key, lambda item: item.id in leaving)
    archive.annotations.delete(replaced_path(old))
    return True


def _add_edits(archive: Archive, added: Edits | None, old: Source, new: Source) -> None:
    """Merge edits into the history of a new source, as made on its content where they were made on the old one's."""
    outdated = set(old.versions) - set(new.versions)

    def merged(own: list[Item], others: list[Item]) -> list[Item]:
        known = {item.id for item in own}
        more = [
            item.model_copy(update={"source_version": new.version}) if item.source_version in outdated else item
            for item in others
            if item.id not in known
        ]
        return sorted(own + more, key=lambda item: item.made_at.timestamp()) if own and more else own + more

    def add(edits: Edits) -> None:
        assert added is not None
        edits.edits = merged(edits.edits, added.edits)
        edits.corrections = merged(edits.corrections, added.corrections)
        for name, value in (added.model_extra or {}).items():  # from a later release
            setattr(edits, name, getattr(edits, name, value))

    if added:
        _change_edits(archive, new.key, add)


def _remove_edits(archive: Archive, key: str, is_leaving: Callable[[Edit | Correction], bool]) -> None:
    def withdraw(edits: Edits) -> None:
        edits.edits = [item for item in edits.edits if not is_leaving(item)]
        edits.corrections = [item for item in edits.corrections if not is_leaving(item)]

    _change_edits(archive, key, withdraw)


def _change_edits(archive: Archive, key: str, change: Callable[[Edits], None]) -> None:
    def attempt() -> None:
        edits, version = read_edits_with_version(archive, key)
        edits = edits or Edits(schema_version=1, key=key, edits=[])
        before = edits.model_dump()
        change(edits)
        if edits.model_dump() != before:
            write_edits(archive, edits, version)

    retry_on_conflict(attempt)


def _move_slides(archive: Archive, old: Source, new: Source, *, all_of_key: bool) -> None:
    """Point the old video's slides at the new source, and with `all_of_key` those of the key's earlier videos too."""

    def move(slide: Slide) -> Slide:
        if slide.source_version in old.versions:
            return slide.model_copy(update={"key": new.key, "source_version": new.version})
        return slide.model_copy(update={"key": new.key}) if all_of_key else slide

    change_slides(archive, old.key, move)
