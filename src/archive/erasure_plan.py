"""Finds all that is stored for a video, under its key and its earlier ones, before it is erased."""

from contextlib import suppress
from dataclasses import dataclass

from archive import layout
from archive.access import Embargoes
from archive.catalogue import Catalogue
from archive.decks import decks_showing, read_deck
from archive.erased import Erasure, erasures_of
from archive.errors import Conflict, Forbidden, InvalidInput, UnusableObject
from archive.identity import Identities, read_identity
from archive.identity.backfill import UnidentifiedVideos
from archive.identity.paths import replaced_folder, replaced_path
from archive.library import Archive
from archive.sidecar import Source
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


def folders_of(key: str) -> list[str]:
    """Return the folders that hold only this key's files."""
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
    if file := source_of_file(archive, key, sources):
        sources.append(file)
    return list({source.version: source for source in sources}.values())


def source_of_file(archive: Archive, key: str, known: list[Source]) -> Source | None:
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
    """Whether a key has no file, and no sidecar or edits of another video."""
    held = Identities(archive.annotations).sources_at(key)
    if archive.videos.stat(key) or not all(any(map(each.has_content_of, sources)) for each in held):
        return False
    with suppress(UnusableObject):
        if sidecar := archive.read_sidecar(key):
            return any(map(sidecar.source.has_content_of, sources))
    return True


def _count_contents(archive: Archive, keys: list[str], decks: list[str]) -> dict[str, int]:
    store, composed = archive.annotations, set(map(compose, keys))
    assets, edit_files, replaced = (
        sum(1 for folder in folders for _ in store.list(folder)) for folders in zip(*map(folders_of, keys), strict=True)
    )
    slides = [slide for deck_id in decks if (deck := read_deck(archive, deck_id)) for slide in deck.slides]
    return {
        "sidecars": sum(store.stat(archive.sidecar_path(key)) is not None for key in keys),
        "assets": assets,
        "edit_files": edit_files,
        "replaced_videos": replaced,
        "catalogue_records": sum(bool(Catalogue(store).read(key)) for key in keys),
        "embargo_reasons": sum(compose(each.key) in composed for each in Embargoes(archive).read() if each.reason),
        "slides": sum(compose(slide.key or "") in composed for slide in slides),
    }
