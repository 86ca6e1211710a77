"""From a recipe and data files to a head that is ready to train."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from captioner.checkpoint import HeadSpec
from captioner.concepts.labels import Labels, find_labels
from captioner.config import ConceptsConfig, DecoderConfig, SaliencyConfig
from captioner.data.cache import digest
from captioner.data.captions import CaptionedImage, read_captions
from captioner.data.features import ImageSet, channels_of
from captioner.data.files import find_files
from captioner.data.fixations import FixatedImage, measured_densities, read_fixations
from captioner.data.sentences import sentence_vectors
from captioner.decoders.base import Decoder
from captioner.errors import InputError
from captioner.heads import Head, load_concepts, load_decoder, load_saliency, new_concepts, new_decoder, new_saliency
from captioner.saliency.sam import Sam
from captioner.training.caption_objectives import Likelihood, SelfCritical
from captioner.training.concept_objective import Contents
from captioner.training.loop import Objective, reseed
from captioner.training.recipe import Recipe
from captioner.training.saliency_objective import Fixations
from captioner.vocabulary import SPECIAL_WORDS, Vocabulary

SAMPLE_IMAGES = 256  # enough to measure each channel's mean and deviation


@dataclass(frozen=True)
class Data:
    train: Sequence[Path]
    val: Path
    images: Sequence[Path]
    cache: Path
    maps: Sequence[Path] = ()  # fixations, for a decoder that reads ground-truth saliency

    def captioned(self) -> list[list[CaptionedImage]]:
        return [*(read_captions(path, "train") for path in self.train), read_captions(self.val, "val")]

    def image_set(self, data_sets: Sequence[Sequence[CaptionedImage | FixatedImage]], device: torch.device) -> ImageSet:
        """`data_sets` holds each training file's images, and then the validation file's."""
        paths = [
            find_files([image.file_name for image in images], self.images, number if number < len(self.train) else 0)
            for number, images in enumerate(data_sets)
        ]
        return ImageSet(paths, self.cache, device)


@dataclass(frozen=True)
class Task:
    objective: Objective
    heads: Sequence[Head[Any, Any]]  # what the checkpoint will hold
    data_digest: str


def saliency_task(recipe: Recipe, config: SaliencyConfig, data: Data, device: torch.device) -> Task:
    data_sets = [read_fixations(path) for path in (*data.train, data.val)]
    images = [image for data_set in data_sets for image in data_set]
    image_set = data.image_set(data_sets, device)
    features = image_set.features(recipe.backbone)

    reseed(recipe.training.seed, "weights")
    head = new_saliency(HeadSpec(config, recipe.backbone, channels_of(features)))
    objective = Fixations(head.network, features, images, len(images) - len(data_sets[-1]), device)
    if not isinstance(head.network, Sam):
        objective.fit_closed_form()
    elif recipe.start_from:
        head.network.load_state_dict(load_saliency(recipe.start_from).network.state_dict())
    else:
        head.network.standardise.fit(objective.batch(_sample(objective.examples))[0].grid.permute(0, 2, 3, 1))
    return Task(objective, [head], digest(image_set.digest, [image.points.tolist() for image in images]))


def caption_task(recipe: Recipe, config: DecoderConfig, data: Data, device: torch.device) -> Task:
    data_sets = data.captioned()
    train, val = [image for data_set in data_sets[:-1] for image in data_set], data_sets[-1]
    if len(val) < 2:
        raise InputError(f"{data.val}: CIDEr weighs words by their rarity, so validation needs at least two images")
    saliency = load_saliency(recipe.saliency_from)
    earlier = load_decoder(recipe.start_from).network if recipe.start_from else None
    vocabulary = _vocabulary(train, earlier, recipe.training.min_word_count)
    image_set = data.image_set(data_sets, device)
    truth = measured_densities(image_set.paths, data.maps) if saliency.spec.config.kind == "truth" else None
    spec = HeadSpec(config, recipe.backbone, channels_of(image_set.features(recipe.backbone)), vocabulary.words)
    views = image_set.views(spec, saliency, truth)

    reseed(recipe.training.seed, "weights")
    head = new_decoder(spec)
    objective_type = SelfCritical if recipe.training.self_critical_samples else Likelihood
    objective = objective_type(head.network.to(device), views, train, val, recipe.training)
    if earlier:
        head.network.load_state_dict(_with_new_words(earlier, head.network))
    else:
        view = objective.view(_sample(len(train)))
        head.network.standardise_regions.fit(view.regions)
        head.network.standardise_summary.fit(view.summary)
    return Task(objective, [saliency, head], digest(image_set.digest, [image.captions for image in train + val]))


def concept_task(recipe: Recipe, config: ConceptsConfig, data: Data, device: torch.device) -> Task:
    data_sets = data.captioned()
    images = [image for data_set in data_sets for image in data_set]
    examples = len(images) - len(data_sets[-1])
    earlier = load_concepts(recipe.start_from) if recipe.start_from else None
    labels = _labels(images[:examples], earlier.spec.words if earlier else (), recipe.training.min_word_count)
    image_set = data.image_set(data_sets, device)
    outlines = image_set.outlines(recipe.backbone, config.grid)
    sentences = sentence_vectors([caption for image in images for caption in image.captions], data.cache)

    reseed(recipe.training.seed, "weights")
    channels = channels_of(image_set.features(recipe.backbone))
    head = new_concepts(HeadSpec(config, recipe.backbone, channels, labels.names))
    objective = Contents(head.network, labels, outlines, images, sentences, examples, device)
    if earlier:
        fresh = head.network.state_dict()
        for name, weights in earlier.network.state_dict().items():
            fresh[name][: len(weights)] = weights  # new labels' rows follow the known ones
    else:
        outline = objective.outline(_sample(examples))
        head.network.standardise_cells.fit(outline.cells)
        head.network.standardise_whole.fit(outline.whole)
    return Task(objective, [head], digest(image_set.digest, [image.captions for image in images]))


def _labels(train: Sequence[CaptionedImage], known: Sequence[str], min_count: int) -> Labels:
    found = find_labels([caption for image in train for caption in image.captions], min_count)
    if not (names := list(dict.fromkeys([*known, *found.names]))):
        raise InputError(f"no noun occurs {min_count} times in the training captions: lower training.min_word_count")
    return Labels(names)


def _vocabulary(train: Sequence[CaptionedImage], earlier: Decoder | None, min_count: int) -> Vocabulary:
    known = earlier.vocabulary if earlier else Vocabulary()
    vocabulary = known.extended((caption for image in train for caption in image.captions), min_count)
    if len(vocabulary) == len(SPECIAL_WORDS):
        raise InputError(f"no word occurs {min_count} times in the training captions: lower training.min_word_count")
    return vocabulary


def _with_new_words(earlier: Decoder, network: Decoder) -> dict[str, torch.Tensor]:
    """A new word starts near the average word: unlikely, but not so much that it can't be learned."""
    weights, known = earlier.state_dict(), len(earlier.vocabulary)
    for name in ("word_vectors", "word_biases"):
        fresh = network.get_parameter(name).detach().cpu()[known:]
        weights[name] = torch.cat([weights[name], weights[name].mean(dim=0) + fresh])
    return weights


def _sample(count: int) -> list[int]:
    return torch.randperm(count)[:SAMPLE_IMAGES].tolist()
