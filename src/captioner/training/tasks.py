"""Builds a head and its training objective from a recipe and data files."""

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
from captioner.data.features import ImageSet, feature_channels
from captioner.data.files import find_files
from captioner.data.fixations import FixatedImage, measured_densities, read_fixations
from captioner.data.sentences import sentence_vectors
from captioner.decoders.base import Decoder
from captioner.errors import InputError
from captioner.heads import Head, load_concepts, load_decoder, load_saliency, new_concepts, new_decoder, new_saliency
from captioner.progress import print_status
from captioner.saliency.sam import Sam
from captioner.training.caption_objectives import LikelihoodObjective, SelfCriticalObjective
from captioner.training.concept_objective import ConceptObjective
from captioner.training.loop import Objective, reseed
from captioner.training.recipe import Recipe
from captioner.training.saliency_objective import SaliencyObjective
from captioner.vocabulary import SPECIAL_WORDS, Vocabulary

SAMPLE_IMAGES = 256  # enough to measure each channel's mean and deviation
MAX_LISTED_NOUNS = 100


@dataclass(frozen=True)
class TrainingData:
    """The paths of a run's data files, image folders and feature cache."""

    train: Sequence[Path]
    val: Path
    images: Sequence[Path]
    cache: Path
    maps: Sequence[Path] = ()  # fixations, for a decoder that reads ground-truth saliency

    def captioned(self) -> list[list[CaptionedImage]]:
        """Read each training file's captions, and then the validation file's."""
        return [*(read_captions(path, "train") for path in self.train), read_captions(self.val, "val")]

    def image_set(self, data_sets: Sequence[Sequence[CaptionedImage | FixatedImage]], device: torch.device) -> ImageSet:
        """Find the image files. `data_sets` holds each training file's images, then the validation's."""
        paths = [
            find_files([image.file_name for image in images], self.images, number if number < len(self.train) else 0)
            for number, images in enumerate(data_sets)
        ]
        return ImageSet(paths, self.cache, device)


@dataclass(frozen=True)
class PreparedTraining:
    """An objective that is ready to train, and a hash of its data."""

    objective: Objective
    heads: Sequence[Head[Any, Any]]  # what the checkpoint will hold
    data_digest: str


def saliency_task(recipe: Recipe, config: SaliencyConfig, data: TrainingData, device: torch.device) -> PreparedTraining:
    """Prepare a saliency predictor. One that needs no gradient is fitted here."""
    data_sets = [read_fixations(path) for path in (*data.train, data.val)]
    images = [image for data_set in data_sets for image in data_set]
    image_set = data.image_set(data_sets, device)
    features = image_set.features(recipe.backbone)

    reseed(recipe.training.seed, "weights")
    head = new_saliency(HeadSpec(config, recipe.backbone, feature_channels(features)))
    objective = SaliencyObjective(head.network, features, images, len(images) - len(data_sets[-1]), device)
    if not isinstance(head.network, Sam):
        objective.fit_closed_form()
    elif recipe.start_from:
        head.network.load_state_dict(load_saliency(recipe.start_from).network.state_dict())
    else:
        head.network.standardise.fit(objective.batch(_sample(objective.examples))[0].grid.permute(0, 2, 3, 1))
    return PreparedTraining(objective, [head], digest(image_set.digest, [image.points.tolist() for image in images]))


