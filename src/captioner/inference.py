"""The public interface: `Captioner` gives captions, saliency and concepts for pictures."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import torch
from numpy.typing import NDArray
from PIL import Image

from captioner.batching import AdaptiveBatcher, next_power_of_two
from captioner.decoders.base import Decoder
from captioner.devices import CudaGraph, choose_device, gpu_errors
from captioner.errors import DeviceError
from captioner.heads import load_concepts, load_decoder, load_saliency
from captioner.images import is_blank, to_upright_rgb
from captioner.model import Model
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

    def __init__(self, model: Model, vlm: "VlmCaptioner | None" = None) -> None:
        """With `vlm`, that model writes the captions in place of a decoder."""
        self._model, self._vlm = model, vlm
        slow = vlm is not None and model.device.type != "cuda"
        batch_size = SLOW_BATCH_SIZE if slow else BATCH_SIZES.get(model.device.type, 16)
        self._batcher = AdaptiveBatcher(batch_size, "image", self._drop_graphs)
        self._graphs: dict[tuple[int, bool], CudaGraph] = {}

    @property
    def batch_size(self) -> int:
        """How many images the model takes at a time. It halves when the GPU runs out of memory."""
        return self._batcher.batch_size

    @classmethod
    def load(
        cls, model: str = "default", device: str = "auto", *, captions: bool = True, contents: bool = True
    ) -> Self:
        """Load a preset or a checkpoint folder.

        `captions` and `contents` (concepts and the search vector) choose the heads. Saliency is always computed.
        """
        saliency, concepts = load_saliency(model), load_concepts(model) if contents else None
        chosen = choose_device(device)
        try:
            if captions and (vlm := vlm_config(model)):
                from captioner.vlm.captioner import VlmCaptioner

                return cls(Model(saliency, None, concepts, chosen), VlmCaptioner.load(vlm, chosen))
            return cls(Model(saliency, load_decoder(model) if captions else None, concepts, chosen))
        except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
            raise DeviceError(f"can't load the model on the GPU: {error}") from error

    def describe(self, images: Sequence[Image.Image], *, captions: bool = True) -> list[Description]:
        """Return one description for each image, in order. A blank image's is empty."""
        pictures = [to_upright_rgb(image) for image in images]
        with gpu_errors(self._model.device):
            rows = self._batcher.map(partial(self._run_batch, captions=captions), pictures)
        descriptions = [self._description(row) if row else Description() for row in rows]
        if self._vlm and captions:
            not_blank = [index for index, row in enumerate(rows) if row]
            for index, caption in zip(not_blank, self._vlm.caption([pictures[i] for i in not_blank]), strict=True):
                descriptions[index] = replace(descriptions[index], caption=caption)
        return descriptions

    def _run_batch(self, pictures: Sequence[Image.Image], captions: bool) -> list[Row | None]:
        """Return each picture's outputs, or None for a blank one."""
        pixels = resize_batch(pictures, self._model.sizes, self._model.device)
        outputs = {name: output.cpu().numpy() for name, output in self._forward(pixels, captions).items()}
        return [
            None if is_blank(scaled) else {name: output[index] for name, output in outputs.items()}
            for index, scaled in enumerate(pixels[0].cpu().numpy())
        ]

    def _drop_graphs(self) -> bool:
        """Free the CUDA graphs' memory, and say whether there were any."""
        had_graphs = bool(self._graphs)
        self._graphs.clear()
        return had_graphs

    def _forward(self, pixels: list[torch.Tensor], captions: bool) -> dict[str, torch.Tensor]:
        run = partial(self._model, captions=captions)
        if self._model.device.type != "cuda":
            return run(*pixels)
        size = next_power_of_two(len(pixels[0]))  # batches are padded, so that few graphs are recorded
        if (size, captions) not in self._graphs:
            self._graphs[size, captions] = CudaGraph(run, [batch.new_zeros(size, *batch.shape[1:]) for batch in pixels])
        return self._graphs[size, captions](*pixels)

    def _description(self, row: Row) -> Description:
        saliency, decoder, concepts = saliency_from_density(row["density"]), self._model.decoder, self._model.concepts
        caption = None
        if decoder and "words" in row:
            caption = decode_caption(decoder.network, saliency, row["words"], row["confidence"], row["attention"])
        return Description(caption, saliency, decode_concepts(concepts.spec.words, row) if concepts else None)


def decode_caption(
    decoder: Decoder, saliency: Saliency, words: NDArray[Any], confidence: Map, attention: Map
) -> Caption:
    """Build a `Caption` from one row of `BeamSearchOutput`."""
    texts = decoder.vocabulary.decode(words.tolist())
    sentence = " ".join(texts)
    weights = attention.reshape(-1, *decoder.config.grid)
    return Caption(f"{sentence[:1].upper()}{sentence[1:]}.", float(confidence), word_regions(texts, weights, saliency))


def decode_concepts(names: Sequence[str], row: Row) -> ConceptsAndVector:
    """Build the concepts and vector from one row of `ConceptOutput`. `names` are the head's labels."""
    found = zip(row["labels"], row["scores"].tolist(), row["prominence"].tolist(), strict=True)
    concepts = [Concept(names[label], score, share) for label, score, share in found if score >= MIN_SCORE]
    return ConceptsAndVector(tuple(concepts), row["vector"])
