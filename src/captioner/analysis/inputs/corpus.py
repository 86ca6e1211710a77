"""Gathers captions, objects and fixations for the images that have all three."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

from captioner.analysis.inputs.captions import CaptionFile, read_caption_files
from captioner.analysis.inputs.instances import ImageObjects, InstanceFile
from captioner.analysis.inputs.joining import Listing, join
from captioner.analysis.inputs.model_annotations import ModelAnnotator
from captioner.data.fixations import FixatedImage, read_fixations
from captioner.images import find_images

SHAPE_TOLERANCE = 0.05  # by which two files' aspect ratios for an image may differ without a note


@dataclass(frozen=True)
class CorpusSources:
    """The files, models and options that `captioner analyze` was given."""

    captions: Sequence[Path]
    instances: Path | None
    fixations: Path | None
    images: Sequence[Path]
    models: Sequence[str]  # that caption the images
    predictor: str
    detector_side: int
    limit: int | None
    cache: Path
    device: str


@dataclass(frozen=True)
class AnnotatedImage:
    """One image's objects and fixations."""

    objects: ImageObjects
    fixations: FixatedImage
    photograph: Path | None = None


@dataclass(frozen=True)
class CaptionSet:
    """The sentences of one file or model."""

    name: str
    kind: Literal["human", "machine"]
    sentences: Sequence[Sequence[str]]  # for each image
    stand_in: bool = False


@dataclass(frozen=True)
class Corpus:
    """The study's input: images, object categories and sets of captions."""

    images: Sequence[AnnotatedImage]
    categories: Sequence[str]
    sets: Sequence[CaptionSet]  # people's first
    stand_ins: dict[str, str] = field(default_factory=dict)  # what stands in for objects, fixations or captions
    notes: Sequence[str] = ()

    def select(self, numbers: Sequence[int]) -> Self:
        """Return a corpus of the images with these indexes."""
        sets = [replace(one, sentences=[one.sentences[number] for number in numbers]) for one in self.sets]
        return replace(self, images=[self.images[number] for number in numbers], sets=sets)


class CorpusBuilder:
    """Reads and joins the files when it is built, so that their errors show before any model runs."""

    def __init__(self, sources: CorpusSources) -> None:
        self._sources = sources
        self._instances = InstanceFile(sources.instances) if sources.instances else None
        self._fixations = read_fixations(sources.fixations) if sources.fixations else []
        self._captions = read_caption_files(sources.captions, self._instances.names if self._instances else {})
        listings = self._listings()
        self._images = join(listings)
        self._notes = [
            f"{len(names) - len(self._images)} of the {len(names)} images in {path} aren't in every other file, "
            "and are left out."
            for path, names in listings
            if len(names) > len(self._images)
        ]
        self._images = self._images[: sources.limit]
        self._stand_ins: dict[str, str] = {}
        self._annotator = ModelAnnotator(self._names(listings[0][0]), sources.images, sources.cache, sources.device)

    def corpus(self) -> Corpus:
        """Assemble the corpus, running models for the annotations that no file gives."""
        sets, fixations = self._caption_sets(), self._load_fixations()
        categories, objects = self._load_objects()
        photographs = self._annotator.paths if self._sources.images else [None] * len(objects)
        images = list(map(AnnotatedImage, objects, fixations, photographs))
        return Corpus(images, categories, sets, self._stand_ins, [*self._notes, *_aspect_ratio_notes(images)])

    def _listings(self) -> list[Listing]:
        listings: list[Listing] = [(file.path, list(file.by_name)) for file in self._captions]
        if self._sources.fixations:
            listings.append((self._sources.fixations, [image.file_name for image in self._fixations]))
        if self._instances:
            listings.append((self._instances.path, list(self._instances.names.values())))
        folders = [] if listings else self._sources.images
        found = [path.relative_to(folder).as_posix() for folder in folders for path in find_images(folder)]
        return listings or [(folders[0], found)]

    def _names(self, path: Path) -> list[str]:
        return [image[path] for image in self._images]

    def _caption_sets(self) -> list[CaptionSet]:
        has_machine = any(file.kind == "machine" for file in self._captions)
        models = self._sources.models or (["default"] if self._sources.images and not has_machine else [])
        names = _short_names([*(str(file.path) for file in self._captions), *models])
        if models:
            self._stand_ins["captions"] = f"machine captions written by {', '.join(repr(names[m]) for m in models)}"
        return [
            *(CaptionSet(names[str(file.path)], file.kind, self._sentences(file)) for file in self._captions),
            *(CaptionSet(names[model], "machine", self._annotator.captions(model), stand_in=True) for model in models),
        ]

    def _sentences(self, file: CaptionFile) -> list[list[str]]:
        return [file.by_name[name] for name in self._names(file.path)]

    def _load_fixations(self) -> list[FixatedImage]:
        if self._sources.fixations:
            by_name = {image.file_name: image for image in self._fixations}
            return [by_name[name] for name in self._names(self._sources.fixations)]
        self._stand_ins["fixations"] = f"points drawn from the saliency that {self._sources.predictor!r} predicts"
        return self._annotator.fixations(self._sources.predictor)

    def _load_objects(self) -> tuple[list[str], list[ImageObjects]]:
        if instances := self._instances:
            ids = {name: number for number, name in instances.names.items()}
            return instances.categories, [instances.objects(ids[name]) for name in self._names(instances.path)]
        detector = self._annotator.detector(side := self._sources.detector_side)
        self._stand_ins["objects"] = f"boxes found by {detector.source} at a short side of {side} pixels"
        return list(detector.categories.values()), self._annotator.objects(detector)


def _short_names(paths: Sequence[str]) -> dict[str, str]:
    short = [Path(path).name.removesuffix(".json") or path for path in paths]
    return {path: name if short.count(name) == 1 else path for path, name in zip(paths, short, strict=True)}


def _aspect_ratio_notes(images: Sequence[AnnotatedImage]) -> list[str]:
    def stretch(objects: ImageObjects, fixations: FixatedImage) -> float:
        return (objects.width / objects.height) / (fixations.width / fixations.height)

    odd = [one.fixations.file_name for one in images if abs(stretch(one.objects, one.fixations) - 1) > SHAPE_TOLERANCE]
    if not odd:
        return []
    return [
        f"The fixations give {len(odd)} of the images another shape than their objects do, among them {odd[0]}. "
        "They are stretched to fit, which is wrong if an image was cropped or turned."
    ]
