"""One attempt at one video, under a lease: gather the inputs, run the stages, publish."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from archive import layout
from archive.errors import ArchiveError, Conflict, Unusable
from archive.jobs.lease import Lease, LeaseLost
from archive.library import Archive
from archive.parallel import in_parallel
from archive.sidecar import Sidecar, Source
from archive.stores.base import Entry, Store
from shotscribe.errors import Interrupted
from shotscribe.jobs.retry import Result, persist
from shotscribe.jobs.scratch import scratch_folder
from shotscribe.pipeline import registry
from shotscribe.pipeline.process.messages import Annotate
from shotscribe.pipeline.process.supervisor import ModelProcess
from shotscribe.settings import Settings

SOURCE_CHANGED = "the source was replaced or deleted"


@dataclass
class Attempt:
    archive: Archive
    settings: Settings
    models: ModelProcess
    lease: Lease
    videos: Store  # the videos root, or wherever else `shotscribe annotate` was pointed
    entry: Entry
    requested: dict[str, str]  # the fingerprints that an existing sidecar is to be brought to
    stopping: threading.Event
    patience_s: float  # how long an outage is waited out rather than losing the work done so far
    stages_run: list[str] = field(default_factory=list)

    def run(self) -> Sidecar:
        previous = self._persist(self._previous_sidecar)
        with scratch_folder(self.settings.scratch) as scratch:
            sidecar = self._annotate(previous, scratch)
            self._publish(sidecar, scratch)
        self._persist(lambda: self._remove_assets_except(sidecar.assets()))
        return sidecar

    def check(self) -> None:
        if self.stopping.is_set():
            raise Interrupted("the worker is stopping")
        if self.lease.lost:
            raise LeaseLost(self.entry.key)

    def check_source(self) -> None:
        """The whole entry is compared, because a file that went from A to B and back may have been read as B."""
        if self.videos.stat(self.entry.key) != self.entry:
            raise Interrupted(SOURCE_CHANGED)

    def _previous_sidecar(self) -> Sidecar | None:
        """The stored sidecar, if it is of this very version."""
        sidecar = None
        if self.archive.annotations.stat(layout.sidecar(self.entry.key)):  # an impossible name fails here, and early
            with suppress(Unusable):
                sidecar = self.archive.read_sidecar(self.entry.key)
        same = sidecar and (sidecar.source.key, sidecar.source.version) == (self.entry.key, self.entry.version)
        return sidecar if same else None

    def _annotate(self, previous: Sidecar | None, scratch: Path) -> Sidecar:
        key = self.entry.key
        source = Source(key=key, uri=self.videos.uri(key), version=self.entry.version, bytes=self.entry.size)
        self.stages_run = names = self._plan(previous, scratch)
        if previous:
            previous.source.uri = source.uri
            if not names:
                return previous
        video = None
        if any(registry.STAGES[name].needs_video(previous) for name in names):
            try:
                video = self._persist(lambda: self.videos.fetch(self.entry, scratch, self.check))
            except Conflict as error:
                raise Interrupted(SOURCE_CHANGED) from error
        base = None if registry.Shots.name in names else previous
        return self.models.annotate(Annotate(names, source, base, video, scratch, self._asset_folder), self.check)

    def _plan(self, previous: Sidecar | None, scratch: Path) -> list[str]:
        """The stages to run. If they build on the previous sidecar, its assets are brought into `scratch`."""
        if previous is None:
            return list(registry.choose([*self.settings.stages, *self.requested]))
        names = registry.stale(previous.fingerprints(), self.requested)
        if not names or registry.Shots.name in names or self._download(previous.assets(), scratch):
            return names
        return [name for name in registry.STAGES if name in names or name in previous.provenance.stages]

    def _download(self, assets: set[str], scratch: Path) -> bool:
        """False if any has gone missing."""

        def download(asset: str) -> bool:
            path = (scratch / asset).resolve()
            blob = path.is_relative_to(scratch) and self._persist(lambda: self.archive.annotations.read(asset))
            if blob:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(blob.data)
            return bool(blob)

        return all(in_parallel(download, assets))

    def _publish(self, sidecar: Sidecar, scratch: Path) -> None:
        """Assets first and the sidecar last, so that a reader never meets a name without its file."""
        store = self.archive.annotations
        new_assets = [asset for asset in sidecar.assets() if asset.startswith(self._asset_folder)]

        def upload(asset: str) -> None:
            self._persist(lambda: store.write(asset, (scratch / asset).read_bytes()))

        try:
            in_parallel(upload, new_assets)
            expected = self._persist(self._clear_to_publish)
        except Exception:
            if not self.stopping.is_set():  # otherwise there's no time, and the next attempt clears up
                with suppress(ArchiveError):
                    in_parallel(store.delete, new_assets)
            raise
        # From here on a write may land unseen, so the assets stay whatever happens. The new time changes the
        # sidecar's version even when no stage ran, which fences off any earlier attempt that is about to write.
        sidecar.provenance.created_at = datetime.now(UTC)
        while not self._persist(partial(self._swap, sidecar, expected)):
            expected = self._persist(self._clear_to_publish)

    def _clear_to_publish(self) -> str | None:
        """The version to write over. It is read before the lease is confirmed, so it can't be a successor's."""
        current = self.archive.annotations.stat(layout.sidecar(self.entry.key))
        self.lease.renew()
        self.check_source()
        return current.version if current else None

    def _swap(self, sidecar: Sidecar, expected: str | None) -> bool:
        data = sidecar.model_dump_json().encode()
        try:
            self.archive.annotations.swap(layout.sidecar(self.entry.key), data, expected=expected)
        except Conflict:
            return False
        return True

    def _remove_assets_except(self, wanted: set[str]) -> None:
        store = self.archive.annotations
        unwanted = [entry.key for entry in store.list(layout.assets(self.entry.key)) if entry.key not in wanted]
        if unwanted:
            self.lease.renew()  # still ours after the listing, so none of these is a successor's
            in_parallel(lambda asset: self._persist(lambda: store.delete(asset)), unwanted)

    @property
    def _asset_folder(self) -> str:
        return f"{layout.assets(self.entry.key)}{self.lease.attempt}/"

    def _persist(self, action: Callable[[], Result]) -> Result:
        def checked() -> Result:
            self.check()
            return action()

        pause_s = self.settings.lease_s / 3
        return persist(checked, for_s=self.patience_s, longest_pause_s=pause_s, stopping=self.stopping)
