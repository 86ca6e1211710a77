"""Make a frame smaller in its own pixel format, which leaves FFmpeg's much slower scaler less to read."""

from typing import cast

import cv2
import numpy as np
from av.video.frame import VideoFrame
from av.video.plane import VideoPlane
from numpy.typing import NDArray


def subsample_rows(frame: VideoFrame, height: int) -> VideoFrame:
    """Keep `height` evenly spaced rows. A frame with a palette or a Bayer pattern is left whole."""
    if frame.format.has_palette or frame.format.is_bayer:
        return frame
    thin = _blank_like(frame, frame.width, height)
    for source, target in zip(map(_rows, frame.planes), map(_rows, thin.planes), strict=True):
        chosen = (2 * np.arange(len(target)) + 1) * len(source) // (2 * len(target))
        if source.shape[1] == target.shape[1]:
            source.take(chosen, axis=0, out=target, mode="clip")  # in one copy, and without the GIL
        else:  # each has padding of its own
            width = min(source.shape[1], target.shape[1])
            target[:, :width] = source[chosen, :width]
    return thin


def halve(frame: VideoFrame) -> VideoFrame:
    """Average each 2×2 pixels of planar YUV. A frame that is big-endian or has a plane of odd size is left whole."""
    planes, layout = frame.planes, frame.format
    if layout.is_big_endian or any(plane.width % 2 or plane.height % 2 for plane in planes):
        return frame
    half = _blank_like(frame, frame.width // 2, frame.height // 2)
    sample = "uint8" if layout.components[0].bits <= 8 else "uint16"
    for pair in zip(planes, half.planes, strict=True):
        source, target = (_rows(plane).view(sample)[:, : plane.width] for plane in pair)
        cv2.resize(source, target.shape[::-1], target, interpolation=cv2.INTER_AREA)
    return half


def _blank_like(frame: VideoFrame, width: int, height: int) -> VideoFrame:
    blank = VideoFrame(width, height, frame.format.name)
    blank.colorspace, blank.color_range = frame.colorspace, frame.color_range
    blank.color_trc, blank.color_primaries = frame.color_trc, frame.color_primaries
    return blank


def _rows(plane: VideoPlane) -> NDArray[np.uint8]:
    rows = np.frombuffer(cast(bytes, plane), np.uint8).reshape(plane.height, -1)
    return rows if plane.line_size > 0 else rows[::-1]
