"""Reads files of captions, people's or a machine's, keyed by the names of their images."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from captioner.data.captions import CaptionedImage, read_captions, read_results
from captioner.data.files import read_text
from captioner.errors import InputError


@dataclass(frozen=True)
class CaptionFile:
    """One file's captions, by image name."""

    path: Path
    kind: Literal["human", "machine"]
    by_name: dict[str, list[str]]


def read_caption_files(paths: Sequence[Path], instance_names: Mapping[str, str]) -> list[CaptionFile]:
    """Read the files, people's first. A result's id is looked up in the references, or else the instances."""
    references = {path: read_captions(path, "test") for path in paths if not read_text(path).lstrip().startswith("[")}
    human = [CaptionFile(path, "human", _by_name(path, images, instance_names)) for path, images in references.items()]
    numberings = [{image.id: image.file_name for image in images if image.file_name} for images in references.values()]
    results = [path for path in dict.fromkeys(paths) if path not in references]
    return [*human, *(_read_machine(path, [*numberings, instance_names]) for path in results)]


def _by_name(path: Path, images: Sequence[CaptionedImage], instance_names: Mapping[str, str]) -> dict[str, list[str]]:
    captions: dict[str, list[str]] = defaultdict(list)
    for image in images:
        if not (name := image.file_name or instance_names.get(image.id)):
            raise InputError(f'{path}: image {image.id} has no "file_name" to join the other files by')
        captions[name] += image.captions
    return dict(captions)


def _read_machine(path: Path, numberings: Sequence[Mapping[str, str]]) -> CaptionFile:
    """Read a results file. An id that no other file lists is taken for a file name."""
    results = read_results(path)
    names = max(numberings, key=lambda numbering: len(results.keys() & numbering.keys()))
    return CaptionFile(path, "machine", {names.get(image, image): [text] for image, text in results.items()})
