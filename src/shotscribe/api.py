"""The Python API. `shotscribe` exports these names; docs/python.md describes them."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from archive.sidecar import Sidecar
from shotscribe.settings import Settings, load_settings

if TYPE_CHECKING:
    from archive.search import Hit, Index, Report

Location = str | os.PathLike[str]  # a path, or an s3:// address


class ArchiveReader:
    """Reads and searches an archive's annotations. Get one from `open_archive`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._archive = settings.open_archive()

    def keys(self, prefix: str = "") -> list[str]:
        """Return the sorted keys of the annotated videos."""
        return sorted(key for key, _ in self._archive.list_sidecars(prefix))

    def sidecar(self, key: str) -> Sidecar:
        """Return a video's sidecar. Raises `KeyError` if the video has none."""
        if (sidecar := self._archive.read_sidecar(key)) is None:
            raise KeyError(f"{key!r} has no sidecar in {self._settings.annotations_root}")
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
        refresh: bool = True,
    ) -> "list[Hit]":
        """Return the shots that match, best first. With `refresh`, the embedded index is brought up to date first."""
        from archive.search import Query

        if refresh and not self._settings.opensearch_url:
            self.refresh()
        return self._index.search(Query(query, prefix, tuple(fields), subject, like, limit, offset))

    def refresh(self) -> "Report":
        """Bring the search index up to date with the sidecars and edits."""
        return self._index.update(self._archive)

    @cached_property
    def _index(self) -> "Index":
        from shotscribe.searching import open_index

        return open_index(self._settings)


def open_archive(annotations: Location | None = None, *, videos: Location | None = None) -> ArchiveReader:
    """Open an archive for reading and searching. What is left out comes from the settings."""
    roots = {"annotations": annotations, "videos": videos}
    return ArchiveReader(load_settings(**{name: os.fspath(root) for name, root in roots.items() if root is not None}))
