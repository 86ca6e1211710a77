"""The public interface: `Captioner` gives captions, saliency and concepts for pictures."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import torch
from numpy.typing import NDArray
from PIL import Image

from captioner.batching import AdaptiveBatcher
from captioner.bridge.captioner import BridgeCaptioner
from captioner.checkpoint import CAPTION_HEADS, CONCEPT_HEADS, head_path
from captioner.config import ENCODER, TaggerConfig
from captioner.data.text_embeddings import label_embeddings
from captioner.decoders.base import Decoder, DecoderInput
from captioner.devices import choose_device, gpu_errors
from captioner.errors import DeviceError, ModelError
from captioner.graphs import GraphedFunction
from captioner.heads import (
    ConceptsHead,
    TaggerHead,
    load_bridge,
    load_concepts,
    load_decoder,
    load_saliency,
    load_tagger,
)
from captioner.images import is_blank, to_upright_rgb
from captioner.model import Model
from captioner.paths import cache_folder
from captioner.regions import saliency_from_density, word_regions
from captioner.results import Caption, Concept, ConceptsAndVector, Description, Map, Saliency
from captioner.scaling import resize_batch
from captioner.vlm.config import vlm_config

if TYPE_CHECKING:
    from captioner.vlm.captioner import VlmCaptioner

BATCH_SIZES = {"cpu": 16, "cuda": 64}
SLOW_BATCH_SIZE = 4  # at up to a minute a picture, small batches report progress before a worker suspects a hang
MIN_SCORE = 0.03  # of a concept that is worth keeping

Row = dict[str, NDArray[Any]]  # one image's part of the model's outputs


class Captioner:
    """A loaded model that describes pictures in batches."""

    def __init__(self, model: Model, vlm: "VlmCaptioner | None" = None, bridge: BridgeCaptioner | None = None) -> None:
        """With `vlm` or `bridge`, that writes the captions in place of an LSTM decoder."""
        self._model, self._vlm, self._bridge = model, vlm, bridge
        slow = vlm is not None and model.device.type != "cuda"
        batch_size = SLOW_BATCH_SIZE if slow else BATCH_SIZES.get(model.device.type, 16)
        self._batcher = AdaptiveBatcher(batch_size, "image", self._drop_graphs)
        self._forward = {captions: GraphedFunction(partial(model, captions=captions)) for captions in (False, True)}

    @property
    def batch_size(self) -> int:
        """How many images the model takes at a time. It halves when the GPU runs out of memory."""
        return self._batcher.batch_size

    @classmethod
    def load(
        cls,
        model: str = "default",
        device: str = "auto",
        *,
        captions: bool = True,
        contents: bool = True,
        labels: Sequence[str] = (),
    ) -> Self:
        """Load a preset or a checkpoint folder.

        `captions` and `contents` (concepts and the search vector) choose the heads. Saliency is always computed.
        With `labels`, those are the concepts that are looked for.
        """
        saliency, chosen = load_saliency(model), choose_device(device)
        try:
            concepts = _load_concept_head(model, labels, chosen) if contents else None
            if captions and (vlm := vlm_config(model)):
                from captioner.vlm.captioner import VlmCaptioner

                return cls(Model(saliency, None, concepts, chosen), VlmCaptioner.load(vlm, chosen))
            if captions and head_path(model, *CAPTION_HEADS).stem == "bridge":
                bridge = load_bridge(model)
                return cls(
                    Model(saliency, bridge, concepts, chosen),
                    bridge=BridgeCaptioner(bridge.spec, bridge.network, chosen),
                )
            return cls(Model(saliency, load_decoder(model) if captions else None, concepts, chosen))
        except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
            raise DeviceError(f"can't load the model on the GPU: {error}") from error

    def describe(self, images: Sequence[Image.Image], *, captions: bool = True) -> list[Description]:
        """Return one description for each image, in order. A blank image's is empty."""
        pictures = [to_upright_rgb(image) for image in images]
        with gpu_errors(self._model.device):
            descriptions = self._batcher.map(partial(self._describe_batch, captions=captions), pictures)
        if self._vlm and captions:
            shown = [index for index, description in enumerate(descriptions) if description.saliency]
            for index, caption in zip(shown, self._vlm.caption([pictures[index] for index in shown]), strict=True):
                descriptions[index] = replace(descriptions[index], caption=caption)
        return descriptions

    def _describe_batch(self, pictures: Sequence[Image.Image], captions: bool) -> list[Description]:
        pixels = resize_batch(pictures, list(self._model.backbones), self._model.device)
        outputs = self._forward[captions](*pixels)
        arrays = {name: output.cpu().numpy() for name, output in outputs.items() if name not in DecoderInput._fields}
        descriptions = [
            Description()
            if is_blank(scaled)
            else self._description({name: each[index] for name, each in arrays.items()})
            for index, scaled in enumerate(pixels[0].cpu().numpy())
        ]
        shown = {index: each.saliency for index, each in enumerate(descriptions) if each.saliency}
        if self._bridge and captions and shown:
            inputs = DecoderInput(*(outputs[field][list(shown)] for field in DecoderInput._fields))
            for index, caption in zip(shown, self._bridge.caption(inputs, list(shown.values())), strict=True):
                descriptions[index] = replace(descriptions[index], caption=caption)
        return descriptions

    def _drop_graphs(self) -> bool:
        """Free the CUDA graphs' memory, and say whether there were any."""
        dropped = [function.drop_graphs() for function in self._forward.values()]
        return bool(self._bridge and self._bridge.drop_graphs()) or any(dropped)

    def _description(self, row: Row) -> Description:
        saliency, decoder, concepts = saliency_from_density(row["density"]), self._model.decoder, self._model.concepts
        caption = None
        if decoder and isinstance(decoder.network, Decoder) and "words" in row:
            caption = decode_caption(decoder.network, saliency, row["words"], row["confidence"], row["attention"])
        return Description(caption, saliency, decode_concepts(concepts, row) if concepts else None)


def _load_concept_head(model: str, labels: Sequence[str], device: torch.device) -> ConceptsHead | TaggerHead:
    if head_path(model, *CONCEPT_HEADS).stem == "concepts":
        if labels:
            raise ModelError(f"{model} knows only the concepts that it was trained on; a list needs the default model")
        return load_concepts(model)
    head = load_tagger(model)
    if labels:
        head.network.own_vectors = label_embeddings(labels, head.spec.backbone.source, cache_folder(), device)
        return replace(head, spec=replace(head.spec, words=tuple(labels)))
    return head


def decode_caption(
    decoder: Decoder, saliency: Saliency, words: NDArray[Any], confidence: Map, attention: Map
) -> Caption:
    """Build a `Caption` from one row of `BeamSearchOutput`."""
    texts = decoder.vocabulary.decode(words.tolist())
    sentence = " ".join(texts)
    weights = attention.reshape(-1, *decoder.config.grid)
    return Caption(f"{sentence[:1].upper()}{sentence[1:]}.", float(confidence), word_regions(texts, weights, saliency))


def decode_concepts(head: ConceptsHead | TaggerHead, row: Row) -> ConceptsAndVector:
    """Build the concepts and vector from one row of `ConceptOutput`."""
    found = zip(row["labels"], row["scores"].tolist(), row["prominence"].tolist(), strict=True)
    concepts = [Concept(head.spec.words[label], score, share) for label, score, share in found if score >= MIN_SCORE]
    encoder = head.spec.backbone.source if isinstance(head.spec.config, TaggerConfig) else ENCODER
    return ConceptsAndVector(tuple(concepts), row["vector"], encoder)