def caption_task(recipe: Recipe, config: DecoderConfig, data: TrainingData, device: torch.device) -> PreparedTraining:
    """Prepare a caption decoder, with a vocabulary from the training captions."""
    data_sets = data.captioned()
    train, val = [image for data_set in data_sets[:-1] for image in data_set], data_sets[-1]
    if len(val) < 2:
        raise InputError(f"{data.val}: CIDEr weighs words by their rarity, so validation needs at least two images")
    # The default model's saliency would cost a decoder on another backbone a second encoder pass.
    needs_classic = recipe.saliency_from == "default" and recipe.backbone.kind != "siglip2"
    saliency = load_saliency("classic" if needs_classic else recipe.saliency_from)
    earlier = load_decoder(recipe.start_from).network if recipe.start_from else None
    vocabulary = _vocabulary(train, earlier, recipe.training.min_word_count)
    image_set = data.image_set(data_sets, device)
    truth = measured_densities(image_set.paths, data.maps) if saliency.spec.config.kind == "truth" else None
    spec = HeadSpec(config, recipe.backbone, feature_channels(image_set.features(recipe.backbone)), vocabulary.words)
    decoder_inputs = image_set.decoder_inputs(spec, saliency, truth)

    reseed(recipe.training.seed, "weights")
    head = new_decoder(spec)
    objective_type = SelfCriticalObjective if recipe.training.self_critical_samples else LikelihoodObjective
    objective = objective_type(head.network.to(device), decoder_inputs, train, val, recipe.training)
    if earlier:
        head.network.load_state_dict(_extend_word_weights(earlier, head.network))
    else:
        inputs = objective.batch_inputs(_sample(len(train)))
        head.network.standardise_regions.fit(inputs.regions)
        head.network.standardise_summary.fit(inputs.summary)
    return PreparedTraining(
        objective, [saliency, head], digest(image_set.digest, [image.captions for image in train + val])
    )


def concept_task(recipe: Recipe, config: ConceptsConfig, data: TrainingData, device: torch.device) -> PreparedTraining:
    """Prepare a concepts head, with labels from the training captions."""
    data_sets = data.captioned()
    images = [image for data_set in data_sets for image in data_set]
    examples = len(images) - len(data_sets[-1])
    earlier = load_concepts(recipe.start_from) if recipe.start_from else None
    labels = _labels(images[:examples], earlier.spec.words if earlier else (), recipe.training.min_word_count)
    image_set = data.image_set(data_sets, device)
    concept_inputs = image_set.concept_inputs(recipe.backbone, config.grid)
    sentences = sentence_vectors([caption for image in images for caption in image.captions], data.cache)

    reseed(recipe.training.seed, "weights")
    channels = feature_channels(image_set.features(recipe.backbone))
    head = new_concepts(HeadSpec(config, recipe.backbone, channels, labels.names))
    objective = ConceptObjective(head.network, labels, concept_inputs, images, sentences, examples, device)
    if earlier:
        fresh = head.network.state_dict()
        for name, weights in earlier.network.state_dict().items():
            fresh[name][: len(weights)] = weights  # new labels' rows follow the known ones
    else:
        inputs = objective.batch_inputs(_sample(examples))
        head.network.standardise_cells.fit(inputs.cells)
        head.network.standardise_whole.fit(inputs.whole)
    return PreparedTraining(objective, [head], digest(image_set.digest, [image.captions for image in images]))


def _labels(train: Sequence[CaptionedImage], known: Sequence[str], min_count: int) -> Labels:
    captions = [caption for image in train for caption in image.captions]
    found = find_labels(captions, min_count)
    kept = {*known, *found.names}
    if rare := [name for name in find_labels(captions, 1).names if name not in kept]:
        listed = ", ".join(rare[:MAX_LISTED_NOUNS]) + (", …" if len(rare) > MAX_LISTED_NOUNS else "")
        print_status(
            f"{len(rare)} nouns occur under {min_count} times (training.min_word_count), and get no label: {listed}"
        )
    if not (names := list(dict.fromkeys([*known, *found.names]))):
        raise InputError(f"no noun occurs {min_count} times in the training captions: lower training.min_word_count")
    return Labels(names)


def _vocabulary(train: Sequence[CaptionedImage], earlier: Decoder | None, min_count: int) -> Vocabulary:
    known = earlier.vocabulary if earlier else Vocabulary()
    vocabulary = known.extended((caption for image in train for caption in image.captions), min_count)
    if len(vocabulary) == len(SPECIAL_WORDS):
        raise InputError(f"no word occurs {min_count} times in the training captions: lower training.min_word_count")
    return vocabulary


def _extend_word_weights(earlier: Decoder, network: Decoder) -> dict[str, torch.Tensor]:
    """Return the earlier weights with rows for new words, which start near the average word."""
    weights, known = earlier.state_dict(), len(earlier.vocabulary)
    for name in ("word_vectors", "word_biases"):
        fresh = network.get_parameter(name).detach().cpu()[known:]
        weights[name] = torch.cat([weights[name], weights[name].mean(dim=0) + fresh])
    return weights


def _sample(count: int) -> list[int]:
    return torch.randperm(count)[:SAMPLE_IMAGES].tolist()
