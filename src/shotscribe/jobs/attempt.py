"""One attempt at one video, under a lease: gather the inputs, run the stages, publish."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from archive.changes import record_change
from archive.errors import DamagedSidecar
from archive.identity.backfill import UnidentifiedVideos
from archive.jobs.lease import Lease, LeaseLost
from archive.jobs.record import Job
from archive.library import Archive
from archive.sidecar import Sidecar
from archive.stores.base import Entry, Store
from shotscribe.errors import Interrupted
from shotscribe.jobs.checkpoints import Checkpoints
from shotscribe.jobs.planning import Plan, Planner
from shotscribe.jobs.publisher import Publisher
from shotscribe.jobs.recognition import Recognition
from shotscribe.jobs.retry import Result, retry_store_errors
from shotscribe.jobs.roles import Role
from shotscribe.jobs.scratch import scratch_folder
from shotscribe.jobs.subtitle_files import apply_subtitle_files
from shotscribe.pipeline import registry
from shotscribe.pipeline.process.messages import Annotate, Checkpoint
from shotscribe.pipeline.process.supervisor import ModelProcess
from shotscribe.settings import Settings

STOP_GRACE_S = 4  # for storing finished stages, of the 8 s in which a stopped worker ends


@dataclass
class Attempt:
    """Annotates one version of one video while its lease is held."""

    archive: Archive
    settings: Settings
    models: ModelProcess
    role: Role
    lease: Lease
    job: Job  # as it was claimed
    videos: Store  # the videos root, or wherever else `shotscribe annotate` was pointed
    entry: Entry
    subtitle_files: list[Entry]
    requested: dict[str, str]  # the fingerprints that an existing sidecar is to be brought to
    force: bool  # rerun the requested stages even where they are current
    stopping: threading.Event
    outage_wait_s: float  # how long an outage is waited out rather than losing the work done so far
    unidentified: UnidentifiedVideos
    on_models_free: Callable[[], None]
    stages_run: list[str] = field(default_factory=list)  # those whose results are stored
    sidecar_version: str = ""
    _give_up_at: float = math.inf

    def run(self) -> Sidecar:
        """Run this worker's share of the stages. Any `pending_stages` of the result are left to another."""
        stored, version = self._with_retries(self._stored_sidecar)
        with scratch_folder(self.settings.scratch) as scratch:
            video = Recognition(self.archive, self.videos, self.entry, stored, scratch, self.check)
            publisher = Publisher(self.archive, self.lease, video, scratch, self._check_while_storing, version)
            try:
                plan = self._plan(video, stored, scratch)
                sidecar = self._run_stages(plan, video, publisher, scratch)
                video.discard_download()
                self.on_models_free()
                if plan.stages or video.was_read or not plan.later:
                    self._with_retries(partial(self._store, sidecar, plan, video, publisher, scratch), storing=True)
            except Exception:
                if not self.stopping.is_set():  # otherwise there's no time, and the next attempt clears up
                    publisher.withdraw()
                raise
            finally:
                video.close()
            if not plan.later:
                self._with_retries(lambda: publisher.remove_assets_except(sidecar.assets()), storing=True)
                self._with_retries(video.finish, storing=True)
        self.sidecar_version = publisher.sidecar_version or ""
        return sidecar

    def check(self) -> None:
        """Raise if the attempt must end: the worker is stopping or the lease is lost."""
        self._check_while_storing()
        if self.stopping.is_set():
            raise Interrupted("the worker is stopping")

    def _check_while_storing(self) -> None:
        """Like `check`, but a worker that is stopping has a few seconds to store what is finished."""
        if self.stopping.is_set():
            self._give_up_at = min(self._give_up_at, time.monotonic() + STOP_GRACE_S)
            if time.monotonic() > self._give_up_at:
                raise Interrupted("the worker is stopping")
        if self.lease.lost:
            raise LeaseLost(self.entry.key)

    def _stored_sidecar(self) -> tuple[Sidecar | None, str | None]:
        """Return the key's sidecar, whichever video it is of, and its file's version."""
        stored = self.archive.annotations.stat(self.archive.sidecar_path(self.entry.key))  # an impossible name fails
        with suppress(DamagedSidecar):
            if stored and (sidecar := self.archive.read_sidecar(self.entry.key)):
                return sidecar if sidecar.source.key == self.entry.key else None, stored.version
        return None, stored.version if stored else None

    def _plan(self, video: Recognition, stored: Sidecar | None, scratch: Path) -> Plan:
        configured, lost = registry.resolve(self.settings.stages), {} if stored else self.job.fingerprints
        find = partial(video.find_results, self.unidentified, self.lease.asset_folder, was_lost=bool(lost))
        is_identity_unused = registry.BUILT_IN.keys() >= {*configured, *self.requested, *lost}  # a plugin may read it
        if is_identity_unused and self._with_retries(lambda: video.is_large_and_new(self.unidentified)):
            self._with_retries(video.download)
            video.identify_meanwhile(partial(self._with_retries, find))
            previous = None
        else:
            previous = self._with_retries(find)
        planner = Planner(self.archive, self.job, self.role, configured, self.requested, self.force, lost, scratch)
        return self._with_retries(lambda: planner.plan(previous))

    def _run_stages(self, plan: Plan, video: Recognition, publisher: Publisher, scratch: Path) -> Sidecar:
        """Run the plan's stages, and store the results of each while the next one runs."""
        if plan.earlier and not plan.stages:
            return plan.earlier.model_copy(update={"pending_stages": plan.later})
        file = self._with_retries(video.fetch) if registry.needs_video(plan.stages, plan.earlier) else None
        overlap = len(self.job.tries) == 1 and not self.job.faults  # a model's crash mustn't cost the shots twice
        source, folder = video.source.model_copy(), self.lease.asset_folder
        task = Annotate(plan.stages, source, plan.base, file, scratch, folder, plan.later, overlap)

        def store(checkpoint: Checkpoint) -> None:
            self._store(Sidecar.model_validate_json(checkpoint.sidecar_json), plan, video, publisher, scratch)

        def check() -> None:
            self.check()
            checkpoints.check()

        with Checkpoints(store, lambda last: self._with_retries(partial(store, last), storing=True)) as checkpoints:
            return self.models.annotate(task, check, checkpoints.add)

    def _store(self, sidecar: Sidecar, plan: Plan, video: Recognition, publisher: Publisher, scratch: Path) -> None:
        """Complete the results so far, and publish them or save them as a draft."""
        sidecar.source = video.identified_source()
        if plan.earlier and not plan.base:
            _keep_plugin_labels(plan.earlier, sidecar)
        for name in sidecar.provenance.stages.keys() & sidecar.pending_stages:
            sidecar.provenance.stages[name].fingerprint = ""  # its old results stay, but are out of date
        lines = plan.earlier.transcript if plan.earlier else []
        apply_subtitle_files(sidecar, self.videos, self.subtitle_files, lines, scratch)
        if sidecar.pending_stages and plan.is_draft:
            publisher.save_draft(sidecar)
        else:
            publisher.publish(sidecar)
            if sidecar.pending_stages:
                record_change(self.archive, "partial", self.entry.key)
        self.stages_run = [name for name in plan.stages if name not in sidecar.pending_stages]

    def _with_retries(self, action: Callable[[], Result], *, storing: bool = False) -> Result:
        def checked() -> Result:
            self._check_while_storing() if storing else self.check()
            return action()

        pause_s = self.settings.lease_s / 3
        return retry_store_errors(checked, for_s=self.outage_wait_s, longest_pause_s=pause_s, stopping=self.stopping)


def _keep_plugin_labels(previous: Sidecar, sidecar: Sidecar) -> None:
    """Carry over, as out of date, the labels of plugins that haven't run again after the shots stage."""
    for name, run in previous.provenance.stages.items():
        labels = [label for label in previous.labels if label.stage == name]
        if labels and name not in sidecar.provenance.stages:
            sidecar.labels += labels
            sidecar.provenance.stages[name] = run.model_copy(update={"fingerprint": ""})
