"""Captions of a data set take seconds each, so they are kept on disk, and a run that was stopped carries on."""

import hashlib
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from captioner.data.cache import digest, write_whole
from captioner.images import open_image
from captioner.progress import tracked
from captioner.results import Caption, Saliency
from captioner.vlm.config import VlmConfig

if TYPE_CHECKING:
    from captioner.vlm.writer import VlmWriter

SAVE_EVERY = 32  # images


class SavedCaptions:
    def __init__(self, config: VlmConfig, cache_folder: Path, device: torch.device) -> None:
        self._config, self._device = config, device
        self._folder = cache_folder / f"vlm-{config.fingerprint()}-{device.type}"

    def of(self, images: Sequence[Path], saliencies: Sequence[Saliency]) -> list[Caption]:
        """The model is loaded only if a caption is missing."""
        files = [self.file(image, saliency) for image, saliency in zip(images, saliencies, strict=True)]
        missing = [index for index, file in enumerate(files) if not file.exists()]
        self._folder.mkdir(parents=True, exist_ok=True)
        writer = cache(self._load)
        for start in tracked(range(0, len(missing), SAVE_EVERY), "Captions"):
            batch = missing[start : start + SAVE_EVERY]
            captions = writer().caption([open_image(images[i]) for i in batch], [saliencies[i] for i in batch])
            for index, caption in zip(batch, captions, strict=True):
                write_whole(files[index], json.dumps({"text": caption.text, "confidence": caption.confidence}).encode())
        return [Caption(**json.loads(file.read_bytes()), words=()) for file in files]

    def file(self, image: Path, saliency: Saliency) -> Path:
        """Named by what the model reads, so that it serves any set that has the image, wherever that lies."""
        read = [image.read_bytes(), *([saliency.density.tobytes()] if self._config.is_steered else [])]
        return self._folder / f"{digest([hashlib.sha256(part).hexdigest() for part in read])}.json"

    def _load(self) -> "VlmWriter":
        from captioner.vlm.writer import VlmWriter  # transformers takes seconds to import

        return VlmWriter.load(self._config, self._device)
