"""Keeps a vision-language model's captions on disk. Each takes seconds, so a stopped evaluation must carry on."""

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from captioner.data.cache import digest, write_atomically
from captioner.images import open_image
from captioner.progress import with_progress
from captioner.results import Caption
from captioner.vlm.config import VlmConfig

if TYPE_CHECKING:
    from captioner.vlm.captioner import VlmCaptioner

SAVE_EVERY = 32  # images


class CaptionCache:
    """One JSON file for each image, in a folder for each model and kind of device."""

    def __init__(self, config: VlmConfig, cache_folder: Path, device: torch.device) -> None:
        self._config, self._device = config, device
        self._folder = cache_folder / f"vlm-{config.fingerprint()}-{device.type}"

    def captions(self, images: Sequence[Path]) -> list[Caption]:
        """Caption each image file. The model is loaded only if a caption is missing."""
        files = [self.path(image.read_bytes()) for image in images]
        return self.fill(files, lambda batch: self.captioner.caption([open_image(images[index]) for index in batch]))

    def path(self, *model_inputs: bytes) -> Path:
        """The file of the caption for these inputs. Keying by content lets data sets share an image's caption."""
        return self._folder / f"{digest([hashlib.sha256(part).hexdigest() for part in model_inputs])}.json"

    def fill(self, files: Sequence[Path], compute: Callable[[list[int]], Sequence[Caption]]) -> list[Caption]:
        """Read the caption in each of `files`. `compute(indexes)` makes those that are missing."""
        missing = [index for index, file in enumerate(files) if not file.exists()]
        self._folder.mkdir(parents=True, exist_ok=True)
        for start in with_progress(range(0, len(missing), SAVE_EVERY), "Captions"):
            batch = missing[start : start + SAVE_EVERY]
            for index, caption in zip(batch, compute(batch), strict=True):
                stored = {"text": caption.text, "confidence": caption.confidence}
                write_atomically(files[index], json.dumps(stored).encode())
        return [Caption(**json.loads(file.read_bytes()), words=()) for file in files]

    @cached_property
    def captioner(self) -> "VlmCaptioner":
        from captioner.vlm.captioner import VlmCaptioner  # transformers takes seconds to import

        return VlmCaptioner.load(self._config, self._device)
