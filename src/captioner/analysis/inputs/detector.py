"""Detects objects with DETR (Carion et al. 2020), for data sets without object annotations."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from captioner.backbones import IMAGENET_DEVIATION, IMAGENET_MEAN
from captioner.data.cache import Chunk, ChunkCache, digest
from captioner.errors import ModelError
from captioner.hub import model_folder
from captioner.images import open_image, resize_pixels
from captioner.results import Box

DETECTOR = "facebook/detr-resnet-50"
FILES = ("config.json", "model.safetensors")
CHUNK_IMAGES = 10
MIN_SCORE = 0.9

# Its labels have a place for each of COCO's 91 numbers, but nothing was ever outlined under these.
UNUSED_LABELS = {
    "N/A",
    "street sign",
    "hat",
    "shoe",
    "eye glasses",
    "plate",
    "mirror",
    "window",
    "desk",
    "door",
    "blender",
}

# The published backbone is timm's, which needs torchvision. transformers has the same ResNet under other names.
RESNET_NAMES = {
    r"conv_encoder\.model\.conv1": "model.embedder.embedder.convolution",
    r"conv_encoder\.model\.bn1": "model.embedder.embedder.normalization",
    **{
        rf"conv_encoder\.model\.layer{stage + 1}\.(\d+)\.{theirs}": rf"model.encoder.stages.{stage}.layers.\1.{ours}"
        for stage in range(4)
        for theirs, ours in [
            *((f"conv{n + 1}", f"layer.{n}.convolution") for n in range(3)),
            *((f"bn{n + 1}", f"layer.{n}.normalization") for n in range(3)),
            (r"downsample\.0", "shortcut.convolution"),
            (r"downsample\.1", "shortcut.normalization"),
        ]
    },
}


@dataclass(frozen=True)
class Detection:
    """An object's category, and its box in 0–1 of the image."""

    category: str
    box: Box


class Detector:
    """Called with image files, it returns each one's confident detections, through the cache."""

    def __init__(self, short_side: int, cache_folder: Path, device: torch.device) -> None:
        self.source = os.environ.get("CAPTIONER_DETECTOR") or DETECTOR
        self._short_side, self._cache, self._device = short_side, ChunkCache(cache_folder), device
        try:
            self._folder = model_folder(self.source, FILES)
            labels = json.loads((self._folder / "config.json").read_bytes())["id2label"]
        except (OSError, KeyError, ValueError) as error:
            raise self._load_error(error) from error
        self.categories = {int(number): name for number, name in labels.items() if name not in UNUSED_LABELS}

    def __call__(self, paths: Sequence[Path]) -> list[list[Detection]]:
        groups = [paths[start : start + CHUNK_IMAGES] for start in range(0, len(paths), CHUNK_IMAGES)]
        hashes = [[hashlib.sha256(path.read_bytes()).hexdigest() for path in group] for group in groups]
        network = cache(self._load)

        def detect(index: int) -> Chunk:
            rows = [self._queries(network(), path) for path in groups[index]]
            return dict(zip(("scores", "labels", "boxes"), map(torch.stack, zip(*rows, strict=True)), strict=True))

        rows = self._cache.fill([digest(self.source, self._short_side, part) for part in hashes], detect, "Objects")
        fields = rows.gather(range(len(rows)), ("scores", "labels", "boxes"), torch.device("cpu"))
        return [self._confident_detections(*row) for row in zip(*fields, strict=True)]

    @torch.inference_mode()
    def _queries(self, network: nn.Module, path: Path) -> tuple[Tensor, Tensor, Tensor]:
        image = open_image(path)
        scale = self._short_side / max(min(image.size), max(image.size) * 0.6)  # as in training: 800 by 1333 at most
        pixels = resize_pixels(image, (max(1, round(image.height * scale)), max(1, round(image.width * scale))))
        colours = (torch.tensor(pixels) / 255 - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_DEVIATION)
        output = network(colours[None].permute(0, 3, 1, 2).to(self._device))
        scores, labels = output.logits[0].softmax(dim=1)[:, :-1].max(dim=1)  # the last class is "no object"
        return scores, labels, output.pred_boxes[0]

    def _confident_detections(self, scores: Tensor, labels: Tensor, boxes: Tensor) -> list[Detection]:
        kept = scores >= MIN_SCORE
        return [
            Detection(self.categories[label], (x - width / 2, y - height / 2, width, height))
            for label, (x, y, width, height) in zip(labels[kept].long().tolist(), boxes[kept].tolist(), strict=True)
            if label in self.categories
        ]

    def _load(self) -> nn.Module:
        from transformers import DetrConfig, DetrForObjectDetection
        from transformers.utils import logging

        logging.disable_progress_bar()
        logging.set_verbosity_error()  # it would list the batch counters that it rightly drops
        settings = json.loads((self._folder / "config.json").read_bytes())
        resnet = {"model_type": "resnet", "out_features": ["stage4"]}
        config = DetrConfig(**settings | {"backbone": None, "backbone_config": resnet})
        try:
            loaded: Any = DetrForObjectDetection.from_pretrained(
                self._folder, config=config, key_mapping=RESNET_NAMES, output_loading_info=True
            )
        except (OSError, RuntimeError, SafetensorError) as error:
            raise self._load_error(error) from error
        network, loading = loaded
        if loading["missing_keys"]:
            raise self._load_error(f"it has no {min(loading['missing_keys'])}")
        ready: nn.Module = network.eval().to(self._device, memory_format=torch.channels_last)
        return ready

    def _load_error(self, cause: object) -> ModelError:
        return ModelError(
            f"can't load the detector from {self.source}: {cause}\nWithout the Hugging Face hub, put "
            f"the {' and '.join(FILES)} of {DETECTOR} in a folder, and name that in CAPTIONER_DETECTOR."
        )
