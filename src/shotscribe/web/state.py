"""The state of a running web server, which routes reach through the guard."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from archive.errors import ArchiveError, UnusableObject
from archive.status import StatusScanner
from shotscribe.jobs.webhooks import WebhookSender
from shotscribe.searching import IndexedArchive
from shotscribe.web.background import PeriodicTask
from shotscribe.web.expiring import Expiring
from shotscribe.web.hidden_videos import HiddenVideosReader
from shotscribe.web.indexing import Indexing
from shotscribe.web.library_snapshot import LibrarySnapshot
from shotscribe.web.openid import Provider
from shotscribe.web.playback.cache import PlaybackCache
from shotscribe.web.playback.original import forget_tracks
from shotscribe.web.users import Authenticator
from shotscribe.web.video_cache import VideoCache, VideoWithEditsError

WARM_UP_WAIT_S = 600
GB = 10**9
_INVALID_KEY = re.compile(r"(^|/)\.\.?(/|$)|[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 20 * GB
    playback_cache_bytes: int = 20 * GB


class ServerState:
    """The archive, search index, access rules, playback cache and background tasks that all routes share."""

    def __init__(self, source: IndexedArchive, limits: Limits) -> None:
        settings, archive = source.settings, source.archive
        self.settings, self.archive, self.index, self.limits = settings, archive, source.index, limits
        self._scanner = StatusScanner(archive)
        self.authenticator = Authenticator(settings, archive)
        self.provider = Provider(settings) if settings.oidc_issuer else None
        self.hidden = Expiring(HiddenVideosReader(archive, self.index).read)
        self.copies = PlaybackCache(settings.cache, archive, limits.playback_cache_bytes)
        self.library = PeriodicTask("library", self._scan_library, settings.scan_interval_s)
        self.indexing = Indexing(source, on_change=self.hidden.expire)
        self._webhooks = WebhookSender(archive, settings)
        self._videos = VideoCache(archive)
        archive.cached_sidecar = self._videos.sidecar
        self._loaded_keys: set[str] = set()  # since the tracks were last forgotten

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run the background tasks for the length of the block."""
        self.library.start()
        self.indexing.start()
        self._webhooks.start()
        try:
            yield
        finally:
            self.library.stop()
            self.indexing.stop()
            self._webhooks.stop()
            self.copies.close()

    def warm_up(self) -> None:
        """Wait for the first index build, and load the text encoders that its vectors need."""
        self.indexing.wait(WARM_UP_WAIT_S)
        with suppress(ArchiveError):  # the background refresh reports it
            self.index.load_text_encoders()

    def load(self, key: str) -> VideoWithEditsError | None:
        """Load a video, embargoed or not: routes use `Guard.open`. It is cached until the store shows a new version."""
        try:
            entry = None
            if not _INVALID_KEY.search(key):
                key = self.archive.resolve_key(key)
                entry = self.archive.annotations.stat(self.archive.sidecar_path(key))
        except UnusableObject:
            entry = None
        if entry is None:
            return None
        self._loaded_keys.add(key)
        return self._videos.load(key, entry)

    def _scan_library(self) -> LibrarySnapshot:
        """List the videos, and drop what is cached of those that have been erased or pruned."""
        library = LibrarySnapshot.scan(self.archive, self._scanner)
        self.hidden.expire()  # a new video may be a copy of an embargoed one
        with suppress(ArchiveError):  # even an idle server must learn of an embargo before its video is erased
            self.hidden.get()
        if not self._loaded_keys.issubset(library.annotated):
            self._loaded_keys.clear()
            self._videos.clear()
            forget_tracks()
        self.copies.keep_only(library.annotated)
        return library


async def get_server_state(request: Request) -> ServerState:
    server: ServerState = request.app.state.server
    server.library.note_request()
    server.indexing.note_request()
    return server


Server = Annotated[ServerState, Depends(get_server_state)]
