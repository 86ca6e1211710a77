"""Tells from a listing which finished videos' sidecars may be damaged, and reads only those."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from archive import layout
from archive.jobs.record import Job
from archive.library import Archive
from archive.parallel import in_parallel
from archive.repair import sidecar_damage
from archive.stores.base import Entry

# Sidecars that are unknown but not suspect, such as the first release's, are read this many at a time.
MAX_ROUTINE_READS = 200
MAX_ROUTINE_BYTES = 16 << 20


class Unconfirmed(NamedTuple):
    """A finished job whose record doesn't name the sidecar that is listed."""

    job: Job
    is_suspect: bool  # the sidecar is missing, empty, or newer than the record


class SidecarChecks:
    """Remembers what was found in each sidecar that had to be read, for as long as its version stays."""

    def __init__(self, archive: Archive) -> None:
        self.listed: dict[str, Entry] = {}  # by the video's key
        self.reads = 0
        self._archive = archive
        self._found: dict[str, tuple[str, str]] = {}  # the version and its problem, by the key's digest

    @property
    def sound_versions(self) -> dict[str, str]:
        """The versions that were read and are sound, by the key's digest, for a later process to `trust`."""
        return {digest: version for digest, (version, problem) in self._found.items() if version and not problem}

    def trust(self, sound_versions: Mapping[str, str]) -> None:
        self._found = {digest: (version, "") for digest, version in sound_versions.items()}

    def list_sidecars(self, prefix: str) -> None:
        """List the sidecars. Call it after listing the job records, so that each finished job's is there."""
        self.listed = dict(self._archive.list_sidecars(prefix))

    def unconfirmed(self, job: Job, recorded_at: float) -> Unconfirmed | None:
        """Return None if the job needs no sidecar, or the listing shows the very one that it wrote."""
        entry = self.listed.get(job.key)
        if job.state != "done" or not job.fingerprints or (entry and entry.version == job.sidecar_version):
            return None
        return Unconfirmed(job, entry is None or not entry.size or entry.changed_at > recorded_at)

    def find_damage(self, unconfirmed: Sequence[Unconfirmed]) -> dict[str, str]:
        """Return what is wrong with each of these jobs' sidecars that is missing or damaged, by its video's key."""
        found, unread, reads_left, bytes_left = {}, [], MAX_ROUTINE_READS, MAX_ROUTINE_BYTES
        for job, is_suspect in unconfirmed:
            if (known := self._found.get(layout.digest(job.key))) and known[0] == self._version(job):
                found[job.key] = known
            elif is_suspect:
                unread.append(job)
            elif reads_left > 0 and bytes_left > 0:
                reads_left, bytes_left = reads_left - 1, bytes_left - self.listed[job.key].size
                unread.append(job)
        problems = in_parallel(lambda job: sidecar_damage(self._archive, job), unread)
        found |= {job.key: (self._version(job), problem) for job, problem in zip(unread, problems, strict=True)}
        self.reads += len(unread)
        self._found = {layout.digest(key): result for key, result in found.items()}
        return {key: problem for key, (_, problem) in found.items() if problem}

    def _version(self, job: Job) -> str:
        return entry.version if (entry := self.listed.get(job.key)) else ""
