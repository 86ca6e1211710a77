"""Makes playback copies and clips in the background, and keeps them in a folder of bounded size."""

import logging
import os
import re
import threading
import time
import uuid
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from archive import layout
from archive.errors import ArchiveError
from archive.library import Archive
from shotscribe.web.playback.original import SourceVideo, Unplayable
from shotscribe.web.playback.transcode import ENCODING_VERSION, Rendition, transcode

COPY_POLL_TIMEOUT_S = 90  # a page asks every second, and a hidden tab every minute
CLIP_POLL_TIMEOUT_S = 7  # people click on from shot to shot
ABANDONED_DRAFT_S = 3600
FOLDER = "playback"  # below the cache
# The digests of the annotations root, the key and the rendition. The first release's names have only the last.
_NAME = re.compile(r"(?:(?P<archive>[0-9a-f]{32})-(?P<video>[0-9a-f]{32})-)?[0-9a-f]{32}\.(?:mp4|draft)")

logger = logging.getLogger(__name__)


@dataclass
class _Job:
    """A transcode that is queued or running."""

    whole: bool
    erased: bool = False
    polled_at: float = field(default_factory=time.monotonic)
    progress: float = 0
    outcome: Future[None] = field(default_factory=Future)

    @property
    def is_polled(self) -> bool:
        return time.monotonic() - self.polled_at < (COPY_POLL_TIMEOUT_S if self.whole else CLIP_POLL_TIMEOUT_S)


class _Cancelled(Exception):
    """Stops a transcode that nobody is waiting for."""


def cached_copies(cache: Path, archive: Archive, key: str) -> list[Path]:
    """Return a video's playback copies and clips in a cache, and the first release's, which may be any video's."""
    own = (layout.digest(archive.annotations.uri()), layout.digest(key))
    return [path for path, name in _files(cache / FOLDER) if name.groups() in (own, (None, None))]


def _files(folder: Path) -> list[tuple[Path, re.Match[str]]]:
    return [(path, name) for path in folder.glob("*") if (name := _NAME.fullmatch(path.name))]


class PlaybackCache:
    """A least-recently-used cache of transcoded files."""

    def __init__(self, cache: Path, archive: Archive, limit_bytes: int) -> None:
        self._folder = (cache / FOLDER).absolute()
        self._archive_digest = layout.digest(archive.annotations.uri())
        self._limit_bytes = limit_bytes
        self._jobs: dict[Path, _Job] = {}
        self._lock = threading.Lock()
        self._closing = False
        # Separate pools, so that a clip never waits behind a feature film.
        self._copy_pool, self._clip_pool = ThreadPoolExecutor(1, "copy"), ThreadPoolExecutor(2, "clip")

    def find(self, original: SourceVideo, rendition: Rendition) -> Path | None:
        """Return a rendition's file if it is cached, and mark it as recently used."""
        path = self._path(original, rendition)
        with suppress(FileNotFoundError):
            os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))  # mtime stays, as it is the ETag
            return path
        return None

    def prepare(self, original: SourceVideo, rendition: Rendition, wait_s: float = 0) -> Path | float:
        """Start a transcode if need be. Return its file, or its progress from 0 to 1 if `wait_s` isn't enough.

        A failure is raised once, and the next call tries again.
        """
        path = self._path(original, rendition)
        with self._lock:
            if self.find(original, rendition):
                return path
            if (job := self._jobs.get(path)) is None:
                job = self._jobs[path] = _Job(whole=rendition == Rendition.whole(original.facts))
                job.outcome = (self._copy_pool if job.whole else self._clip_pool).submit(
                    self._make, original, rendition, job
                )
            job.polled_at = time.monotonic()
        try:
            job.outcome.result(wait_s)
        except TimeoutError:
            return job.progress
        except Exception:
            self._forget(path)
            raise
        return self.find(original, rendition) or 0.0

    def wait_for(self, original: SourceVideo, rendition: Rendition) -> Path:
        """Block until the rendition's file is ready, and return it."""
        while not isinstance(made := self.prepare(original, rendition, wait_s=2), Path):
            pass
        return made

    def keep_only(self, keys: Iterable[str]) -> None:
        """Remove this archive's copies of all other videos, and stop making them."""
        with self._lock:
            jobs = dict(self._jobs)
        files = [(path, name) for path, name in _files(self._folder) if name["archive"] in (self._archive_digest, None)]
        kept = set(map(layout.digest, keys)) if files or jobs else set()
        for path, job in jobs.items():
            job.erased = path.name.split("-")[1] not in kept
        for path, name in files:
            if name["video"] not in kept:
                with suppress(OSError):  # a read-only cache mustn't stop the listing
                    path.unlink()

    def close(self) -> None:
        self._closing = True
        for pool in (self._copy_pool, self._clip_pool):
            pool.shutdown(cancel_futures=True)

    def _path(self, original: SourceVideo, rendition: Rendition) -> Path:
        source = original.store.uri(original.entry.key), original.entry.version
        return self._file(original, layout.digest(repr((ENCODING_VERSION, source, rendition))) + ".mp4")

    def _file(self, original: SourceVideo, ending: str) -> Path:
        return self._folder / f"{self._archive_digest}-{layout.digest(original.entry.key)}-{ending}"

    def _forget(self, path: Path) -> None:
        with self._lock:
            self._jobs.pop(path, None)

    def _make(self, original: SourceVideo, rendition: Rendition, job: _Job) -> None:
        path, draft = self._path(original, rendition), self._file(original, f"{uuid.uuid4().hex}.draft")

        def on_progress(written_s: float) -> None:
            job.progress = min(written_s / rendition.length_s, 1)
            if self._closing or job.erased or self._should_cancel(job):
                raise _Cancelled
            self._evict()

        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            on_progress(0)
            transcode(original, rendition, draft, on_progress)
            draft.replace(path)
        except _Cancelled:
            pass
        except (ArchiveError, OSError, Unplayable) as error:
            logger.warning("no playback copy", extra={"key": original.entry.key, "reason": str(error)})
            raise Unplayable(str(error)) from error
        finally:
            with suppress(OSError):
                draft.unlink()
        self._forget(path)

    def _should_cancel(self, job: _Job) -> bool:
        """Return whether nobody polls this job while somebody polls another in the same pool."""
        with self._lock:
            competing = [
                other for other in self._jobs.values() if other.whole == job.whole and not other.outcome.done()
            ]
        return not job.is_polled and any(other.is_polled for other in competing)

    def _evict(self) -> None:
        """Remove the copies that were played longest ago. Drafts count too, and several servers may share a folder."""
        files = []
        for path, _ in _files(self._folder):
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
