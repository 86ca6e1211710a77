"""Reading job records and changing them atomically."""

import uuid
from collections.abc import Callable, Iterator

from archive import layout
from archive.errors import Conflict, StoreError
from archive.jobs.record import Job
from archive.parallel import in_parallel
from archive.stores.base import Store

MAX_CONFLICTS = 20


class JobStore:
    """The job records in an annotations store, by the keys of their videos."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def read(self, key: str) -> Job | None:
        """The video's record, or None if it is absent or damaged."""
        return self._read(layout.job(key))[0]

    def update(self, key: str, change: Callable[[Job | None], Job | None]) -> Job | None:
        """Replace the record with what `change` makes of it, unless that is None. Returns what was written.

        After a conflict `change` is asked again, and may be shown its own earlier write if that succeeded.
        """
        for _ in range(MAX_CONFLICTS):
            current, version = self._read(layout.job(key))
            changed = change(current)
            if changed is None:
                return None
            reason = changed.reason.encode(errors="backslashreplace").decode()  # it may quote a path that isn't UTF-8
            changed = changed.replace(reason=reason, nonce=uuid.uuid4().hex, age_s=0)
            try:
                self.store.compare_and_swap(layout.job(key), changed.model_dump_json().encode(), expected=version)
            except Conflict:
                continue
            return changed
        raise StoreError(f"{self.store.uri(layout.job(key))}: {MAX_CONFLICTS} conditional writes in a row failed")

    def active(self) -> Iterator[tuple[str, Job]]:
        """Yield each job that was started and hasn't finished, with its marker's path. Deletes stale markers.

        A marker is written after its claim and never reused, so one that its record doesn't confirm is safe to delete.
        """
        markers = [entry.key for entry in self.store.list(layout.ACTIVE)]
        jobs = in_parallel(lambda marker: self._read(layout.parse_active(marker)[0])[0], markers)
        for marker, job in zip(markers, jobs, strict=True):
            if job and job.attempt == layout.parse_active(marker)[1] and not job.is_finished:
                yield marker, job
            else:
                self.store.delete(marker)

    def _read(self, record_key: str) -> tuple[Job | None, str | None]:
        blob = self.store.read(record_key)
        return (Job.parse(blob.data, blob.age_s), blob.version) if blob else (None, None)
