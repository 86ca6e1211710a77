"""What one running server holds, and hands to each route."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, NamedTuple

from fastapi import Depends, HTTPException, Request

from archive import layout
from archive.annotated import AnnotatedVideo
from archive.edits import edits_path, read_edits
from archive.errors import Unusable
from archive.jobs.status import StatusScanner
from archive.library import Archive
from archive.search import Index
from archive.stores.base import Entry
from shotscribe.settings import Settings
from shotscribe.web.background import Repeating
from shotscribe.web.playback.copies import Copies
from shotscribe.web.playback.original import Original, find_original
from shotscribe.web.shelf import Shelf

OPEN_VIDEOS = 16
GB = 10**9
_IMPOSSIBLE = re.compile(r"(^|/)\.\.?(/|$)|[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 20 * GB
    playback_cache_bytes: int = 20 * GB


class Opened(NamedTuple):
    video: AnnotatedVideo
    trouble: str  # why its edits are left out


class Site:
    def __init__(self, settings: Settings, archive: Archive, index: Index, limits: Limits) -> None:
        self.settings, self.archive, self.index, self.limits = settings, archive, index, limits
        self.copies = Copies(Path(settings.cache, "playback"), limits.playback_cache_bytes)
        survey = StatusScanner(archive)
        self.shelf = Repeating("library", lambda: Shelf.take(archive, survey), settings.scan_interval_s)
        self.indexing = Repeating("index", lambda: index.update(archive), settings.scan_interval_s)
        self._read = lru_cache(OPEN_VIDEOS)(self._read_as_of)

    @contextmanager
    def running(self) -> Iterator[None]:
        self.shelf.start()
        self.indexing.start()
        try:
            yield
        finally:
            self.shelf.stop()
            self.indexing.stop()
            self.copies.close()

    def open(self, key: str) -> Opened:
        """Always current. A player asks often, so a video is parsed again only when the store shows a change."""
        store = self.archive.annotations
        try:
            entry = None if _IMPOSSIBLE.search(key) else store.stat(layout.sidecar(key))
        except Unusable:
            entry = None
        if opened := entry and self._read(key, entry, store.stat(edits_path(key))):
            return opened
        raise HTTPException(404, f"There is no annotated video called {key}.")

    def video(self, key: str) -> AnnotatedVideo:
        """For what must not go out without people's edits."""
        video, trouble = self.open(key)
        if trouble:
            raise Unusable(trouble)
        return video

    def original(self, key: str) -> Original:
        return find_original(self.archive, self.open(key).video.sidecar)

    def _read_as_of(self, key: str, *_versions: Entry | None) -> Opened | None:
        sidecar = self.archive.read_sidecar(key)
        if sidecar is None or (sidecar.source.key != key and "" in key.split("/")):  # some stores tidy slashes
            return None
        sidecar.source.key = key  # it may have been moved by hand, along with its video
        try:
            return Opened(AnnotatedVideo.of(sidecar, read_edits(self.archive, key)), "")
        except Unusable as error:
            return Opened(AnnotatedVideo.of(sidecar), str(error))


async def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(site_of)]
