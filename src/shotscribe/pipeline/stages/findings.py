"""What the concepts stage needs of a description. The captions stage leaves it behind, which saves a second pass."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from archive.sidecar import Box, Keyframe
from shotscribe.pipeline.boxes import in_frame

if TYPE_CHECKING:
    from captioner.results import Contents, Description

CROP_ASPECTS = {"9:16": 9 / 16, "1:1": 1.0}


@dataclass(frozen=True)
class Finding:
    contents: "Contents"
    focus: float
    crops: dict[str, Box]


def finding_of(description: "Description", keyframe: Keyframe, picture_size: tuple[int, int]) -> Finding | None:
    from captioner.composition import best_crop, focus

    if not (description.contents and description.saliency):
        return None
    width, height = picture_size
    crops = {
        name: in_frame(best_crop(description.saliency, width / height, aspect), keyframe.picture_box)
        for name, aspect in CROP_ASPECTS.items()
    }
    return Finding(description.contents, focus(description.saliency), crops)
