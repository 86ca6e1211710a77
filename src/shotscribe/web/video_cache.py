"""Keeps the videos that a server has read lately, each until the store shows a new version of it."""

import threading
from typing import NamedTuple

from archive.annotated import AnnotatedVideo
from archive.edits import edits_path, read_edits
from archive.errors import DamagedSidecar, UnusableObject
from archive.library import Archive
from archive.repair import report_damage
from archive.sidecar import Sidecar, Source
from archive.stores.base import Entry

MAX_VIDEOS = 16
MAX_SHOTS = 10_000  # in all, which take about 450 MB; the latest video is kept whatever its length


class VideoWithEditsError(NamedTuple):
    video: AnnotatedVideo
    edits_error: str  # why its edits are left out; empty if they aren't
    recorded_source: Source  # as the sidecar has it, whatever key it was found under


class _Cached(NamedTuple):
    sidecar_entry: Entry
    edits_entry: Entry | None
    opened: VideoWithEditsError


class VideoCache:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._cached: dict[str, _Cached] = {}  # by key, the least recently used first
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._cached)

    def load(self, key: str, sidecar_entry: Entry) -> VideoWithEditsError | None:
        """Return a video whose sidecar has this entry. After an edit, only the edits are read again."""
        edits_entry, cached = self._archive.annotations.stat(edits_path(key)), self._cached.get(key)
        if cached and cached.sidecar_entry == sidecar_entry:
            opened = cached.opened
            if cached.edits_entry != edits_entry:
                opened = self._with_edits(opened.video.sidecar, opened.recorded_source)
        elif sidecar := self._read_sidecar(key):
            recorded = sidecar.source.model_copy()
            sidecar.source.key = key  # it may have been moved by hand, along with its video
            opened = self._with_edits(sidecar, recorded)
        else:
            return None
        self._keep(key, _Cached(sidecar_entry, edits_entry, opened))
        return opened

    def sidecar(self, key: str) -> Sidecar | None:
        """Return a kept video's sidecar if it is still the stored one, so that an edit needn't parse it again."""
        if (cached := self._cached.get(key)) is None or cached.opened.recorded_source.key != key:
            return None
        is_current = cached.sidecar_entry == self._archive.annotations.stat(cached.sidecar_entry.key)
        return cached.opened.video.sidecar if is_current else None

    def clear(self) -> None:
        with self._lock:
            self._cached.clear()

    def _read_sidecar(self, key: str) -> Sidecar | None:
        try:
            sidecar = self._archive.read_sidecar(key)
        except DamagedSidecar:
            report_damage(self._archive, key)
            raise
        is_another_key = sidecar and sidecar.source.key != key and "" in key.split("/")  # some stores tidy slashes
        return None if is_another_key else sidecar

    def _with_edits(self, sidecar: Sidecar, recorded: Source) -> VideoWithEditsError:
        try:
            edits = read_edits(self._archive, sidecar.source.key)
        except UnusableObject as error:
            return VideoWithEditsError(AnnotatedVideo.of(sidecar), str(error), recorded)
        return VideoWithEditsError(AnnotatedVideo.of(sidecar, edits), "", recorded)

    def _keep(self, key: str, cached: _Cached) -> None:
        with self._lock:
            self._cached.pop(key, None)
            room = MAX_SHOTS - len(cached.opened.video.shots)
            while self._cached and (len(self._cached) >= MAX_VIDEOS or self._shots() > room):
                del self._cached[next(iter(self._cached))]
            self._cached[key] = cached

    def _shots(self) -> int:
        return sum(len(each.opened.video.shots) for each in self._cached.values())
