"""Works out which videos a server must hide, given the embargoes and an index that lags behind the store."""

from dataclasses import replace

from archive.access import Embargoes, HiddenVideos
from archive.errors import ArchiveError, StoreError
from archive.library import Archive
from archive.parallel import in_parallel
from archive.search import Index

MAX_RELEASED_AT_ONCE = 500  # each costs a request, for which other requests wait


class HiddenVideosReader:
    """Reads the embargoed videos, and adds those that have been erased or renamed but are still in the index."""

    def __init__(self, archive: Archive, index: Index) -> None:
        self._archive, self._index, self._embargoes = archive, index, Embargoes(archive)
        self._latest = HiddenVideos()

    def read(self) -> HiddenVideos:
        try:
            hidden = self._embargoes.hidden()
            released = sorted(self._latest.keys - hidden.keys)
            kept = self._indexed_without_sidecar(released[:MAX_RELEASED_AT_ONCE]) + released[MAX_RELEASED_AT_ONCE:]
        except ArchiveError as error:  # routes would take an `UnusableObject` for the fault of one video, and go on
            raise StoreError(f"no video is shown until the embargoes can be read: {error}") from error
        self._latest = replace(hidden, keys=hidden.keys.union(kept)) if kept else hidden
        return self._latest

    def _indexed_without_sidecar(self, keys: list[str]) -> list[str]:
        indexed, archive = list(self._index.videos(keys)), self._archive
        sidecars = in_parallel(lambda key: archive.annotations.stat(archive.sidecar_path(key)), indexed)
        return [key for key, sidecar in zip(indexed, sidecars, strict=True) if sidecar is None]
