"""The interface of shot detectors, and the scoring of their boundaries against labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # height, width, RGB


class DownscaledFrame(NamedTuple):
    """Two small RGB copies of a frame. Only keyframes are converted at a larger size."""

    time_s: float
    small: Pixels  # 192×128, which still shows blur and lettering
    tiny: Pixels  # 48×32, for the network
    skipped: bool = False  # not decoded: the pixels are those of the frame before


@dataclass(frozen=True, slots=True)
class Boundary:
    """A transition over frames `first` to `end` (exclusive). For a cut, both are the new shot's first frame."""

    first: int
    end: int

    @property
    def gradual(self) -> bool:
        return self.end > self.first


class Detector(Protocol):
    """Takes every frame in order and returns boundaries in order, some frames late."""

    def push(self, downscaled: DownscaledFrame) -> list[Boundary]: ...

    def finish(self) -> list[Boundary]: ...

    @property
    def settled(self) -> int:
        """The frame before which no further boundary can begin."""


@dataclass(frozen=True, slots=True)
class DetectionCounts:
    """True positives, false positives and false negatives."""

    hits: int = 0
    false: int = 0
    missed: int = 0

    def __add__(self, other: "DetectionCounts") -> "DetectionCounts":
        return DetectionCounts(self.hits + other.hits, self.false + other.false, self.missed + other.missed)

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(2 * self.hits + self.false + self.missed, 1)


def match_boundaries(found: Iterable[float], spans: Sequence[tuple[float, float]], tolerance: float) -> DetectionCounts:
    """Count a boundary within a labelled span ± `tolerance` as a hit, and a second one there as false."""
    unmatched, false = sorted(spans), 0
    for moment in sorted(found):
        span = next((span for span in unmatched if span[0] - tolerance <= moment <= span[1] + tolerance), None)
        if span is None:
            false += 1
        else:
            unmatched.remove(span)
    return DetectionCounts(len(spans) - len(unmatched), false, len(unmatched))
