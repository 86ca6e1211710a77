"""The interface of shot detectors, and the scoring of their boundaries against labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ingest.downscaled import DownscaledFrame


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
