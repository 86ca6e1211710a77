"""Runs stages on one video, inside the model process, and decides whose fault each failure is."""

import errno
import logging
import shutil
import time
from collections.abc import Callable

from archive.sidecar import Sidecar, StageRun
from captioner.errors import DeviceError, ModelError
from worker.errors import BadVideo, Crash, MachineFault, OutOfMemory
from worker.models.messages import Annotate, Progress
from worker.settings import Settings
from worker.stages import STAGES, Shots
from worker.stages.base import Stage, Work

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
                stage = STAGES[name](self._settings)
                stage.load()
                self._loaded[name] = stage, stage.fingerprint()
            except Exception as error:
                raise MachineFault(f"can't load the {name} stage: {_describe(error)}") from error
        return self._loaded[name]

    def annotate(self, task: Annotate) -> Sidecar:
        def progress(position_s: float) -> None:
            self._report(Progress(work.stage, position_s))

        work = Work(task.source, task.video, task.scratch, task.asset_folder, progress)
        if task.previous:
            work.sidecar = task.previous
        for work.stage in task.stages:
            if work.stage == Shots.name:
                self._run(work)
            else:
                self._run_or_warn(work)
        return work.sidecar

    def _run_or_warn(self, work: Work) -> None:
        before = work.sidecar.model_copy(deep=True)
        _forget_warnings(work)
        try:
            self._run(work)
        except (Crash, BadVideo) as error:
            work.sidecar = before
            _forget_warnings(work)
            work.warn(f"failed: {error}")
            if kept := before.provenance.stages.get(work.stage):
                kept.fingerprint = ""  # its earlier results stay, but it is due whatever the settings

    def _run(self, work: Work) -> None:
        stage, fingerprint = self.load(work.stage)
        work.progress(0)
        started = time.monotonic()
        try:
            stage.run(work)
            run = StageRun(fingerprint=fingerprint, elapsed_s=round(time.monotonic() - started, 3))
            work.sidecar.provenance.stages[work.stage] = run
            work.sidecar = _checked(work)
        except (BadVideo, MachineFault):
            raise
        except Exception as error:
            if _is_want_of_memory(error):
                raise OutOfMemory(_describe(error)) from error
            if _is_machine_fault(error, work):
                raise MachineFault(_describe(error)) from error
            logger.info("a stage raised", exc_info=True, extra={"key": work.source.key, "stage": work.stage})
            raise Crash(_describe(error)) from error


def _checked(work: Work) -> Sidecar:
    """Assignments aren't validated, and a sidecar that won't open again must never be stored."""
    sidecar = Sidecar.model_validate_json(work.sidecar.model_dump_json())
    for asset in sidecar.assets():
        work.file(asset).stat()
    return sidecar


def _forget_warnings(work: Work) -> None:
    work.sidecar.warnings = [text for text in work.sidecar.warnings if not text.startswith(f"{work.stage}: ")]


def _is_want_of_memory(error: Exception) -> bool:
    if isinstance(error, RuntimeError):  # torch raises nothing more precise
        return "DefaultCPUAllocator" in str(error)
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM)


def _is_machine_fault(error: Exception, work: Work) -> bool:
    if isinstance(error, DeviceError | ModelError):
        return True
    if isinstance(error, OSError) and error.errno in DISK_ERRNOS | SHORTAGE_ERRNOS:
        return True
    if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
        return True
    return shutil.disk_usage(work.scratch).free < FULL_DISK_BYTES  # not every encoder passes ENOSPC on


def _describe(error: Exception) -> str:
    if isinstance(error, DeviceError | ModelError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")
