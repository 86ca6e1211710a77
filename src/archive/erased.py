"""Records which videos have been erased, so that nothing annotates them again. Of a video, a record holds no text."""

from contextlib import suppress
from datetime import datetime
from typing import Literal

from archive import layout
from archive.documents import parse_document
from archive.errors import Conflict
from archive.library import Archive
from archive.parallel import in_parallel
from archive.sidecar import Model, Source
from archive.stores.names import compose


class Erasure(Model):
    schema_version: Literal[1]
    source: Source
    """Its `earlier_keys` are those that were erased with it."""
    erased_at: datetime

    @property
    def path(self) -> str:
        """Named by size and key, so that a listing finds it by either."""
        source = self.source
        return f"{layout.ERASED}{source.bytes}-{_key_digest(source.key)}-{layout.digest(source.version)}.json"


def erased_keys(archive: Archive) -> set[str]:
    """Return the composed keys that have been erased, with their videos' earlier keys."""
    erasures = _read_all(archive, [entry.key for entry in archive.annotations.list(layout.ERASED)])
    return {compose(key) for each in erasures for key in (each.source.key, *each.source.earlier_keys)}


def erasures_digest(archive: Archive) -> str:
    """Return a text that changes with each erasure. It costs one listing."""
    return layout.digest(repr(sorted((each.key, each.version) for each in archive.annotations.list(layout.ERASED))))


def record_erasure(archive: Archive, erasure: Erasure) -> None:
    with suppress(Conflict):  # from a run that was cut short
        archive.annotations.compare_and_swap(erasure.path, erasure.model_dump_json().encode(), expected=None)


def erasures_covering(archive: Archive, source: Source) -> list[Erasure]:
    """Return the erasures of this content, under any key. Raises `UnusableObject` for a damaged one of its size."""
    paths = [entry.key for entry in archive.annotations.list(f"{layout.ERASED}{source.bytes}-")]
    return [erasure for erasure in _read_all(archive, paths) if erasure.source.has_content_of(source)]


def has_erasure_of_size(archive: Archive, size: int) -> bool:
    return any(archive.annotations.list(f"{layout.ERASED}{size}-"))


def erasures_of(archive: Archive, key: str) -> list[Erasure]:
    """Return the erasures that were asked for under this key."""
    paths = [entry.key for entry in archive.annotations.list(layout.ERASED)]
    return _read_all(archive, [path for path in paths if _key_digest_in(path) == _key_digest(key)])


def _read_all(archive: Archive, paths: list[str]) -> list[Erasure]:
    def read(path: str) -> Erasure | None:
        blob = archive.annotations.read(path)
        return parse_document(Erasure, blob.data, archive.annotations.uri(path)) if blob else None

    return [erasure for erasure in in_parallel(read, paths) if erasure]


def _key_digest(key: str) -> str:
    return layout.digest(compose(key))


def _key_digest_in(path: str) -> str:
    return path.partition("-")[2].partition("-")[0]
