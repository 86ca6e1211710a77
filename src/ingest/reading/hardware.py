"""Open a GPU or another of FFmpeg's devices for decoding."""

import logging

import av
from av.codec.hwaccel import HWAccel

logger = logging.getLogger(__name__)


def open_device(name: str) -> HWAccel | None:
    """Open a device such as `cuda` or `cuda:1`. Return None, for software, if it is unnamed or missing."""
    if not name:
        return None
    kind, _, device = name.partition(":")
    try:
        accelerator = HWAccel(kind.lower(), device or None)
        if av.CodecContext.create("h264", "r", accelerator).is_hwaccel:
            return accelerator
        reason = "PyAV's FFmpeg can't decode on it"
    except (ValueError, av.FFmpegError) as error:
        reason = str(error)
    logger.warning("decoding in software", extra={"hwaccel": name, "reason": reason})
    return None
