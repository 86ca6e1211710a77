"""The Python API. `shotscribe` exports these names; docs/python.md describes them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from archive.access import hidden_videos
from archive.catalogue import Catalogue, Record
from archive.sidecar import Sidecar
from shotscribe.searching import IndexedArchive
from shotscribe.settings import load_settings

if TYPE_CHECKING:
    from archive.search import Hit, IndexReport
    from shotscribe.searching.stills import Still

Location = str | os.PathLike[str]  # a path, or an s3:// address


class ArchiveReader:
    """Reads and searches an archive's annotations, leaving out embargoed videos. Get one from `open_archive`."""

    def __init__(self, source: IndexedArchive, include_embargoed: bool = False) -> None:
        self._source = source
        self._hidden = partial(hidden_videos, source.archive, include_embargoed)

    def keys(self, prefix: str = "") -> list[str]:
        """Return the sorted keys of the annotated videos."""
        keys = sorted(key for key, _ in self._source.archive.list_sidecars(prefix))
        hidden = self._hidden()
        return [key for key in keys if not hidden.hides(key)]

    def sidecar(self, key: str) -> Sidecar:
        """Return a video's sidecar. Raises `KeyError` if the video has none, or is embargoed."""
        archive = self._source.archive
        if (sidecar := archive.read_sidecar(archive.resolve_key(key))) is None:
            raise KeyError(f"{key!r} has no sidecar in {self._source.settings.annotations_root}")
        if (hidden := self._hidden()).hides(key) or hidden.hides_source(sidecar.source):
            raise KeyError(f"{key!r} is embargoed; open_archive(include_embargoed=True) would show it")
        return sidecar

    def record(self, key: str) -> Record:
        """Return the values of each field of a video's catalogue record. Raises `KeyError` as `sidecar` does."""
        self.sidecar(key)
        archive = self._source.archive
        return Catalogue(archive.annotations).read(archive.resolve_key(key))

    def search(
        self,
        query: str = "",
        *,
        limit: int = 20,
        offset: int = 0,
        prefix: str = "",
        fields: Sequence[str] = (),
        subject: bool = False,
        like: str | None = None,
        image: "Still | None" = None,
        where: str | Sequence[str] | Mapping[str, object] = (),
        refresh: bool = True,
    ) -> "list[Hit]":
        """Return the shots that match, best first. With `refresh`, the embedded index is brought up to date first.

        `image` is a still to find: a path, a file's bytes or a PIL image. `where` holds filters such as "date>=1980",
        or maps fields to the values that they must equal.
        """
        from archive.search import Query

        if image is not None:
            from shotscribe.searching.stills import read_still

            image = read_still(image)
        if isinstance(where, Mapping):
            where = [f"{name}={value}" for name, value in where.items()]
        request = Query(query, prefix, _as_tuple(fields), subject, like, limit, offset, _as_tuple(where), image)
        if refresh:
            self._source.prepare_for_search()
        return self._source.index.search(replace(request, excluded=self._hidden().keys))

    def refresh(self) -> "IndexReport":
        """Bring the search index up to date with the sidecars and edits."""
        return self._source.refresh()


def _as_tuple(texts: str | Sequence[str]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)


def open_archive(
    annotations: Location | None = None, *, videos: Location | None = None, include_embargoed: bool = False
) -> ArchiveReader:
    """Open an archive for reading and searching. What is left out comes from the settings."""
    roots = {"annotations": annotations, "videos": videos}
    settings = load_settings(**{name: os.fspath(root) for name, root in roots.items() if root is not None})
    return ArchiveReader(IndexedArchive(settings), include_embargoed)
