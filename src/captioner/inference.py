"""Pictures in, captions and saliency out."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from captioner.decoders.base import Decoder
from captioner.devices import CudaGraph, choose_device
from captioner.errors import DeviceError
from captioner.heads import load_decoder, load_saliency
from captioner.images import is_blank, scaled_pixels, upright_rgb
from captioner.model import Model
from captioner.regions import saliency_of, words_of
from captioner.results import Caption, Description, Map, Saliency

BATCH_SIZES = {"cpu": 16, "cuda": 64}


class Captioner:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._batch_size = BATCH_SIZES.get(model.device.type, 16)
        self._graphs: dict[int, CudaGraph] = {}

    @classmethod
    def load(cls, model: str = "default", device: str = "auto", *, captions: bool = True) -> Self:
        """`model` is a preset or a checkpoint folder. Without `captions`, only saliency is computed."""
        saliency, decoder = load_saliency(model), load_decoder(model) if captions else None
        try:
            return cls(Model(saliency, decoder, choose_device(device)))
        except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
            raise DeviceError(f"can't load the model on the GPU: {error}") from error

    def describe(self, images: Sequence[Image.Image]) -> list[Description]:
        """One description for each image, in order. A blank image gets neither caption nor saliency."""
        for image in images:
            image.load()  # two threads must not read one file
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # Pillow scales without the GIL
            scaled = list(pool.map(self._scale, images))
        shown = [index for index, sizes in enumerate(scaled) if not is_blank(sizes[0])]
        outputs = dict(zip(shown, self._run([scaled[index] for index in shown]), strict=True))
        return [
            self._description(*outputs[index]) if index in outputs else Description(None, None)
            for index in range(len(images))
        ]

    def _scale(self, image: Image.Image) -> list[NDArray[np.uint8]]:
        picture = upright_rgb(image)
        return [scaled_pixels(picture, size) for size in self._model.sizes]

    def _run(self, images: list[list[NDArray[np.uint8]]]) -> Iterator[tuple[NDArray[Any], ...]]:
        while images:
            batch = images[: self._batch_size]
            try:
                outputs = self._forward([torch.from_numpy(np.stack(size)) for size in zip(*batch, strict=True)])
            except torch.OutOfMemoryError as error:
                self._make_room(len(batch), error)
            except RuntimeError as error:  # cuBLAS and cuDNN raise nothing more precise
                if self._model.device.type == "cpu":
                    raise
                raise DeviceError(f"the GPU failed: {error}") from error
            else:
                yield from zip(*(output.numpy() for output in outputs), strict=True)
                images = images[len(batch) :]

    def _make_room(self, batch_size: int, error: Exception) -> None:
        if self._graphs:  # each holds memory of its own, so the batch may fit without them
            self._graphs.clear()
        elif batch_size > 1:
            self._batch_size = _power_of_two(batch_size) // 2
        else:
            raise DeviceError(f"the GPU has no memory for even one image: {error}") from error

    def _forward(self, pixels: list[Tensor]) -> list[Tensor]:
        device = self._model.device
        if device.type != "cuda":
            return [output.cpu() for output in self._model(*(batch.to(device) for batch in pixels))]
        pixels = [batch.pin_memory().to(device, non_blocking=True) for batch in pixels]
        size = _power_of_two(len(pixels[0]))
        if size not in self._graphs:
            self._graphs[size] = CudaGraph(self._model, [batch.new_zeros(size, *batch.shape[1:]) for batch in pixels])
        return [output.cpu() for output in self._graphs[size](*pixels)]

    def _description(self, density: Map, *sentence: NDArray[Any]) -> Description:
        saliency, decoder = saliency_of(density), self._model.decoder
        return Description(caption_of(decoder.network, saliency, *sentence) if decoder else None, saliency)


def caption_of(decoder: Decoder, saliency: Saliency, words: NDArray[Any], confidence: Map, attention: Map) -> Caption:
    """From one row of `Sentences`."""
    texts = decoder.vocabulary.decode(words.tolist())
    sentence = " ".join(texts)
    looked = attention.reshape(-1, *decoder.config.grid)
    return Caption(f"{sentence[:1].upper()}{sentence[1:]}.", float(confidence), words_of(texts, looked, saliency))


def _power_of_two(count: int) -> int:
    """Batches are padded to these sizes, so that few graphs are ever recorded."""
    return 1 << (count - 1).bit_length()
