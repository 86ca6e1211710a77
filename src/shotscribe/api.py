"""The Python API. `shotscribe` exports these names; docs/python.md describes them."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from archive.sidecar import Sidecar
from shotscribe.searching import IndexedArchive
from shotscribe.settings import load_settings

if TYPE_CHECKING:
    from archive.search import Hit, IndexReport
    from shotscribe.searching.stills import Still

Location = str | os.PathLike[str]  # a path, or an s3:// address


class ArchiveReader:
    """Reads and searches an archive's annotations. Get one from `open_archive`."""

    def __init__(self, source: IndexedArchive) -> None:
        self._source = source

    def keys(self, prefix: str = "") -> list[str]:
        """Return the sorted keys of the annotated videos."""
        return sorted(key for key, _ in self._source.archive.list_sidecars(prefix))

    def sidecar(self, key: str) -> Sidecar:
        """Return a video's sidecar. Raises `KeyError` if the video has none."""
        archive = self._source.archive
        if (sidecar := archive.read_sidecar(archive.resolve_key(key))) is None:
            raise KeyError(f"{key!r} has no sidecar in {self._source.settings.annotations_root}")
        return sidecar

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

        `image` is a still to find: a path, a file's bytes or a PIL image. `where` holds filters such as "length>=5",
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
        return self._source.index.search(request)

    def refresh(self) -> "IndexReport":
        """Bring the search index up to date with the sidecars and edits."""
        return self._source.refresh()


def _as_tuple(texts: str | Sequence[str]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)


def open_archive(annotations: Location | None = None, *, videos: Location | None = None) -> ArchiveReader:
    """Open an archive for reading and searching. What is left out comes from the settings."""
    roots = {"annotations": annotations, "videos": videos}
    settings = load_settings(**{name: os.fspath(root) for name, root in roots.items() if root is not None})
    return ArchiveReader(IndexedArchive(settings))
