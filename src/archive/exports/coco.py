"""People's corrections as a data set for `captioner train`: a ZIP of COCO caption files and their images."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO
from zipfile import ZipFile

from archive import layout
from archive.annotated import AnnotatedVideo, ShotView
from archive.errors import InvalidInput
from archive.exports.base import Export
from archive.exports.pictures import as_jpeg, read_picture
from archive.sidecar import Box, Keyframe

if TYPE_CHECKING:
    from PIL.Image import Image

VALIDATION_SHARE = 0.1


@dataclass(frozen=True)
class _Example:
    image: dict[str, Any]
    captions: list[str]


def write(export: Export, file: BinaryIO) -> None:
    with ZipFile(file, "w") as bundle:
        examples = [example for video in export.videos for example in _add_images(video, export, bundle)]
        if not examples:
            raise InvalidInput("no caption of these videos has been corrected, so there is nothing to train on")
        # By video, so that near-identical frames seldom fall on both sides of the split.
        examples.sort(key=lambda example: example.image["file_name"])
        split = len(examples) - math.ceil(VALIDATION_SHARE * len(examples))
        for name, part in {"captions": examples, "train": examples[: split or 1], "val": examples[split:]}.items():
            bundle.writestr(f"{name}.json", json.dumps(_document(part), indent=1))


def _add_images(video: AnnotatedVideo, export: Export, bundle: ZipFile) -> Iterator[_Example]:
    """Add each corrected keyframe to the ZIP, and yield it with its captions."""
    for view in video.shots:
        for index, captions in _corrections(view).items():
            keyframe = None if index is None else view.shot.keyframes[index]
            picture = read_picture(export.links.archive, keyframe) if keyframe else None
            if keyframe is None or picture is None:
                cause = f"{keyframe.image} is missing or damaged" if keyframe else "its picture has gone"
                export.warn(f"{video.key}: a correction of shot {view.number} is left out, as {cause}")
                continue
            picture = _cropped(picture, keyframe.picture_box)
            image = _image(video.key, keyframe, picture)
            bundle.writestr(f"images/{image['file_name']}", as_jpeg(picture))
            yield _Example(image, captions)


def _corrections(view: ShotView) -> dict[int | None, list[str]]:
    """Group a shot's corrected captions by keyframe index. None collects those whose keyframe has gone.

    Where shots have merged, each caption goes with a keyframe from the span that its author saw.
    """
    captions: dict[int | None, list[str]] = {}
    for edit in view.edits.active:
        if edit.field == "caption":
            seen = [
                (abs(keyframe.time_s - edit.time_s), index)
                for index, keyframe in enumerate(view.shot.keyframes)
                if edit.start_s <= keyframe.time_s < edit.end_s
            ]
            captions.setdefault(min(seen)[1] if seen else None, []).extend(edit.values)
    return captions


def _cropped(picture: "Image", box: Box) -> "Image":
    """Crop away black bars, as is done before the model sees a keyframe."""
    x, y, width, height = box
    left, top = int(x * picture.width), int(y * picture.height)
    size = max(round(width * picture.width), 1), max(round(height * picture.height), 1)
    return picture.crop((left, top, left + size[0], top + size[1]))


def _image(key: str, keyframe: Keyframe, picture: "Image") -> dict[str, Any]:
    name = f"{layout.digest(key)[:16]}-{keyframe.frame:08}.jpg"
    image_id = int(layout.digest(name)[:13], 16)  # the same in every export, and exact in JavaScript
    size = {"width": picture.width, "height": picture.height}
    return {"id": image_id, "file_name": name, **size, "key": key, "time_s": keyframe.time_s}


def _document(examples: list[_Example]) -> dict[str, Any]:
    pairs = [(example.image["id"], caption) for example in examples for caption in example.captions]
    return {
        "info": {"description": "Captions corrected in shotscribe"},
        "licenses": [],
        "images": [example.image for example in examples],
        "annotations": [{"id": n, "image_id": image, "caption": text} for n, (image, text) in enumerate(pairs, 1)],
    }
