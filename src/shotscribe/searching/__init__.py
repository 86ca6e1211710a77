"""Joins an archive to its search index, and to the query encoders that the `archive` package may not import."""

import logging
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from archive import layout
from archive.errors import InvalidInput
from shotscribe.errors import SettingsError
from shotscribe.settings import Settings

if TYPE_CHECKING:
    from archive.search import Index, IndexReport, QueryEncoder
    from archive.search.backend import Backend
    from archive.search.updater import Progress

logger = logging.getLogger(__name__)


class IndexedArchive:
    """The stores and the search index that the settings name.

    `ArchiveReader` is its public face. The commands and the web server hold one for what that leaves out, such as
    edits, the review list and progress.
    """

    def __init__(self, settings: Settings, *, many_queries: bool = False) -> None:
        """With `many_queries`, the text encoder takes longer to load and less time for each query."""
        self.settings, self._many_queries = settings, many_queries
        self.archive = settings.open_archive()

    @cached_property
    def index(self) -> "Index":
        """The index in PostgreSQL or OpenSearch if the settings give an address, or else the embedded one."""
        from archive.search import Index

        return Index(self._open_backend(), self._encoders, self.archive.annotations)

    def refresh(self, progress: "Progress" = lambda done, total: None) -> "IndexReport":
        """Bring the index up to date with the sidecars, edits and catalogue."""
        return self.index.update(self.archive, progress)

    def prepare_for_search(self, progress: "Progress" = lambda done, total: None) -> "IndexReport | None":
        """Refresh the embedded index, or rebuild a server's index that an earlier release made.

        Any other server's index is left as it stands, and the result is None: a large archive takes long to list.
        """
        from archive.search.backend import IndexOutdated

        if self.settings.index_url:
            with suppress(IndexOutdated):
                if not self.index.backend.is_built():
                    self.index.counts()  # which raises if the index is missing or outdated
                    logger.warning("the index is still being built, or its build was cut short, so shots are missing")
                return None
        return self.refresh(progress)

    def erase_from_indexes(self, key: str) -> None:
        """Remove a video whose sidecar is gone from this machine's embedded index, and from a server's if one is used.

        The embedded index of another machine purges the video on its next update.
        """
        if self.settings.index_url:
            self.index.erase_video(self.archive, key)
        if self._embedded_path.exists():
            from archive.search import Index
            from archive.search.embedded import EmbeddedBackend

            embedded = EmbeddedBackend(self._embedded_path)
            Index(embedded, self._encoders, self.archive.annotations).erase_video(self.archive, key)

    @cached_property
    def _encoders(self) -> "list[QueryEncoder]":
        from shotscribe.searching.encoders import query_encoders

        return query_encoders(self.settings.model, many_queries=self._many_queries)

    @property
    def _embedded_path(self) -> Path:
        return self.settings.cache / "index" / f"{layout.digest(self.archive.annotations.uri())}.sqlite"

    def _open_backend(self) -> "Backend":
        if url := self.settings.index_url:
            try:
                return _server_backend(url, self.archive.annotations.uri())
            except InvalidInput as error:
                raise SettingsError(str(error)) from error
        from archive.search.embedded import EmbeddedBackend

        return EmbeddedBackend(self._embedded_path)


def _server_backend(url: str, root: str) -> "Backend":
    if not url.lower().startswith(("postgresql://", "postgres://")):
        from archive.search.opensearch import OpenSearchBackend

        return OpenSearchBackend(url, root)
    try:
        import_module("psycopg")
    except ImportError as error:
        raise SettingsError("an index in PostgreSQL needs its driver: pip install 'shotscribe[postgres]'") from error
    from archive.search.postgres import PostgresBackend

    return PostgresBackend(url, root)


def download_encoder(settings: Settings) -> None:
    """Fetch the configured model's text encoder, so that search works offline. Raises `UnusableObject`."""
    from shotscribe.searching.encoders import download_text_model

    download_text_model(settings.model)
