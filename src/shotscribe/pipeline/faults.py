"""Decides whether an exception in a stage is the machine's fault, and records a failed stage in the sidecar."""

import errno
import re
import shutil
from pathlib import Path

from archive.sidecar import Sidecar
from captioner.errors import DeviceError, ModelError
from shotscribe.errors import MachineFault, ResourceFault
from shotscribe.pipeline.plugins import PluginError

DISK_ERRNOS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.ESTALE}
SHORTAGE_ERRNOS = {errno.EMFILE, errno.ENFILE, errno.EAGAIN}  # of files or threads
FULL_DISK_BYTES = 1 << 20
# torch raises a plain RuntimeError for all of these.
RESOURCE_MESSAGE = re.compile(r"DefaultCPUAllocator|out of memory|cuda|cudnn|cublas|cufft|nvrtc|\bMPS\b", re.IGNORECASE)
FAILED = "failed: "  # follows the stage's name in a warning


def machine_fault(error: BaseException, scratch: Path) -> MachineFault | None:
    """Return the fault of this machine that `error` shows, or None if the stage or the video is to blame."""
    code = error.errno if isinstance(error, OSError) else None
    message = str(error) if isinstance(error, RuntimeError) else ""
    if isinstance(error, MemoryError | DeviceError) or code == errno.ENOMEM or RESOURCE_MESSAGE.search(message):
        return ResourceFault(describe(error))
    if isinstance(error, ModelError) or code in DISK_ERRNOS | SHORTAGE_ERRNOS or "can't start new thread" in message:
        return MachineFault(describe(error))
    disk_is_full = shutil.disk_usage(scratch).free < FULL_DISK_BYTES  # not every encoder passes ENOSPC on
    return MachineFault(describe(error)) if disk_is_full else None


def describe(error: BaseException) -> str:
    """Return an exception's message, with its type unless the message was written for users."""
    if isinstance(error, DeviceError | ModelError | PluginError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def stage_failures(sidecar: Sidecar) -> dict[str, str]:
    """Return the warning of each stage whose last run failed, by the stage's name."""
    matches = (re.match(rf"([\w-]+): {FAILED}", warning) for warning in sidecar.warnings)
    return {match[1]: match.string for match in matches if match}
