"""Pictures in; captions, saliency and concepts out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import torch
from numpy.typing import NDArray
from PIL import Image

from captioner.decoders.base import Decoder
from captioner.devices import CudaGraph, choose_device
from captioner.errors import DeviceError
from captioner.heads import load_concepts, load_decoder, load_saliency
from captioner.images import is_blank, upright_rgb
from captioner.model import Model
from captioner.regions import saliency_of, words_of
from captioner.results import Caption, Concept, Contents, Description, Map, Saliency
from captioner.scaling import scale_all
from captioner.vlm.config import vlm_config

if TYPE_CHECKING:
    from captioner.vlm.writer import VlmWriter

BATCH_SIZES = {"cpu": 16, "cuda": 64}
SLOW_BATCH_SIZE = 4  # at up to a minute a picture, a worker must still hear of progress before it suspects a hang
LEAST_SCORE = 0.03  # of a concept that is worth keeping

Row = dict[str, NDArray[Any]]  # one image's part of the model's outputs


class Captioner:
    def __init__(self, model: Model, writer: "VlmWriter | None" = None) -> None:
        """A `writer` captions in place of a decoder."""
        self._model, self._writer = model, writer
        slow = writer is not None and model.device.type != "cuda"
        self.batch_size = SLOW_BATCH_SIZE if slow else BATCH_SIZES.get(model.device.type, 16)
        self._graphs: dict[tuple[int, bool], CudaGraph] = {}

    @classmethod
    def load(
        cls, model: str = "default", device: str = "auto", *, captions: bool = True, contents: bool = True
    ) -> Self:
        """`model` is a preset or a checkpoint folder. Saliency is computed whatever else is left out."""
        saliency, concepts = load_saliency(model), load_concepts(model) if contents else None
        chosen = choose_device(device)
        try:
            if captions and (vlm := vlm_config(model)):
                from captioner.vlm.writer import VlmWriter

                return cls(Model(saliency, None, concepts, chosen), VlmWriter.load(vlm, chosen))
            return cls(Model(saliency, load_decoder(model) if captions else None, concepts, chosen))
        except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
            raise DeviceError(f"can't load the model on the GPU: {error}") from error

    def describe(self, images: Sequence[Image.Image], *, captions: bool = True) -> list[Description]:
        """One description for each image, in order. A blank image's is empty."""
        pictures = [upright_rgb(image) for image in images]
        descriptions = [self._description(row) if row else Description() for row in self._run(pictures, captions)]
        shown = {index: each.saliency for index, each in enumerate(descriptions) if each.saliency}
        if self._writer and captions and shown:
            written = self._writer.caption([pictures[index] for index in shown], list(shown.values()))
            for index, caption in zip(shown, written, strict=True):
                descriptions[index] = replace(descriptions[index], caption=caption)
        return descriptions

    def _run(self, pictures: list[Image.Image], captions: bool) -> Iterator[Row | None]:
        while pictures:
            batch = pictures[: self.batch_size]
            try:
                rows = self._rows(batch, captions)
            except torch.OutOfMemoryError as error:
                self._make_room(len(batch), error)
            except RuntimeError as error:  # cuBLAS and cuDNN raise nothing more precise
                if self._model.device.type == "cpu":
                    raise
                raise DeviceError(f"the GPU failed: {error}") from error
            else:
                yield from rows
                pictures = pictures[len(batch) :]

    def _rows(self, pictures: list[Image.Image], captions: bool) -> list[Row | None]:
        pixels = scale_all(pictures, self._model.sizes, self._model.device)
        outputs = {name: output.cpu().numpy() for name, output in self._forward(pixels, captions).items()}
        return [
            None if is_blank(scaled) else {name: output[index] for name, output in outputs.items()}
            for index, scaled in enumerate(pixels[0].cpu().numpy())
        ]

    def _make_room(self, batch_size: int, error: Exception) -> None:
        if self._graphs:  # each holds memory of its own, so the batch may fit without them
            self._graphs.clear()
        elif batch_size > 1:
            self.batch_size = _power_of_two(batch_size) // 2
        else:
            raise DeviceError(f"the GPU has no memory for even one image: {error}") from error

    def _forward(self, pixels: list[torch.Tensor], captions: bool) -> dict[str, torch.Tensor]:
        run = partial(self._model, captions=captions)
        if self._model.device.type != "cuda":
            return run(*pixels)
        size = _power_of_two(len(pixels[0]))
        if (size, captions) not in self._graphs:
            self._graphs[size, captions] = CudaGraph(run, [batch.new_zeros(size, *batch.shape[1:]) for batch in pixels])
        return self._graphs[size, captions](*pixels)

    def _description(self, row: Row) -> Description:
        saliency, decoder, concepts = saliency_of(row["density"]), self._model.decoder, self._model.concepts
        caption = None
        if decoder and "words" in row:
            caption = caption_of(decoder.network, saliency, row["words"], row["confidence"], row["attention"])
        return Description(caption, saliency, contents_of(concepts.spec.words, row) if concepts else None)


def caption_of(decoder: Decoder, saliency: Saliency, words: NDArray[Any], confidence: Map, attention: Map) -> Caption:
    """From one row of `Sentences`."""
    texts = decoder.vocabulary.decode(words.tolist())
    sentence = " ".join(texts)
    looked = attention.reshape(-1, *decoder.config.grid)
    return Caption(f"{sentence[:1].upper()}{sentence[1:]}.", float(confidence), words_of(texts, looked, saliency))


def contents_of(names: Sequence[str], row: Row) -> Contents:
    """From one row of `Findings`."""
    found = zip(row["labels"], row["scores"].tolist(), row["prominence"].tolist(), strict=True)
    concepts = [Concept(names[label], score, share) for label, score, share in found if score >= LEAST_SCORE]
    return Contents(tuple(concepts), row["vector"])


def _power_of_two(count: int) -> int:
    """Batches are padded to these sizes, so that few graphs are ever recorded."""
    return 1 << (count - 1).bit_length()
