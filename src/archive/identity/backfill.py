"""Gives identities to the sidecars of the first release, and recognises their videos until they have one."""

from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from pydantic import ValidationError

from archive.documents import retry_on_conflict
from archive.errors import Conflict, Forbidden, UnusableObject
from archive.identity.content import read_identity
from archive.identity.index import Identities
from archive.identity.paths import UNIDENTIFIED, replaced_path
from archive.jobs.record import Job
from archive.library import Archive
from archive.parallel import in_parallel
from archive.sidecar import Model, Source
from archive.status import StatusScanner, VideoStatus
from archive.stores.base import Entry, Store

SAMPLE_BYTES = 64 << 10


def identify_video(
    archive: Archive, key: str, videos: Store | None = None, check: Callable[[], None] = lambda: None
) -> str | None:
    """Return the identity of the video under a key, reading its file unless the sidecar has it already.

    A sidecar without one gains it, and nothing else in it changes. The result is None if the file is gone or replaced
    and the sidecar has none. Raises `UnusableObject` or `Forbidden` if the sidecar or the file can't be read.
    """
    videos = videos or archive.videos
    sidecar = archive.read_sidecar(key)
    if sidecar and sidecar.source.identity:
        _mark_identified(archive, key, sidecar.source.version)
        return sidecar.source.identity
    entry = videos.stat(key)
    if entry is None or (sidecar and sidecar.source.version != entry.version):
        return None
    try:
        identity = read_identity(videos, entry, check)
    except Conflict:
        return None
    if sidecar:
        retry_on_conflict(lambda: _add_identity(archive, entry, identity))
        _mark_identified(archive, key, entry.version)
    return identity


def _add_identity(archive: Archive, entry: Entry, identity: str) -> None:
    path = archive.sidecar_path(entry.key)
    stored, sidecar = archive.annotations.stat(path), archive.read_sidecar(entry.key)
    if stored and sidecar and (sidecar.source.key, sidecar.source.version) == (entry.key, entry.version):
        sidecar.source.identity = identity
        Identities(archive.annotations).add(sidecar.source)
        data = sidecar.model_dump_json(exclude_unset=True).encode()
        archive.annotations.compare_and_swap(path, data, expected=stored.version)


def _mark_identified(archive: Archive, key: str, version: str) -> None:
    def marked(job: Job | None) -> Job | None:
        if job and job.is_finished and job.lacks_identity and job.version == version:
            return job.replace(identified_version=version)
        return None

    archive.jobs.update(key, marked)


def can_be_identified(video: VideoStatus) -> bool:
    """Whether a video's sidecar lacks an identity, and its file is still there to give one."""
    job, entry = video.job, video.entry
    return bool(job and entry and job.lacks_identity and job.is_finished and job.version == entry.version)


class _Sizes(Model):
    schema_version: Literal[1]
    keys: dict[int, list[str]]


class UnidentifiedVideos:
    """Finds the sidecars without an identity by their videos' size, from a stored list that is made again if lost."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._version, self._keys = "", dict[int, list[str]]()

    def recognise(self, videos: Store, entry: Entry, identity: str, check: Callable[[], None]) -> None:
        """Enter in the index of identities each of those videos that has the same content as this file.

        One that is still there is read, if a sample of it matches. One that isn't must have had this file's version.
        """
        archive = self._archive
        for key in self.keys_of_size(entry.size):
            with suppress(Conflict, Forbidden, UnusableObject):
                source = self._source_without_identity(key) or self._replaced_source(videos, key, entry)
                if source is None or key == entry.key:
                    continue
                present = videos.stat(key) if source.uri == videos.uri(key) else None
                if present and present.version == source.version:
                    if _sample(videos, present) == _sample(videos, entry):
                        identify_video(archive, key, videos, check)
                elif source.version == entry.version:
                    Identities(archive.annotations).add(source.model_copy(update={"identity": identity}))

    def rebuild(self) -> None:
        """Store the list anew, from the job records and the sidecars that have no record."""
        archive, scanner = self._archive, StatusScanner(self._archive)
        annotated = [key for key, _ in archive.list_sidecars()]
        recorded = {video.key: video for video in scanner.scan() if video.job} if annotated else {}
        scanner.save()

        def size(key: str) -> int | None:
            video = recorded.get(key)
            if video and video.entry and can_be_identified(video):
                return video.entry.size
            with suppress(Forbidden, UnusableObject):
                if source := self._source_without_identity(key):
                    return source.bytes
            return None

        identified = {key for key, video in recorded.items() if video.job and video.job.identified_version}
        keys = [key for key in annotated if key not in identified]
        sizes = _Sizes(schema_version=1, keys={})
        for key, found in zip(keys, in_parallel(size, keys), strict=True):
            if found is not None:
                sizes.keys.setdefault(found, []).append(key)
        archive.annotations.write(UNIDENTIFIED, sizes.model_dump_json().encode())
        self._keys = sizes.keys

    def keys_of_size(self, size: int) -> list[str]:
        store = self._archive.annotations
        stored = store.stat(UNIDENTIFIED)
        if stored is None or stored.version != self._version:
            blob = store.read(UNIDENTIFIED)
            try:
                self._keys = _Sizes.model_validate_json(blob.data if blob else b"").keys
                self._version = blob.version if blob else ""
            except ValidationError:
                self.rebuild()
        return self._keys.get(size, [])

    def _source_without_identity(self, key: str) -> Source | None:
        sidecar = self._archive.read_sidecar(key)
        return sidecar.source if sidecar and sidecar.source.key == key and not sidecar.source.identity else None

    def _replaced_source(self, videos: Store, key: str, entry: Entry) -> Source | None:
        """The source that the key had before another replaced it, if that had this file's version."""
        source = Source(key=key, uri=videos.uri(key), version=entry.version, bytes=entry.size)
        return source if self._archive.annotations.stat(replaced_path(source)) else None


def _sample(videos: Store, entry: Entry) -> bytes:
    """Read a little from the middle of a file, since in some formats all files of one duration have one size."""
    middle = entry.size // 2
    return b"".join(videos.stream(entry.key, middle, middle + SAMPLE_BYTES, version=entry.version))
