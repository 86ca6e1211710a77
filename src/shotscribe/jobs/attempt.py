"""One attempt at one video, under a lease: gather the inputs, run the stages, publish."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from archive import layout
from archive.errors import ArchiveError, Conflict, UnusableObject
from archive.jobs.lease import Lease, LeaseLost
from archive.library import Archive
from archive.parallel import in_parallel
from archive.sidecar import Sidecar, Source
from archive.stores.base import Entry, Store
from shotscribe.errors import Interrupted
from shotscribe.jobs.retry import Result, retry_store_errors
from shotscribe.jobs.scratch import scratch_folder
from shotscribe.pipeline import registry
from shotscribe.pipeline.faults import stage_failures
from shotscribe.pipeline.process.messages import Annotate
from shotscribe.pipeline.process.supervisor import ModelProcess
from shotscribe.settings import Settings

SOURCE_CHANGED = "the source was replaced or deleted"


@dataclass
class Attempt:
    """Annotates one version of one video while its lease is held."""

    archive: Archive
    settings: Settings
    models: ModelProcess
    lease: Lease
    videos: Store  # the videos root, or wherever else `shotscribe annotate` was pointed
    entry: Entry
    requested: dict[str, str]  # the fingerprints that an existing sidecar is to be brought to
    force: bool  # rerun the requested stages even where they are current
    stopping: threading.Event
    outage_wait_s: float  # how long an outage is waited out rather than losing the work done so far
    stages_run: list[str] = field(default_factory=list)

    def run(self) -> Sidecar:
        previous = self._with_retries(self._previous_sidecar)
        with scratch_folder(self.settings.scratch) as scratch:
            sidecar = self._annotate(previous, scratch)
            self._publish(sidecar, scratch)
        self._with_retries(lambda: self._remove_assets_except(sidecar.assets()))
        return sidecar

    def check(self) -> None:
        """Raise if the attempt must end: the worker is stopping or the lease is lost."""
        if self.stopping.is_set():
            raise Interrupted("the worker is stopping")
        if self.lease.lost:
            raise LeaseLost(self.entry.key)

    def check_source(self) -> None:
        """Raise if the video has changed. The whole entry is compared, to catch a change that was undone."""
        if self.videos.stat(self.entry.key) != self.entry:
            raise Interrupted(SOURCE_CHANGED)

    def _previous_sidecar(self) -> Sidecar | None:
        """Return the stored sidecar, if it is of this very version."""
        sidecar = None
        if self.archive.annotations.stat(self._sidecar_path):  # an impossible name fails here, and early
            with suppress(UnusableObject):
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
        if registry.needs_video(names, previous):
            try:
                video = self._with_retries(lambda: self.videos.fetch(self.entry, scratch, self.check))
            except Conflict as error:
                raise Interrupted(SOURCE_CHANGED) from error
        base = None if registry.Shots.name in names else previous
        sidecar = self.models.annotate(Annotate(names, source, base, video, scratch, self._asset_folder), self.check)
        if previous and not base:
            _keep_plugin_labels(previous, sidecar)
        return sidecar

    def _plan(self, previous: Sidecar | None, scratch: Path) -> list[str]:
        """Return the stages to run. If they build on the previous sidecar, its assets are fetched into `scratch`."""
        configured = registry.resolve(self.settings.stages)
        if previous is None:
            return registry.resolve([*configured, *self.requested])
        stored = dict.fromkeys(previous.provenance.stages, "") if self.force else previous.fingerprints()
        retried = {name: "any" for name in stage_failures(previous) if name in configured}
        names = registry.outdated(stored, retried | self.requested)
        if not names or registry.Shots.name in names or self._download(previous.assets(), scratch):
            return names
        return [name for name in registry.stage_classes([*names, *stored]) if name in names or name in stored]

    def _download(self, assets: set[str], scratch: Path) -> bool:
        """Fetch assets into `scratch`. Returns False if any is missing."""

        def download(asset: str) -> bool:
            path = (scratch / asset).resolve()
            blob = path.is_relative_to(scratch) and self._with_retries(lambda: self.archive.annotations.read(asset))
            if blob:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(blob.data)
            return bool(blob)

        return all(in_parallel(download, assets))

    def _publish(self, sidecar: Sidecar, scratch: Path) -> None:
        """Store the assets and then the sidecar, so that a reader never meets a name without its file."""
        store = self.archive.annotations
        new_assets = [asset for asset in sidecar.assets() if asset.startswith(self._asset_folder)]

        def upload(asset: str) -> None:
            self._with_retries(lambda: store.write(asset, (scratch / asset).read_bytes()))

        try:
            in_parallel(upload, new_assets)
            expected = self._with_retries(self._version_to_overwrite)
        except Exception:
            if not self.stopping.is_set():  # otherwise there's no time, and the next attempt clears up
                with suppress(ArchiveError):
                    in_parallel(store.delete, new_assets)
            raise
        # From here on a write may land unseen, so the assets stay whatever happens. The new time changes the
        # sidecar's version even when no stage ran, which fences off any earlier attempt that is about to write.
        sidecar.provenance.created_at = datetime.now(UTC)
        while not self._with_retries(partial(self._swap, sidecar, expected)):
            expected = self._with_retries(self._version_to_overwrite)

    def _version_to_overwrite(self) -> str | None:
        """Return the sidecar version to overwrite, having confirmed the lease and the source.

        The version is read before the lease is renewed, so it can't be one that a later attempt wrote.
        """
        current = self.archive.annotations.stat(self._sidecar_path)
        self.lease.renew()
        self.check_source()
        return current.version if current else None

    def _swap(self, sidecar: Sidecar, expected: str | None) -> bool:
        data = sidecar.model_dump_json().encode()
        try:
            self.archive.annotations.compare_and_swap(self._sidecar_path, data, expected=expected)
        except Conflict:
            return False
        return True

    def _remove_assets_except(self, wanted: set[str]) -> None:
        store = self.archive.annotations
        unwanted = [entry.key for entry in store.list(layout.assets(self.entry.key)) if entry.key not in wanted]
        if unwanted:
            self.lease.renew()  # the lease is still ours after the listing, so no later attempt wrote these
            in_parallel(lambda asset: self._with_retries(lambda: store.delete(asset)), unwanted)

    @property
    def _sidecar_path(self) -> str:
        return self.archive.sidecar_path(self.entry.key)

    @property
    def _asset_folder(self) -> str:
        return f"{layout.assets(self.entry.key)}{self.lease.attempt}/"

    def _with_retries(self, action: Callable[[], Result]) -> Result:
        def checked() -> Result:
            self.check()
            return action()

        pause_s = self.settings.lease_s / 3
        return retry_store_errors(checked, for_s=self.outage_wait_s, longest_pause_s=pause_s, stopping=self.stopping)


def _keep_plugin_labels(previous: Sidecar, sidecar: Sidecar) -> None:
    """Carry over, as out of date, the labels of plugins that couldn't run again after the shots stage."""
    for name, run in previous.provenance.stages.items():
        labels = [label for label in previous.labels if label.stage == name]
        if labels and name not in sidecar.provenance.stages:
            sidecar.labels += labels
            sidecar.provenance.stages[name] = run.model_copy(update={"fingerprint": ""})
