"""Playback copies and clips: made in the background, and kept in a folder of bounded size."""

import logging
import os
import threading
import time
import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from archive import layout
from archive.errors import ArchiveError
from shotscribe.web.playback.original import Original, Unplayable
from shotscribe.web.playback.transcode import RECIPE, Cut, transcode

UNWATCHED_S = 90  # a page asks every second, and a hidden tab every minute
UNWATCHED_CLIP_S = 7  # people click on from shot to shot
ABANDONED_DRAFT_S = 3600

logger = logging.getLogger(__name__)


@dataclass
class _Job:
    whole: bool
    asked_at: float = field(default_factory=time.monotonic)
    progress: float = 0
    outcome: Future[None] = field(default_factory=Future)

    @property
    def is_watched(self) -> bool:
        return time.monotonic() - self.asked_at < (UNWATCHED_S if self.whole else UNWATCHED_CLIP_S)


class _GaveWay(Exception):
    pass


class Copies:
    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self._folder = folder.absolute()
        self._limit_bytes = limit_bytes
        self._jobs: dict[Path, _Job] = {}
        self._lock = threading.Lock()
        self._closing = False
        # Apart, so that a clip never waits behind a feature film.
        self._wholes, self._clips = ThreadPoolExecutor(1, "copy"), ThreadPoolExecutor(2, "clip")

    def find(self, original: Original, cut: Cut) -> Path | None:
        path = self._path(original, cut)
        with suppress(FileNotFoundError):
            os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))  # mtime stays, as it is the ETag
            return path
        return None

    def prepare(self, original: Original, cut: Cut, wait_s: float = 0) -> Path | float:
        """The file, or else how much of it has been made, in 0-1. A failure is raised once, and then tried again."""
        path = self._path(original, cut)
        with self._lock:
            if self.find(original, cut):
                return path
            if (job := self._jobs.get(path)) is None:
                job = self._jobs[path] = _Job(whole=cut == Cut.whole(original.facts))
                job.outcome = (self._wholes if job.whole else self._clips).submit(self._make, original, cut, job)
            job.asked_at = time.monotonic()
        try:
            job.outcome.result(wait_s)
        except TimeoutError:
            return job.progress
        except Exception:
            self._forget(path)
            raise
        return self.find(original, cut) or 0.0

    def wait_for(self, original: Original, cut: Cut) -> Path:
        while not isinstance(made := self.prepare(original, cut, wait_s=2), Path):
            pass
        return made

    def close(self) -> None:
        self._closing = True
        for pool in (self._wholes, self._clips):
            pool.shutdown(cancel_futures=True)

    def _path(self, original: Original, cut: Cut) -> Path:
        source = original.store.uri(original.entry.key), original.entry.version
        return self._folder / f"{layout.digest(repr((RECIPE, source, cut)))}.mp4"

    def _forget(self, path: Path) -> None:
        with self._lock:
            self._jobs.pop(path, None)

    def _make(self, original: Original, cut: Cut, job: _Job) -> None:
        path, draft = self._path(original, cut), self._folder / f"{uuid.uuid4().hex}.draft"

        def watch(written_s: float) -> None:
            job.progress = min(written_s / cut.length_s, 1)
            if self._closing or self._should_give_way(job):
                raise _GaveWay
            self._make_room()

        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            watch(0)
            transcode(original, cut, draft, watch)
            draft.replace(path)
        except _GaveWay:
            pass
        except (ArchiveError, OSError, Unplayable) as error:
            logger.warning("no playback copy", extra={"key": original.entry.key, "reason": str(error)})
            raise Unplayable(str(error)) from error
        finally:
            with suppress(OSError):
                draft.unlink()
        self._forget(path)

    def _should_give_way(self, job: _Job) -> bool:
        with self._lock:
            rivals = [other for other in self._jobs.values() if other.whole == job.whole and not other.outcome.done()]
        return not job.is_watched and any(other.is_watched for other in rivals)

    def _make_room(self) -> None:
        """Remove the copies that were played longest ago. Drafts count too, and several servers may share a folder."""
        files = []
        for path in (path for path in self._folder.iterdir() if layout.is_digest(path.stem)):
            with suppress(FileNotFoundError):
                files.append((path, path.stat()))
        excess = sum(status.st_size for _, status in files) - self._limit_bytes
        for path, status in sorted(files, key=lambda file: file[1].st_atime_ns):
            abandoned = path.suffix == ".draft" and status.st_mtime < time.time() - ABANDONED_DRAFT_S
            if abandoned or (path.suffix == ".mp4" and excess > 0):
                path.unlink(missing_ok=True)
                excess -= status.st_size
        if excess > 0:
            raise Unplayable("The copy is larger than the whole playback cache. Raise --playback-cache-gb.")
