"""The facts that the header parsers return."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple


class Rectangle(NamedTuple):
    """Part of a frame, in stored pixels."""

    left: int
    top: int
    width: int
    height: int

    def crops(self, width: int, height: int) -> bool:
        """Whether this lies inside a frame of the given size, and is smaller."""
        fits = 0 <= self.left < self.left + self.width <= width and 0 <= self.top < self.top + self.height <= height
        return fits and (self.width, self.height) != (width, height)


@dataclass(frozen=True)
class TrackHeader:
    """What a wrapper states about one video track."""

    display_area: Rectangle | None = None
    pixel_aspect: Fraction | None = None  # only where FFmpeg's is wrong because it ignores `display_area`
    timecode_rate: Fraction | None = None  # frames a second that the timecode track counts
