"""Loads stages and runs them on one video, inside the model process."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from archive.sidecar import Sidecar, StageRun
from shotscribe.errors import BadVideo, Crash, MachineFault
from shotscribe.pipeline import faults, registry
from shotscribe.pipeline.base import Stage, StageContext
from shotscribe.pipeline.head_start import HeadStart, KeyframeStage
from shotscribe.pipeline.plugins import broken_plugin
from shotscribe.pipeline.process.messages import Annotate, Checkpoint, Progress
from shotscribe.pipeline.stages.scenes import Scenes
from shotscribe.settings import Settings

logger = logging.getLogger(__name__)


class StageExecutor:
    """Keeps stages loaded from one video to the next."""

    def __init__(self, settings: Settings, report: Callable[[Progress], None]) -> None:
        self._settings = settings
        self.report = report
        self.loading_s = 0.0  # in all, so far
        self._loaded: dict[str, tuple[Stage, str]] = {}

    def load(self, name: str) -> tuple[Stage, str]:
        """Return the loaded stage, and its fingerprint as of loading. Raises `MachineFault` for a built-in stage."""
        if name not in self._loaded:
            self.report(Progress(name, loading=True))
            started = time.monotonic()
            try:
                stage = registry.create(name, self._settings)
                stage.load()
                self._loaded[name] = stage, stage.fingerprint()
            except (Exception, SystemExit) as error:
                problem = f"can't load the {name} stage: {faults.describe(error)}"
                if name in registry.BUILT_IN:
                    raise MachineFault(problem) from error
                self._loaded[name] = broken_plugin(name, problem)(), ""
            self.loading_s += time.monotonic() - started
        return self._loaded[name]

    def annotate(self, task: Annotate, on_checkpoint: Callable[[Checkpoint], None] = lambda _: None) -> Sidecar:
        """Run the task's stages in order. Only a failure of the shots stage or of the machine raises."""
        return _VideoRun(self, task).run(on_checkpoint)


class _VideoRun:
    """Runs the stages on one video, and stops one stage's failure from spoiling the others."""

    def __init__(self, executor: StageExecutor, task: Annotate) -> None:
        self._executor, self._task = executor, task
        self._context = StageContext(task.source, task.video, task.scratch, task.asset_folder, self._progress)
        self._returned: dict[str, object] = {}
        self._head_start: HeadStart | None = None
        self._json = ""  # the sidecar as the last stage left it
        if task.previous:
            self._context.sidecar, self._json = task.previous, task.previous.model_dump_json()

    def run(self, on_checkpoint: Callable[[Checkpoint], None]) -> Sidecar:
        context, task = self._context, self._task
        try:
            for place, context.stage in enumerate(task.stages, start=1):
                pending = [*task.stages[place:], *task.later]
                if context.stage == registry.Shots.name:
                    self._begin_head_start(task.stages[place:])
                    self._run_stage(pending)
                else:
                    self._run_or_warn(pending)
                if pending:
                    on_checkpoint(Checkpoint(self._json))
        finally:
            self._end_head_start()
        if Scenes.name in task.later:  # so that its worker needn't download the video
            context.stage = Scenes.name
            with suppress(Exception):  # the stage tries again, and reports it
                Scenes.read_sound(context)
        return context.sidecar

    def _run_or_warn(self, pending: list[str]) -> None:
        context, name = self._context, self._context.stage
        # A stage that has never run may have warnings from what was read for it, and those stay.
        outdated = f"{name}: " if name in context.sidecar.provenance.stages else f"{name}: {faults.FAILED}"
        warnings = [text for text in context.sidecar.warnings if not text.startswith(outdated)]
        context.sidecar.warnings = list(warnings)
        context.sidecar.labels = [label for label in context.sidecar.labels if label.stage != name]
        try:
            self._run_stage(pending)
        except (Crash, BadVideo) as error:
            context.sidecar = before = Sidecar.model_validate_json(self._json)
            before.warnings, before.pending_stages = [*warnings, f"{name}: {faults.FAILED}{error}"], pending
            if kept := before.provenance.stages.get(name):
                kept.fingerprint = ""  # its earlier results stay, but are out of date whatever the settings
            self._json = before.model_dump_json()

    def _run_stage(self, pending: list[str]) -> None:
        context, name = self._context, self._context.stage
        stage, fingerprint = self._executor.load(name)
        context.received = {earlier: self._returned[earlier] for earlier in stage.receives if earlier in self._returned}
        context.progress(0)
        started = self._working_s()
        try:
            if name != registry.Shots.name:
                self._end_head_start()
            value = stage.run(context)
            elapsed_s = round(self._working_s() - started, 3)
            run = StageRun(fingerprint=fingerprint, elapsed_s=elapsed_s, models=stage.models())
            context.sidecar.provenance.stages[name], context.sidecar.pending_stages = run, pending
            self._validate_sidecar()
        except (BadVideo, MachineFault):
            raise
        except (Exception, SystemExit) as error:
            # A plugin that raises must never hold up the other stages, whatever the cause.
            if name in registry.BUILT_IN and (fault := faults.machine_fault(error, context.scratch)):
                raise fault from error
            logger.info("a stage raised", exc_info=True, extra={"key": context.source.key, "stage": name})
            raise Crash(faults.describe(error)) from error
        self._returned[name] = value

    def _validate_sidecar(self) -> None:
        """Check that the sidecar would open again and that its assets exist. Assignments to it aren't validated."""
        text = self._context.sidecar.model_dump_json()
        sidecar = Sidecar.model_validate_json(text)
        for asset in sidecar.assets():
            self._context.file(asset).stat()
        self._context.sidecar, self._json = sidecar, text

    def _begin_head_start(self, following: list[str]) -> None:
        if self._task.overlap and following and issubclass(registry.BUILT_IN.get(following[0], Stage), KeyframeStage):
            self._head_start = HeadStart(lambda: self._executor.load(following[0])[0], self._context)
            self._context.announce = self._head_start.add

    def _end_head_start(self) -> None:
        self._context.early_batches = self._head_start.finish() if self._head_start else {}
        self._head_start = None

    def _progress(self, position_s: float) -> None:
        self._executor.report(Progress(self._context.stage, position_s))

    def _working_s(self) -> float:
        """Read a clock that stands still while a stage loads, which may happen in the middle of the shots stage."""
        return time.monotonic() - self._executor.loading_s
