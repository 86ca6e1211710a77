"""Section 4's object importance: size and attention."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from captioner.analysis.inputs.corpus import Scene
from captioner.analysis.inputs.instances import Mask
from captioner.data.fixations import FixatedImage
from captioner.progress import tracked

MOST_CHANCE_POINTS = 20_000

Places = NDArray[np.float64]  # [N, 2]: x and y in 0–1, so that the files' scales don't matter


@dataclass(frozen=True)
class Importance:
    size: float
    attention: float
    chance: float | None  # the attention that other images' fixations give the mask: its size and place alone


@dataclass(frozen=True)
class Present:
    """A category in one image. A noun refers to all of its instances together."""

    together: Importance
    instances: Sequence[Importance]

    @property
    def is_fixated(self) -> bool:
        return self.together.attention > 0  # section 5: "if any of the corresponding masks is fixated"


Contents = dict[str, Present]


def measure(scenes: Sequence[Scene]) -> list[Contents]:
    places = [places_of(scene.fixations) for scene in scenes]
    owners = np.repeat(np.arange(len(scenes)), list(map(len, places)))
    pooled = np.random.default_rng(0).permutation(len(owners))[:MOST_CHANCE_POINTS]
    pool, owners = np.concatenate(places)[pooled], owners[pooled]
    contents = []
    for number, scene in enumerate(tracked(scenes, "Masks")):
        own, others = places[number], pool[owners != number]
        contents.append({name: _present(scene.objects.masks(name), own, others) for name in scene.objects.shapes})
    return contents


def places_of(fixations: FixatedImage) -> Places:
    return np.asarray((fixations.points + 0.5) / (fixations.width, fixations.height))


def _present(masks: Sequence[Mask], own: Places, others: Places) -> Present:
    union = np.logical_or.reduce(masks)
    return Present(_importance(union, own, others), [_importance(mask, own, others[:0]) for mask in masks])


def _importance(mask: Mask, own: Places, others: Places) -> Importance:
    size = np.count_nonzero(mask) / mask.size  # nos = area of object / area of image
    attention = _count_on(mask, own) / len(own)  # Eq. 1
    return Importance(float(size), attention, _count_on(mask, others) / len(others) if len(others) else None)


def _count_on(mask: Mask, places: Places) -> int:
    x, y = (places * mask.shape[::-1]).astype(int).T
    return int(np.count_nonzero(mask[y, x]))
