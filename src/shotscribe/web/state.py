"""The state of a running web server, which routes reach through the guard."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, NamedTuple

from fastapi import Depends, Request

from archive.annotated import AnnotatedVideo
from archive.edits import edits_path, read_edits
from archive.errors import ArchiveError, UnusableObject
from archive.search import IndexReport
from archive.sidecar import Source
from archive.status import StatusScanner
from archive.stores.base import Entry
from shotscribe.jobs.webhooks import WebhookSender
from shotscribe.searching import IndexedArchive
from shotscribe.web.background import PeriodicTask
from shotscribe.web.expiring import Expiring
from shotscribe.web.hidden_videos import HiddenVideosReader
from shotscribe.web.library_snapshot import LibrarySnapshot
from shotscribe.web.openid import Provider
from shotscribe.web.playback.cache import PlaybackCache
from shotscribe.web.playback.original import forget_tracks
from shotscribe.web.users import Authenticator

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
    recorded_source: Source  # as the sidecar has it, whatever key it was found under


class ServerState:
    """The archive, search index, access rules, playback cache and background tasks that all routes share."""

    def __init__(self, source: IndexedArchive, limits: Limits) -> None:
        settings, archive = source.settings, source.archive
        self.settings, self.archive, self.index, self.limits = settings, archive, source.index, limits
        self._source, self._scanner = source, StatusScanner(archive)
        self.authenticator = Authenticator(settings, archive)
        self.provider = Provider(settings) if settings.oidc_issuer else None
        self.hidden = Expiring(HiddenVideosReader(archive, self.index).read)
        self.copies = PlaybackCache(settings.cache, archive, limits.playback_cache_bytes)
        self.library = PeriodicTask("library", self._scan_library, settings.scan_interval_s)
        self.indexing = PeriodicTask("index", self._refresh_index, settings.scan_interval_s)
        self._webhooks = WebhookSender(archive, settings)
        self._read = lru_cache(MAX_CACHED_VIDEOS)(self._load_version)
        self._loaded_keys: set[str] = set()  # since the caches were last emptied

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
        store = self.archive.annotations
        try:
            entry = None
            if not _INVALID_KEY.search(key):
                key = self.archive.resolve_key(key)
                entry = store.stat(self.archive.sidecar_path(key))
        except UnusableObject:
            entry = None
        return self._read(key, entry, store.stat(edits_path(key))) if entry else None

    def _scan_library(self) -> LibrarySnapshot:
        """List the videos, and drop what is cached of those that have been erased or pruned."""
        library = LibrarySnapshot.scan(self.archive, self._scanner)
        self.hidden.expire()  # a new video may be a copy of an embargoed one
        with suppress(ArchiveError):  # even an idle server must learn of an embargo before its video is erased
            self.hidden.get()
        if not self._loaded_keys.issubset(library.annotated):
            self._loaded_keys.clear()
            self._read.cache_clear()
            forget_tracks()
        self.copies.keep_only(library.annotated)
        return library

    def _refresh_index(self) -> IndexReport:
        return self._source.refresh(lambda done, total: self.hidden.expire())

    def _load_version(self, key: str, *_versions: Entry | None) -> VideoWithEditsError | None:
        """Read a video. The versions only serve as part of the cache's key."""
        sidecar = self.archive.read_sidecar(key)
        if sidecar is None or (sidecar.source.key != key and "" in key.split("/")):  # some stores tidy slashes
            return None
        self._loaded_keys.add(key)
        recorded = sidecar.source.model_copy()
        sidecar.source.key = key  # it may have been moved by hand, along with its video
        try:
            return VideoWithEditsError(AnnotatedVideo.of(sidecar, read_edits(self.archive, key)), "", recorded)
        except UnusableObject as error:
            return VideoWithEditsError(AnnotatedVideo.of(sidecar), str(error), recorded)


async def get_server_state(request: Request) -> ServerState:
    server: ServerState = request.app.state.server
    server.library.note_request()
    server.indexing.note_request()
    return server


Server = Annotated[ServerState, Depends(get_server_state)]
