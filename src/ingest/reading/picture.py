"""Render a decoded frame as a player shows it: deinterlaced, with square pixels, upright and in SDR."""

import math
import struct
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Self

import numpy as np
from av.sidedata.sidedata import Type
from av.video.frame import VideoFrame
from av.video.reformatter import Interpolation, VideoReformatter
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ingest.reading.colour import Scalers, shrink_to_rgb, to_rgb
from ingest.reading.filters import deinterlace
from ingest.reading.planes import subsample_rows

_HD_ROWS = 720
_MIN_DEINTERLACED_SIDE = 16  # the filter needs four rows and columns of chroma
_KEYFRAME_INTERPOLATION = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


@dataclass(frozen=True, slots=True)
class Orientation:
    """How a stored frame is turned for display: mirrored left to right first, then rotated."""

    mirrored: bool = False
    clockwise_deg: int = 0

    @classmethod
    def of(cls, frame: VideoFrame) -> Self:
        """Read the orientation from a frame's display matrix."""
        matrix = frame.side_data.get(Type.DISPLAYMATRIX)
        if matrix is None:
            return cls()
        a, b, _, c, d, *_ = struct.unpack("9i", bytes(matrix))  # shown x = a·x + c·y, shown y = b·x + d·y
        return cls(a * d < b * c, round(math.degrees(math.atan2(-c, d))) % 360)

    @property
    def sideways(self) -> bool:
        return self.clockwise_deg in (90, 270)

    def apply(self, image: Image.Image) -> Image.Image:
        image = ImageOps.mirror(image) if self.mirrored else image
        if not self.clockwise_deg:
            return image  # `rotate` would copy it
        return image.rotate(-self.clockwise_deg, Image.Resampling.BICUBIC, expand=self.sideways)


@dataclass(frozen=True, slots=True)
class Picture:
    """A decoded frame and how to display it. Nothing is converted until pixels are asked for."""

    decoded: VideoFrame
    pixel_aspect: Fraction
    orientation: Orientation
    interlaced: bool = False  # as flagged; unflagged combing is found from the pixels

    @property
    def size(self) -> tuple[int, int]:
        """The displayed width and height in pixels."""
        width, height = self._unrotated_size
        return (height, width) if self.orientation.sideways else (width, height)

    def thumbnail(self, size: tuple[int, int], scalers: Scalers) -> NDArray[np.uint8]:
        """Scale the whole frame to `size`, ignoring aspect and rotation, to compare it with its neighbours."""
        is_hd = self.decoded.height >= _HD_ROWS  # a few of its rows scale faster, to nearly the same thumbnail
        return shrink_to_rgb(subsample_rows(self.decoded, 2 * size[1]) if is_hd else self.decoded, size, scalers)

    def image(self, long_side: int) -> Image.Image:
        """Render the displayed frame, scaled down to at most `long_side` pixels."""
        width, height = self._unrotated_size
        scale = min(long_side / max(width, height), 1)
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        frame = self.decoded
        if min(frame.width, frame.height) >= _MIN_DEINTERLACED_SIDE and (self.interlaced or _is_combed(frame)):
            frame = deinterlace(frame)
        return self.orientation.apply(Image.fromarray(to_rgb(frame, size, VideoReformatter(), _KEYFRAME_INTERPOLATION)))

    @property
    def _unrotated_size(self) -> tuple[int, int]:
        return _stretch(self.decoded.width, *self.pixel_aspect.as_integer_ratio()), self.decoded.height


@lru_cache(maxsize=16)
def _stretch(width: int, numerator: int, denominator: int) -> int:
    return max(round(Fraction(width * numerator, denominator)), 1)


def _is_combed(frame: VideoFrame) -> bool:
    """Whether rows differ more from the next row than from the one after. Captures often lack the interlace flag."""
    columns = to_rgb(frame, (64, frame.height), VideoReformatter(), Interpolation.POINT)[..., 1].astype(np.int16)
    return bool(np.abs(columns[1:] - columns[:-1]).mean() > 1.1 * np.abs(columns[2:] - columns[:-2]).mean() + 0.2)
