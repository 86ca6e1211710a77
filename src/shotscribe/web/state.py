"""The state of a running web server, which routes get through the `Server` dependency."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, NamedTuple

from fastapi import Depends, HTTPException, Request

from archive.annotated import AnnotatedVideo
from archive.edits import edits_path, read_edits
from archive.errors import ArchiveError, UnusableObject
from archive.search import Hit, Query
from archive.status import StatusScanner
from archive.stores.base import Entry
from shotscribe.api import ArchiveReader
from shotscribe.searching import IndexedArchive
from shotscribe.web.background import PeriodicTask
from shotscribe.web.library_snapshot import LibrarySnapshot
from shotscribe.web.playback.cache import PlaybackCache
from shotscribe.web.playback.original import SourceVideo, find_source_video

MAX_CACHED_VIDEOS = 16
WARM_UP_WAIT_S = 600
GB = 10**9
_INVALID_KEY = re.compile(r"(^|/)\.\.?(/|$)|[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 20 * GB
    playback_cache_bytes: int = 20 * GB


class VideoWithEditsError(NamedTuple):
    video: AnnotatedVideo
    edits_error: str  # why its edits are left out; empty if they aren't


class ServerState:
    """The archive, search index, playback cache and background tasks that all routes share."""

    def __init__(self, source: IndexedArchive, limits: Limits) -> None:
        settings, archive = source.settings, source.archive
        self.settings, self.archive, self.index, self.limits = settings, archive, source.index, limits
        self._reader = ArchiveReader(source)
        self.copies = PlaybackCache(Path(settings.cache, "playback"), limits.playback_cache_bytes)
        scanner = StatusScanner(archive)
        self.library = PeriodicTask("library", lambda: LibrarySnapshot.scan(archive, scanner), settings.scan_interval_s)
        self.indexing = PeriodicTask("index", self._reader.refresh, settings.scan_interval_s)
        self._read = lru_cache(MAX_CACHED_VIDEOS)(self._load_version)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run the background tasks for the length of the block."""
        self.library.start()
        self.indexing.start()
        try:
            yield
        finally:
            self.library.stop()
            self.indexing.stop()
            self.copies.close()

    def warm_up(self) -> None:
        """Wait for the first index build, and load the text encoders that its vectors need."""
        self.indexing.wait(WARM_UP_WAIT_S)
        with suppress(ArchiveError):  # the background refresh reports it
            self.index.load_text_encoders()

    def search(self, query: Query, limit: int, offset: int, image: bytes | None = None) -> list[Hit]:
        """Return a page of hits from the index as it stands. The server refreshes the index in the background."""
        return self._reader.search(
            query.text,
            limit=limit,
            offset=offset,
            prefix=query.prefix,
            fields=query.fields,
            subject=query.subject,
            like=query.like,
            image=image,
            where=query.where,
            refresh=False,
        )

    def open(self, key: str) -> VideoWithEditsError:
        """Load a video, or answer 404. The parsed video is cached until the store shows a new version."""
        store = self.archive.annotations
        try:
            entry = None
            if not _INVALID_KEY.search(key):
                key = self.archive.resolve_key(key)
                entry = store.stat(self.archive.sidecar_path(key))
        except UnusableObject:
            entry = None
        if opened := entry and self._read(key, entry, store.stat(edits_path(key))):
            return opened
        raise HTTPException(404, f"There is no annotated video called {key}.")

    def video(self, key: str) -> AnnotatedVideo:
        """Load a video with its edits. Raises `UnusableObject` if the edits can't be read."""
        video, edits_error = self.open(key)
        if edits_error:
            raise UnusableObject(edits_error)
        return video

    def original(self, key: str) -> SourceVideo:
        """Find a video's own file. Raises `Unplayable` if it is missing or outside the videos root."""
        return find_source_video(self.archive, self.open(key).video.sidecar)

    def _load_version(self, key: str, *_versions: Entry | None) -> VideoWithEditsError | None:
        """Read a video. The versions only serve as part of the cache's key."""
        sidecar = self.archive.read_sidecar(key)
        if sidecar is None or (sidecar.source.key != key and "" in key.split("/")):  # some stores tidy slashes
            return None
        sidecar.source.key = key  # it may have been moved by hand, along with its video
        try:
            return VideoWithEditsError(AnnotatedVideo.of(sidecar, read_edits(self.archive, key)), "")
        except UnusableObject as error:
            return VideoWithEditsError(AnnotatedVideo.of(sidecar), str(error))


async def get_server_state(request: Request) -> ServerState:
    server: ServerState = request.app.state.server
    server.library.note_request()
    server.indexing.note_request()
    return server


Server = Annotated[ServerState, Depends(get_server_state)]
