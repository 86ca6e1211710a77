"""What the concepts stage stores of a keyframe. The captions stage returns it too, which saves an encoder pass."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from archive.sidecar import Box, Keyframe
from shotscribe.pipeline.boxes import in_frame

if TYPE_CHECKING:
    from captioner.results import ConceptsAndVector, Description

CROP_ASPECTS = {"9:16": 9 / 16, "1:1": 1.0}


@dataclass(frozen=True)
class KeyframeAnalysis:
    """A keyframe's concepts and search vector, how clear its subject is, and its best crops by aspect ratio."""

    contents: "ConceptsAndVector"
    focus: float
    crops: dict[str, Box]


def analyse_keyframe(
    description: "Description", keyframe: Keyframe, picture_size: tuple[int, int]
) -> KeyframeAnalysis | None:
    from captioner.composition import best_crop, focus

    if not (description.contents and description.saliency):
        return None
    width, height = picture_size
    crops = {
        name: in_frame(best_crop(description.saliency, width / height, aspect), keyframe.picture_box)
        for name, aspect in CROP_ASPECTS.items()
    }
    return KeyframeAnalysis(description.contents, focus(description.saliency), crops)
