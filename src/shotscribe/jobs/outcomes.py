"""Says how an attempt ended, and enters that in the job record, the change feed and the log."""

import logging
from dataclasses import dataclass, field
from typing import Literal

from archive.changes import record_change
from archive.erase import remove_annotations
from archive.erased import erasures_of
from archive.errors import StoreError, UnusableObject
from archive.jobs.lease import LeaseLost
from archive.sidecar import Sidecar
from archive.subtitle_names import versions_by_name
from shotscribe.errors import BadVideo, Crash, Interrupted, MachineFault, ResourceFault
from shotscribe.jobs.attempt import Attempt
from shotscribe.jobs.recognition import Erased, check_source
from shotscribe.pipeline.faults import stage_failures

Kind = Literal["skipped", "done", "handed_over", "failed", "crashed", "interrupted", "machine_fault", "erased"]

logger = logging.getLogger("worker.runner")  # dashboards filter on this name
logger.addHandler(logging.NullHandler())  # a caller of the Python API gets outcomes, not log lines


@dataclass(frozen=True)
class Outcome:
    """How processing a video ended. If only some stages failed, it is "failed" and has a sidecar."""

    kind: Kind
    reason: str = ""
    sidecar: Sidecar | None = None
    stages_run: list[str] = field(default_factory=list)

    @property
    def stages_failed(self) -> list[str]:
        return [name for name in self.stages_run if self.sidecar and name in stage_failures(self.sidecar)]


def run_attempt(attempt: Attempt, *, forgive_resource_fault: bool) -> Outcome:
    """Run an attempt, and turn whatever ends it into an outcome."""
    try:
        sidecar = attempt.run()
    except (BadVideo, UnusableObject) as error:
        return Outcome("failed", str(error))
    except Erased as error:
        return Outcome("erased", str(error))
    except Crash as error:
        return Outcome("crashed", str(error), stages_run=attempt.stages_run)
    except Interrupted as error:
        return Outcome("interrupted", str(error))
    except LeaseLost:
        return Outcome("interrupted", "another worker has taken it over")
    except (ResourceFault, MemoryError) as error:
        reason = str(error) if isinstance(error, ResourceFault) else "MemoryError: the worker ran out of memory"
        return Outcome("machine_fault" if forgive_resource_fault else "crashed", reason)
    except (MachineFault, StoreError, OSError) as error:
        return Outcome("machine_fault", str(error))
    except Exception as error:  # a bug of ours, which mustn't be retried for ever either
        logger.exception("an attempt raised", extra={"key": attempt.entry.key})
        return Outcome("crashed", f"{type(error).__name__}: {error}")
    if sidecar.pending_stages:
        return Outcome("handed_over", "", sidecar, attempt.stages_run)
    if failures := [warning for name, warning in stage_failures(sidecar).items() if name in attempt.stages_run]:
        reason = f"its sidecar is written, but not every stage worked ({'; '.join(failures)})"
        return Outcome("failed", reason, sidecar, attempt.stages_run)
    return Outcome("done", "", sidecar, attempt.stages_run)


def record_outcome(outcome: Outcome, attempt: Attempt) -> Outcome:
    """End the lease with this outcome. Returns it as recorded: a last crash becomes a failure."""
    archive, lease = attempt.archive, attempt.lease
    job = archive.jobs.read(lease.key)
    if job and job.erased and outcome.kind != "erased" and erasures_of(archive, lease.key):
        remove_annotations(archive, lease.key)  # this attempt may have written after they were removed
        return Outcome("erased", "it was erased while it was being annotated")
    if outcome.kind in ("failed", "crashed") and not outcome.sidecar:
        try:
            check_source(attempt.videos, attempt.entry)
        except Interrupted as error:  # what failed may have been half of one version and half of the next
            outcome = Outcome("interrupted", str(error))
    if outcome.sidecar and outcome.kind == "handed_over":
        lease.hand_over(outcome.sidecar.pending_stages, versions_by_name(attempt.subtitle_files))
        return outcome
    # Changes come before the record, so that a crash repeats one and never loses one.
    if outcome.sidecar:
        record_change(archive, "annotated", lease.key)
    if outcome.kind == "failed":
        record_change(archive, "failed", lease.key)
    if sidecar := outcome.sidecar:
        lease.finish(
            sidecar.fingerprints(),
            outcome.reason,
            identified=sidecar.source.identity is not None,
            subtitle_files=versions_by_name(attempt.subtitle_files),
            sidecar_version=attempt.sidecar_version,
            ran_stages=bool(attempt.stages_run),
        )
    elif outcome.kind == "erased":
        lease.finish_as_erased()
    elif outcome.kind == "failed":
        lease.fail(outcome.reason)
    elif outcome.kind == "crashed":
        job = lease.fail_attempt(outcome.reason)
        if job and job.state == "failed":
            record_change(archive, "failed", lease.key)
            return Outcome("failed", job.reason)
    else:
        lease.release(outcome.reason if outcome.kind == "machine_fault" else "")
    return outcome


def log_outcome(key: str, outcome: Outcome, elapsed_s: float) -> None:
    facts: dict[str, object] = {"key": key, "elapsed_s": round(elapsed_s, 3)}
    if outcome.sidecar:
        facts |= {"shots": len(outcome.sidecar.shots), "stages": outcome.stages_run}
        facts |= {"warnings": outcome.sidecar.warnings} if outcome.sidecar.warnings else {}
    if outcome.kind not in ("done", "handed_over"):
        facts["reason"] = outcome.reason
    level = logging.INFO if outcome.kind in ("done", "handed_over", "interrupted", "erased") else logging.WARNING
    logger.log(level, outcome.kind, extra=facts)
