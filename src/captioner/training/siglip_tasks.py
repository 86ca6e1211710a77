"""Builds the heads that read SigLIP 2's shared space, the tagger and the bridge, with their objectives."""

from collections.abc import Sequence
from pathlib import Path

import torch

from captioner.bridge.decoder import BridgeDecoder, CaptionTokenizer
from captioner.checkpoint import HeadSpec
from captioner.config import BridgeConfig, TaggerConfig
from captioner.data.cache import ChunkedRows, digest
from captioner.data.captions import CaptionedImage
from captioner.data.features import feature_channels
from captioner.data.files import read_text
from captioner.data.label_list import read_label_list
from captioner.data.text_embeddings import label_embeddings, text_embeddings
from captioner.decoders.base import DecoderInput
from captioner.errors import InputError
from captioner.heads import load_bridge, load_saliency, new_bridge, new_tagger
from captioner.training.bridge_objective import BridgeObjective, TextExamples, plain_caption
from captioner.training.loop import reseed
from captioner.training.recipe import Recipe
from captioner.training.tagger_objective import TaggerObjective
from captioner.training.tasks import SAMPLE_IMAGES, PreparedTraining, TrainingData
from captioner.training.text_examples import FeatureShifter

BUILT_IN_DATA = Path(__file__).parent / "data"
MAX_DONORS = 4096  # the first training pictures; each one's caption costs a pass of the text encoder
CPU = torch.device("cpu")


def tagger_task(recipe: Recipe, config: TaggerConfig, data: TrainingData, device: torch.device) -> PreparedTraining:
    """Embed the labels, and calibrate their scores on the training captions."""
    data_sets = data.captioned()
    images = [image for data_set in data_sets for image in data_set]
    image_set = data.image_set(data_sets, device)
    features, labels = image_set.features(recipe.backbone), read_label_list(_data_file(recipe.training.labels))
    head = new_tagger(HeadSpec(config, recipe.backbone, feature_channels(features), labels))
    head.network.label_vectors.copy_(label_embeddings(labels, recipe.backbone.source, data.cache, device))
    (embeddings,) = features.gather(range(len(images)), ["summary"], CPU)
    objective = TaggerObjective(head.network, labels, embeddings, images, len(images) - len(data_sets[-1]))
    objective.fit()
    return PreparedTraining(objective, [head], digest(image_set.digest, labels, [image.captions for image in images]))


def bridge_task(recipe: Recipe, config: BridgeConfig, data: TrainingData, device: torch.device) -> PreparedTraining:
    """Prepare a bridge. It may write only the tokens of its training captions, sentences and labels."""
    data_sets, training, source = data.captioned(), recipe.training, recipe.backbone.source
    train, val = [image for data_set in data_sets[:-1] for image in data_set], data_sets[-1]
    if len(val) < 2:
        raise InputError(f"{data.val}: CIDEr weighs words by their rarity, so validation needs at least two images")
    saliency, earlier = (
        load_saliency(recipe.saliency_from),
        load_bridge(recipe.start_from) if recipe.start_from else None,
    )
    labels = earlier.spec.words if earlier else read_label_list(_data_file(training.labels))
    lines = read_text(_data_file(training.sentences)).splitlines() if training.sentences else []
    sentences = [line for line in lines if plain_caption(line)]
    image_set = data.image_set(data_sets, device)
    spec = HeadSpec(config, recipe.backbone, feature_channels(image_set.features(recipe.backbone)), labels)
    inputs = image_set.decoder_inputs(spec, saliency)

    reseed(training.seed, "weights")
    head = new_bridge(spec)
    bridge = head.network
    sample = DecoderInput(
        *inputs.gather(torch.randperm(len(train))[: 4 * SAMPLE_IMAGES].tolist(), DecoderInput._fields, CPU)
    )
    if earlier:
        bridge.token_ids = earlier.network.token_ids
        bridge.load_state_dict(earlier.network.state_dict())
    else:
        bridge.label_vectors.copy_(label_embeddings(labels, source, data.cache, device))
        bridge.standardise_summary.fit(sample.summary)
        bridge.standardise_regions.fit(sample.regions)
    captions = map(plain_caption, [*sentences, *(caption for image in train for caption in image.captions)])
    tokenizer = CaptionTokenizer(config.language_model)
    bridge.token_ids = torch.tensor(tokenizer.token_ids([*labels, *captions], bridge.token_ids.tolist()))
    decoder = BridgeDecoder(bridge, labels, device, training=True)
    if training.compile:
        for block in decoder.language_model.layers:
            block.compile(dynamic=True)
    text = _text_examples(recipe, sentences, train, inputs, sample, data.cache, device) if sentences else None
    data_digest = digest(image_set.digest, labels, sentences, [image.captions for image in train + val])
    return PreparedTraining(BridgeObjective(decoder, inputs, train, val, text), [saliency, head], data_digest)


def _text_examples(
    recipe: Recipe,
    sentences: list[str],
    train: Sequence[CaptionedImage],
    inputs: ChunkedRows,
    sample: DecoderInput,
    cache: Path,
    device: torch.device,
) -> TextExamples:
    source, repeats, donors = (
        recipe.backbone.source,
        recipe.training.sentence_repeats,
        range(min(len(train), MAX_DONORS)),
    )
    donor_embeddings = text_embeddings([train[donor].captions[0] for donor in donors], source, cache, device)
    (donor_images,) = inputs.gather(donors, ["summary"], CPU)
    shifter = FeatureShifter(donor_embeddings.to(device), donor_images.to(device), sample)
    embeddings = text_embeddings(sentences, source, cache, device).repeat(repeats, 1)
    return TextExamples(sentences * repeats, embeddings, donors, donor_embeddings, shifter)


def _data_file(name: str) -> Path:
    """Return a recipe's file: the built-in one of that name, or else the path itself."""
    return BUILT_IN_DATA / name if name in ("labels.txt", "sentences.txt") else Path(name).expanduser()
