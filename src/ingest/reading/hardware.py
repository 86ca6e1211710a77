"""Decoding on a GPU or another of FFmpeg's devices."""

import logging

import av
from av.codec.hwaccel import HWAccel

logger = logging.getLogger(__name__)


def open_device(name: str) -> HWAccel | None:
    """`name` is like `cuda` or `cuda:1`. With no name, or no such device here, decoding is left to software."""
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
