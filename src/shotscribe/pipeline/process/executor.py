"""Loads stages and runs them on one video, inside the model process."""

import logging
import time
from collections.abc import Callable

from archive.sidecar import Sidecar, StageRun
from shotscribe.errors import BadVideo, Crash, MachineFault
from shotscribe.pipeline import faults, registry
from shotscribe.pipeline.base import Stage, StageContext
from shotscribe.pipeline.plugins import broken_plugin
from shotscribe.pipeline.process.messages import Annotate, Progress
from shotscribe.settings import Settings

logger = logging.getLogger(__name__)


class StageExecutor:
    """Keeps stages loaded from one video to the next, and stops one stage's failure from spoiling the others."""

    def __init__(self, settings: Settings, report: Callable[[Progress], None]) -> None:
        self._settings = settings
        self._report = report
        self._loaded: dict[str, tuple[Stage, str]] = {}

    def load(self, name: str) -> tuple[Stage, str]:
        """Return the loaded stage, and its fingerprint as of loading. Raises `MachineFault` for a built-in stage."""
        if name not in self._loaded:
            self._report(Progress(name, loading=True))
            try:
                stage = registry.create(name, self._settings)
                stage.load()
                self._loaded[name] = stage, stage.fingerprint()
            except (Exception, SystemExit) as error:
                problem = f"can't load the {name} stage: {faults.describe(error)}"
                if name in registry.BUILT_IN:
                    raise MachineFault(problem) from error
                self._loaded[name] = broken_plugin(name, problem)(), ""
        return self._loaded[name]

    def annotate(self, task: Annotate) -> Sidecar:
        """Run the task's stages in order. Only a failure of the shots stage or of the machine raises."""

        def progress(position_s: float) -> None:
            self._report(Progress(context.stage, position_s))

        context = StageContext(task.source, task.video, task.scratch, task.asset_folder, progress)
        if task.previous:
            context.sidecar = task.previous
        returned: dict[str, object] = {}
        for context.stage in task.stages:
            if context.stage == registry.Shots.name:
                self._run(context, returned)
            else:
                self._run_or_warn(context, returned)
        return context.sidecar

    def _run_or_warn(self, context: StageContext, returned: dict[str, object]) -> None:
        name, sidecar = context.stage, context.sidecar
        sidecar.warnings = [text for text in sidecar.warnings if not text.startswith(f"{name}: ")]
        before = sidecar.model_copy(deep=True)
        sidecar.labels = [label for label in sidecar.labels if label.stage != name]
        try:
            self._run(context, returned)
        except (Crash, BadVideo) as error:
            context.sidecar = before
            before.warnings.append(f"{name}: {faults.FAILED}{error}")
            if kept := before.provenance.stages.get(name):
                kept.fingerprint = ""  # its earlier results stay, but are out of date whatever the settings

    def _run(self, context: StageContext, returned: dict[str, object]) -> None:
        name = context.stage
        stage, fingerprint = self.load(name)
        context.received = {earlier: returned[earlier] for earlier in stage.receives if earlier in returned}
        context.progress(0)
        started = time.monotonic()
        try:
            value = stage.run(context)
            elapsed_s = round(time.monotonic() - started, 3)
            run = StageRun(fingerprint=fingerprint, elapsed_s=elapsed_s, models=stage.models())
            context.sidecar.provenance.stages[name] = run
            context.sidecar = _validated_sidecar(context)
        except (BadVideo, MachineFault):
            raise
        except (Exception, SystemExit) as error:
            # A plugin that raises must never hold up the other stages, whatever the cause.
            if name in registry.BUILT_IN and (fault := faults.machine_fault(error, context.scratch)):
                raise fault from error
            logger.info("a stage raised", exc_info=True, extra={"key": context.source.key, "stage": name})
            raise Crash(faults.describe(error)) from error
        returned[name] = value


def _validated_sidecar(context: StageContext) -> Sidecar:
    """Check that the sidecar would open again and that its assets exist. Assignments to it aren't validated."""
    sidecar = Sidecar.model_validate_json(context.sidecar.model_dump_json())
    for asset in sidecar.assets():
        context.file(asset).stat()
    return sidecar
