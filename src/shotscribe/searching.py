"""Joins an archive to its search index, and to the sentence encoder that the `archive` package may not import."""

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from archive import layout
from archive.errors import InvalidInput, Unusable
from shotscribe.errors import SettingsError
from shotscribe.settings import Settings

if TYPE_CHECKING:
    from archive.search import Index, IndexReport
    from archive.search.embeddings import Embed
    from archive.search.updater import Progress


class IndexedArchive:
    """The stores and the search index that the settings name.

    `ArchiveReader` is its public face. The commands and the web server hold one for what that leaves out, such as
    edits, the review list and progress.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.archive = settings.open_archive()

    @cached_property
    def index(self) -> "Index":
        """The index in OpenSearch if the settings give its address, or else the embedded one."""
        from archive.search import Index, QueryEncoder
        from captioner.sentences import ENCODER

        encoder, root = QueryEncoder(ENCODER, _load_encoder), self.archive.annotations.uri()
        if url := self.settings.opensearch_url:
            from archive.search.opensearch import OpenSearchBackend

            try:
                return Index(OpenSearchBackend(url, ENCODER, root), encoder)
            except InvalidInput as error:
                raise SettingsError(str(error)) from error
        from archive.search.embedded import EmbeddedBackend

        return Index(EmbeddedBackend(self.settings.cache / "index" / f"{layout.digest(root)}.sqlite", ENCODER), encoder)

    def refresh(self, progress: "Progress" = lambda done, total: None) -> "IndexReport":
        """Bring the index up to date with the sidecars and edits."""
        return self.index.update(self.archive, progress)

    def prepare_for_search(self, progress: "Progress" = lambda done, total: None) -> "IndexReport | None":
        """Refresh the embedded index, or rebuild an OpenSearch index that an earlier release made.

        Any other OpenSearch index is left as it stands, and the result is None: a large archive takes long to list.
        """
        from archive.search.backend import IndexOutdated

        if self.settings.opensearch_url:
            with suppress(IndexOutdated):
                self.index.counts()
                return None
        return self.refresh(progress)


def download_encoder(settings: Settings) -> None:
    """Fetch the sentence encoder, so that search works without a network. Raises `Unusable` if it can't be loaded."""
    _load_encoder()


def _load_encoder() -> "Embed":
    from captioner.errors import ModelError
    from captioner.sentences import SentenceEncoder

    try:
        return SentenceEncoder.load()
    except ModelError as error:
        raise Unusable(str(error)) from error
