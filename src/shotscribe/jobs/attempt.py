"""One attempt at one video, under a lease: gather the inputs, run the stages, publish."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from archive import layout
from archive.carry_over import download_assets
from archive.errors import ArchiveError, Conflict, UnusableObject
from archive.identity.backfill import UnidentifiedVideos
from archive.jobs.lease import Lease, LeaseLost
from archive.library import Archive
from archive.parallel import in_parallel
from archive.sidecar import Sidecar
from archive.stores.base import Entry, Store
from shotscribe.errors import Interrupted
from shotscribe.jobs.recognition import SOURCE_CHANGED, Recognition
from shotscribe.jobs.retry import Result, retry_store_errors
from shotscribe.jobs.scratch import scratch_folder
from shotscribe.jobs.subtitle_files import apply_subtitle_files
from shotscribe.pipeline import registry
from shotscribe.pipeline.faults import stage_failures
from shotscribe.pipeline.process.messages import Annotate
from shotscribe.pipeline.process.supervisor import ModelProcess
from shotscribe.settings import Settings


@dataclass
class Attempt:
    """Annotates one version of one video while its lease is held."""

    archive: Archive
    settings: Settings
    models: ModelProcess
    lease: Lease
    videos: Store  # the videos root, or wherever else `shotscribe annotate` was pointed
    entry: Entry
    subtitle_files: list[Entry]
    requested: dict[str, str]  # the fingerprints that an existing sidecar is to be brought to
    force: bool  # rerun the requested stages even where they are current
    stopping: threading.Event
    outage_wait_s: float  # how long an outage is waited out rather than losing the work done so far
    unidentified: UnidentifiedVideos
    stages_run: list[str] = field(default_factory=list)

    def run(self) -> Sidecar:
        stored = self._with_retries(self._stored_sidecar)
        with scratch_folder(self.settings.scratch) as scratch:
            video = Recognition(self.archive, self.videos, self.entry, stored, scratch, self.check)
            previous = self._with_retries(lambda: video.find_results(self.unidentified, self._asset_folder))
            earlier = previous.transcript if previous else []
            sidecar = self._annotate(video, previous, scratch)
            self._with_retries(
                lambda: apply_subtitle_files(sidecar, self.videos, self.subtitle_files, earlier, scratch)
            )
            self._publish(sidecar, video, scratch)
            self._with_retries(lambda: self._remove_assets_except(sidecar.assets()))
            self._with_retries(video.finish)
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

    def _stored_sidecar(self) -> Sidecar | None:
        """Return the key's sidecar, whichever version it is of."""
        sidecar = None
        if self.archive.annotations.stat(self._sidecar_path):  # an impossible name fails here, and early
            with suppress(UnusableObject):
                sidecar = self.archive.read_sidecar(self.entry.key)
        return sidecar if sidecar and sidecar.source.key == self.entry.key else None

    def _annotate(self, video: Recognition, previous: Sidecar | None, scratch: Path) -> Sidecar:
        self.stages_run = names = self._plan(previous, scratch)
        if previous and not names:
            return previous
        file = self._with_retries(video.fetch) if registry.needs_video(names, previous) else None
        base = None if registry.Shots.name in names else previous
        task = Annotate(names, video.source, base, file, scratch, self._asset_folder)
        sidecar = self.models.annotate(task, self.check)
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
        return self._with_retries(lambda: download_assets(self.archive, assets, scratch))

    def _publish(self, sidecar: Sidecar, video: Recognition, scratch: Path) -> None:
        """Store the assets and what is carried over, and then the sidecar, so that a reader never meets it alone."""
        store = self.archive.annotations
        new_assets = [asset for asset in sidecar.assets() if asset.startswith(self._asset_folder)]

        def upload(asset: str) -> None:
            self._with_retries(lambda: store.write(asset, (scratch / asset).read_bytes()))

        try:
            in_parallel(upload, new_assets)
            expected = self._with_retries(self._version_to_overwrite)
            self._with_retries(video.prepare_key)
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
