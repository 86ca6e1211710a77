"""Runs stages on one video, inside the model process, and decides whose fault each failure is."""

import errno
import logging
import shutil
import time
from collections.abc import Callable

from archive.sidecar import Sidecar, StageRun
from captioner.errors import DeviceError, ModelError
from shotscribe.errors import BadVideo, Crash, MachineFault, OutOfMemory
from shotscribe.pipeline.base import Stage, StageContext
from shotscribe.pipeline.process.messages import Annotate, Progress
from shotscribe.pipeline.registry import Shots, create
from shotscribe.settings import Settings

DISK_ERRNOS = {errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.ESTALE}
SHORTAGE_ERRNOS = {errno.EMFILE, errno.ENFILE, errno.EAGAIN}  # of files or threads
FULL_DISK_BYTES = 1 << 20

logger = logging.getLogger(__name__)


class Pipeline:
    def __init__(self, settings: Settings, report: Callable[[Progress], None]) -> None:
        self._settings = settings
        self._report = report
        self._loaded: dict[str, tuple[Stage, str]] = {}

    def load(self, name: str) -> tuple[Stage, str]:
        """The stage, and the fingerprint of what it loaded, whatever becomes of those files later."""
        if name not in self._loaded:
            self._report(Progress(name, loading=True))
            try:
                stage = create(name, self._settings)
                stage.load()
                self._loaded[name] = stage, stage.fingerprint()
            except Exception as error:
                raise MachineFault(f"can't load the {name} stage: {_describe(error)}") from error
        return self._loaded[name]

    def annotate(self, task: Annotate) -> Sidecar:
        def progress(position_s: float) -> None:
            self._report(Progress(context.stage, position_s))

        context = StageContext(task.source, task.video, task.scratch, task.asset_folder, progress)
        if task.previous:
            context.sidecar = task.previous
        for context.stage in task.stages:
            if context.stage == Shots.name:
                self._run(context)
            else:
                self._run_or_warn(context)
        return context.sidecar

    def _run_or_warn(self, context: StageContext) -> None:
        before = context.sidecar.model_copy(deep=True)
        _forget_warnings(context)
        try:
            self._run(context)
        except (Crash, BadVideo) as error:
            context.sidecar = before
            _forget_warnings(context)
            context.warn(f"failed: {error}")
            if kept := before.provenance.stages.get(context.stage):
                kept.fingerprint = ""  # its earlier results stay, but it is due whatever the settings

    def _run(self, context: StageContext) -> None:
        stage, fingerprint = self.load(context.stage)
        context.progress(0)
        started = time.monotonic()
        try:
            stage.run(context)
            run = StageRun(fingerprint=fingerprint, elapsed_s=round(time.monotonic() - started, 3))
            context.sidecar.provenance.stages[context.stage] = run
            context.sidecar = _checked(context)
        except (BadVideo, MachineFault):
            raise
        except Exception as error:
            if _is_want_of_memory(error):
                raise OutOfMemory(_describe(error)) from error
            if _is_machine_fault(error, context):
                raise MachineFault(_describe(error)) from error
            logger.info("a stage raised", exc_info=True, extra={"key": context.source.key, "stage": context.stage})
            raise Crash(_describe(error)) from error


def _checked(context: StageContext) -> Sidecar:
    """Assignments aren't validated, and a sidecar that won't open again must never be stored."""
    sidecar = Sidecar.model_validate_json(context.sidecar.model_dump_json())
    for asset in sidecar.assets():
        context.file(asset).stat()
    return sidecar


def _forget_warnings(context: StageContext) -> None:
    context.sidecar.warnings = [text for text in context.sidecar.warnings if not text.startswith(f"{context.stage}: ")]


def _is_want_of_memory(error: Exception) -> bool:
    if isinstance(error, RuntimeError):  # torch raises nothing more precise
        return "DefaultCPUAllocator" in str(error)
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM)


def _is_machine_fault(error: Exception, context: StageContext) -> bool:
    if isinstance(error, DeviceError | ModelError):
        return True
    if isinstance(error, OSError) and error.errno in DISK_ERRNOS | SHORTAGE_ERRNOS:
        return True
    if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
        return True
    return shutil.disk_usage(context.scratch).free < FULL_DISK_BYTES  # not every encoder passes ENOSPC on


def _describe(error: Exception) -> str:
    if isinstance(error, DeviceError | ModelError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")
