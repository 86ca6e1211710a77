"""Convert a frame of any pixel format, range, matrix and transfer to 8-bit SDR RGB."""

from functools import cache
from typing import Literal, cast

import numpy as np
from av.video.frame import VideoFrame
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, Interpolation, VideoReformatter
from numpy.typing import NDArray

from ingest.reading.planes import halve

Hdr = Literal["pq", "hlg"]

REFERENCE_WHITE_NITS = 203  # ITU-R BT.2408: where SDR's white sits in an HDR picture
HLG_PEAK_NITS = 1000
TONE_MAP_KNEE = 0.65  # of reference white; brighter light is eased into what is left of SDR's range
_SUPPORTED_MATRICES = {1, 4, 5, 6, 7, 9}  # AVColorSpace: BT.709, FCC, BT.470BG, SMPTE 170M and 240M, BT.2020
_BT2020_TO_BT709 = np.array(  # ITU-R BT.2407
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)


class Scalers:
    """FFmpeg's contexts for `shrink_to_rgb`, which are slow to set up and so are kept from frame to frame."""

    def __init__(self) -> None:
        self.shrinking, self.converting = VideoReformatter(), VideoReformatter()


def hdr_kind(frame: VideoFrame) -> Hdr | None:
    """Return the frame's HDR transfer function, or None for SDR."""
    kinds: dict[int, Hdr] = {ColorTrc.SMPTE2084: "pq", ColorTrc.ARIB_STD_B67: "hlg"}
    return kinds.get(frame.color_trc)


def to_rgb(
    frame: VideoFrame, size: tuple[int, int], scaler: VideoReformatter, interpolation: Interpolation
) -> NDArray[np.uint8]:
    """Scale a frame to `size` (width, height), and return it as height × width × RGB."""
    hdr = hdr_kind(frame)
    wide = hdr is not None or frame.color_primaries == ColorPrimaries.BT2020
    # With full chroma, FFmpeg writes the same pixels three times as fast in planes, which PyAV then interleaves.
    layout = "rgb48le" if wide else "gbrp" if interpolation & Interpolation.FULL_CHR_H_INT else "rgb24"
    scaled = scaler.reformat(
        frame,
        *size,
        format=layout,
        src_colorspace=_assumed_matrix(frame, wide),
        interpolation=interpolation,
        threads=1,
    ).to_ndarray()
    if wide:
        return _to_sdr(cast(NDArray[np.uint16], scaled), hdr, frame.color_primaries != ColorPrimaries.BT709)
    if frame.color_range == ColorRange.MPEG and frame.format.name.startswith("gray"):  # the scaler takes grey as full
        return ((scaled.astype(np.float32) - 16) * (255 / 219)).round().clip(0, 255).astype(np.uint8)
    return cast(NDArray[np.uint8], scaled)


def shrink_to_rgb(frame: VideoFrame, size: tuple[int, int], scalers: Scalers) -> NDArray[np.uint8]:
    """Average a frame down to `size`. For ordinary YUV, scaling and then converting takes half the time of `to_rgb`."""
    is_wide = hdr_kind(frame) is not None or frame.color_primaries == ColorPrimaries.BT2020
    if is_wide or not frame.format.name.startswith("yuv4"):
        return to_rgb(frame, size, scalers.shrinking, Interpolation.AREA)
    half = halve(frame) if frame.width >= 2 * size[0] and frame.height >= 2 * size[1] else frame
    small = scalers.shrinking.reformat(half, *size, "yuv422p", interpolation=Interpolation.AREA, threads=1)
    rgb = scalers.converting.reformat(small, format="rgb24", src_colorspace=_assumed_matrix(frame, False), threads=1)
    return cast(NDArray[np.uint8], rgb.to_ndarray())


def _assumed_matrix(frame: VideoFrame, wide: bool) -> Colorspace | None:
    """Return the matrix that players assume for an untagged frame. FFmpeg's scaler takes BT.601 even for HD."""
    if frame.format.is_rgb or frame.colorspace in _SUPPORTED_MATRICES:
        return None
    if wide:
        return Colorspace.BT2020
    return Colorspace.ITU709 if frame.width >= 1280 or frame.height > 576 else Colorspace.ITU601


def _to_sdr(signal: NDArray[np.uint16], hdr: Hdr | None, bt2020: bool) -> NDArray[np.uint8]:
    """Convert 16-bit RGB to 8-bit BT.709, tone-mapping it if it is HDR."""
    light = _linear_light(hdr)[signal]
    if hdr == "hlg":  # scene light becomes display light: BT.2100's OOTF, with system gamma 1.2
        light *= (light @ _BT2020_LUMINANCE)[..., None] ** 0.2 * (HLG_PEAK_NITS / REFERENCE_WHITE_NITS)
    if bt2020:
        light = (light @ _BT2020_TO_BT709.T).clip(0)
    if hdr:
        peak = np.maximum(light.max(-1, keepdims=True), TONE_MAP_KNEE)  # one gain for the three channels keeps the hue
        light *= (TONE_MAP_KNEE + (1 - TONE_MAP_KNEE) * (peak - TONE_MAP_KNEE) / (peak + 1 - 2 * TONE_MAP_KNEE)) / peak
    return cast(NDArray[np.uint8], (light.clip(0, 1) ** (1 / 2.4) * 255 + 0.5).astype(np.uint8))


@cache
def _linear_light(hdr: Hdr | None) -> NDArray[np.float32]:
    """Tabulate linear light for each 16-bit signal value, by ITU-R BT.2100 for HDR and BT.1886 otherwise."""
    signal = np.linspace(0, 1, 65536)
    if hdr == "pq":
        root = signal ** (1 / 78.84375)
        nits = 10_000 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
        light = nits / REFERENCE_WHITE_NITS
    elif hdr == "hlg":
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    else:
        light = signal**2.4
    return np.asarray(light, np.float32)
