"""Section 4's object importance: size and attention."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from captioner.analysis.inputs.corpus import AnnotatedImage
from captioner.analysis.inputs.instances import Mask
from captioner.data.fixations import FixatedImage
from captioner.progress import with_progress

MAX_CHANCE_POINTS = 20_000

Points = NDArray[np.float64]  # [N, 2]: x and y in 0–1, so that the files' scales don't matter


@dataclass(frozen=True)
class ObjectImportance:
    """A mask's share of the image's area (`size`) and of its fixations (`attention`)."""

    size: float
    attention: float
    chance: float | None  # the attention that other images' fixations give the mask: its size and place alone


@dataclass(frozen=True)
class CategoryPresence:
    """The instances of one category in one image. A noun refers to all of them together."""

    together: ObjectImportance
    instances: Sequence[ObjectImportance]

    @property
    def is_fixated(self) -> bool:
        return self.together.attention > 0  # section 5: "if any of the corresponding masks is fixated"


ObjectsByCategory = dict[str, CategoryPresence]


def measure_objects(images: Sequence[AnnotatedImage]) -> list[ObjectsByCategory]:
    """Measure the size and attention of every category in each image."""
    places = [normalised_points(annotated.fixations) for annotated in images]
    owners = np.repeat(np.arange(len(images)), list(map(len, places)))
    pooled = np.random.default_rng(0).permutation(len(owners))[:MAX_CHANCE_POINTS]
    pool, owners = np.concatenate(places)[pooled], owners[pooled]
    objects = []
    for number, annotated in enumerate(with_progress(images, "Masks")):
        group, others = places[number], pool[owners != number]
        objects.append(
            {name: _present(annotated.objects.masks(name), group, others) for name in annotated.objects.shapes}
        )
    return objects


def normalised_points(fixations: FixatedImage) -> Points:
    """Return the fixations as x and y in 0–1, [N, 2]."""
    return np.asarray((fixations.points + 0.5) / (fixations.width, fixations.height))


def _present(masks: Sequence[Mask], group: Points, others: Points) -> CategoryPresence:
    union = np.logical_or.reduce(masks)
    return CategoryPresence(_importance(union, group, others), [_importance(mask, group, others[:0]) for mask in masks])


def _importance(mask: Mask, group: Points, others: Points) -> ObjectImportance:
    size = np.count_nonzero(mask) / mask.size  # nos = area of object / area of image
    attention = _count_on(mask, group) / len(group)  # Eq. 1
    return ObjectImportance(float(size), attention, _count_on(mask, others) / len(others) if len(others) else None)


def _count_on(mask: Mask, places: Points) -> int:
    x, y = (places * mask.shape[::-1]).astype(int).T
    return int(np.count_nonzero(mask[y, x]))
