"""What every shot detector gives, and how detections are scored against labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # height, width, RGB


class Glimpse(NamedTuple):
    """All that is converted of most frames."""

    time_s: float
    small: Pixels  # 192×128, which still shows blur and lettering
    tiny: Pixels  # 48×32, for the network
    skipped: bool = False  # not decoded: the pixels are those of the frame before


@dataclass(frozen=True, slots=True)
class Boundary:
    """Frames `first` to `end` (exclusive) belong to neither shot. For a cut there are none: both are its frame."""

    first: int
    end: int

    @property
    def gradual(self) -> bool:
        return self.end > self.first


class Detector(Protocol):
    """Takes every frame in order and returns boundaries in order, some frames late."""

    def push(self, glimpse: Glimpse) -> list[Boundary]: ...

    def finish(self) -> list[Boundary]: ...

    @property
    def settled(self) -> int:
        """No boundary still to come begins before this frame."""


@dataclass(frozen=True, slots=True)
class Tally:
    hits: int = 0
    false: int = 0
    missed: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.hits + other.hits, self.false + other.false, self.missed + other.missed)

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(2 * self.hits + self.false + self.missed, 1)


def tally(found: Iterable[float], spans: Sequence[tuple[float, float]], tolerance: float) -> Tally:
    """A boundary within a labelled span ± `tolerance` is a hit; a second one there is false."""
    unmatched, false = sorted(spans), 0
    for moment in sorted(found):
        span = next((span for span in unmatched if span[0] - tolerance <= moment <= span[1] + tolerance), None)
        if span is None:
            false += 1
        else:
            unmatched.remove(span)
    return Tally(len(spans) - len(unmatched), false, len(unmatched))
