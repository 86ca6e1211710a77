"""Reads captions from COCO's JSON, Karpathy's split file, Flickr's token file, or a spreadsheet."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from captioner.data.files import parsing, read_text
from captioner.data.spreadsheet import read_pairs
from captioner.errors import InputError

Role = Literal["train", "val", "test"]
KARPATHY_SPLITS = {"train": {"train", "restval"}, "val": {"val"}, "test": {"test"}}

_TOKEN_LINE = re.compile(r"\s*(.+?\.\w+(?:\.\d)?)#\d+\s+([^\t]*)\s*")  # 1000268201_693b08cb0e.jpg#0 <tab> A child…


@dataclass(frozen=True)
class CaptionedImage:
    """An image's name and its reference captions."""

    id: str  # what a results file calls it: COCO's number, or else the file name
    file_name: str
    captions: tuple[str, ...]


def read_captions(path: Path, role: Role) -> list[CaptionedImage]:
    """Read the images that have a caption. `role` picks the split of Karpathy's file, which holds all three."""
    text = read_text(path)
    if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
        with parsing(path, "captions in COCO's or Karpathy's format"):
            stored = json.loads(text)
            images = _from_karpathy(stored, role) if "sentences" in stored["images"][0] else _from_coco(stored)
    elif _TOKEN_LINE.match(text):
        images = _from_pairs(_token_pairs(text, path))
    else:
        images = _from_pairs(read_pairs(text, path))
    if not (captioned := [image for image in images if image.captions]):
        raise InputError(f"{path}: holds no captions to {role} on")
    return captioned


def read_results(path: Path) -> dict[str, str]:
    """Read COCO's results format, as one caption for each image id."""
    results = {}
    with parsing(path, 'a list of {"image_id", "caption"}'):
        for result in json.loads(read_text(path)):
            if (image := str(result["image_id"])) in results:
                raise InputError(f"{path}: image {image} has two captions, and only one can be scored")
            results[image] = result["caption"].strip()
    if not results:
        raise InputError(f"{path}: holds no results")
    return results


def _from_coco(stored: dict[str, Any]) -> list[CaptionedImage]:
    captions = defaultdict(list)
    for annotation in stored["annotations"]:
        captions[str(annotation["image_id"])].append(annotation["caption"])
    images = [_image(image["id"], image.get("file_name", ""), captions[str(image["id"])]) for image in stored["images"]]
    if unlisted := captions.keys() - {image.id for image in images}:
        raise ValueError(f'a caption belongs to image {min(unlisted)}, which "images" does not list')
    return images


def _from_karpathy(stored: dict[str, Any], role: Role) -> list[CaptionedImage]:
    return [
        _image(
            image.get("cocoid", image["filename"]),
            str(Path(image.get("filepath", ""), image["filename"])),
            [sentence["raw"] for sentence in image["sentences"]],
        )
        for image in stored["images"]
        if image["split"] in KARPATHY_SPLITS[role]
    ]


def _token_pairs(text: str, path: Path) -> Iterable[tuple[str, str]]:
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        if match := _TOKEN_LINE.fullmatch(line):
            yield match[1], match[2]
        elif line.strip():
            raise InputError(f"{path}, line {number}: expected `name.jpg#0`, a tab and a caption, not {line!r}")


def _from_pairs(pairs: Iterable[tuple[str, str]]) -> list[CaptionedImage]:
    captions = defaultdict(list)
    for file_name, caption in pairs:
        captions[file_name].append(caption)
    return [_image(file_name, file_name, texts) for file_name, texts in captions.items()]


def _image(image_id: object, file_name: str, captions: Iterable[str | None]) -> CaptionedImage:
    cleaned = (" ".join(caption.split()) for caption in captions if caption)
    return CaptionedImage(str(image_id), file_name.strip(), tuple(filter(None, cleaned)))
