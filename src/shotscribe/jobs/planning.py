"""Works out which stages an attempt runs, and what they build on."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from archive.assets import find_damaged_assets
from archive.carry_over import download_assets
from archive.jobs.record import Job
from archive.library import Archive
from archive.repair import discard_assets
from archive.sidecar import Sidecar
from shotscribe.jobs.roles import Role
from shotscribe.pipeline import registry
from shotscribe.pipeline.faults import stage_failures

SHOTS = registry.Shots.name


@dataclass(frozen=True)
class Plan:
    stages: list[str]  # for this worker
    later: list[str]  # for one that runs models
    earlier: Sidecar | None  # the latest results for this content
    is_draft: bool  # the results have less than the video's sidecar, until every stage has run

    @property
    def base(self) -> Sidecar | None:
        """The results that the stages build on."""
        return None if SHOTS in self.stages else self.earlier


@dataclass(frozen=True)
class Planner:
    archive: Archive
    job: Job
    role: Role
    configured: list[str]
    requested: dict[str, str]  # the fingerprints that an existing sidecar is to be brought to
    force: bool  # rerun the requested stages even where they are current
    lost: Collection[str]  # the stages of a sidecar that is damaged or missing
    scratch: Path

    def plan(self, previous: Sidecar | None) -> Plan:
        """Plan from the `previous` sidecar of this content. The assets to build on are fetched into `scratch`."""
        draft = self._read_draft() if previous else None
        earlier = draft or previous
        if previous and earlier:
            names = self._stages_after(earlier, {*self.job.fingerprints, *previous.provenance.stages})
        else:
            installed = [name for name in self.lost if name in registry.stage_classes(self.lost)]
            names = registry.resolve([*self.configured, *self.requested, *installed])
        # A worker for models hands nothing back, and decodes in the rare case that it finds a keyframe missing.
        own = self.role.share_of(names) if self.role == Role.DECODE else names
        is_draft = previous is not None and (draft is not None or SHOTS in names)
        return Plan(own, names[len(own) :], earlier, is_draft)

    def _stages_after(self, earlier: Sidecar, held: Collection[str]) -> list[str]:
        """Return the stages to run. A pending stage is dropped if it isn't configured and the video never `held` it."""
        again = [name for name in stage_failures(earlier) if name in self.configured]
        again += [name for name in earlier.pending_stages if name in self.configured or name in held]
        names = self._outdated(earlier, again)
        builds_on_assets = names and self.role != Role.DECODE
        if SHOTS in names or not (builds_on_assets or self.job.damaged or self.job.draft):
            return names
        download_assets(self.archive, earlier.assets(), self.scratch)
        damaged = find_damaged_assets(earlier, self.scratch).keys() | self.job.damaged.keys()
        return self._outdated(earlier, again + discard_assets(earlier, damaged))

    def _outdated(self, earlier: Sidecar, again: list[str]) -> list[str]:
        stored = dict.fromkeys(earlier.provenance.stages, "") if self.force else earlier.fingerprints()
        return registry.outdated(stored, self.requested | dict.fromkeys(again, "any"))

    def _read_draft(self) -> Sidecar | None:
        with suppress(ValidationError):
            if self.job.draft and (blob := self.archive.annotations.read(self.job.draft)):
                draft = Sidecar.model_validate_json(blob.data)
                # The first release passes a draft's name on to the record of the video's next version.
                return draft if draft.source.version == self.job.version else None
        return None
