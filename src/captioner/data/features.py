"""Backbone features of a list of image files, through the cache."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

from captioner.backbones import Backbone, Features, load_backbone
from captioner.config import BackboneConfig
from captioner.data import cache
from captioner.images import open_image, scaled_pixels

CHUNK_IMAGES = 128


@dataclass
class FeatureCache:
    config: BackboneConfig
    folder: Path
    device: torch.device

    @cached_property
    def backbone(self) -> Backbone:
        return load_backbone(self.config, self.device)

    def key(self, paths: Sequence[Path]) -> str:
        config = self.config
        contents = [hashlib.sha256(path.read_bytes()).hexdigest() for path in paths]
        return cache.digest(config.kind, config.source, config.size, config.layers, config.int8, contents)

    def chunks(self, paths: Sequence[Path]) -> list[cache.Chunk]:
        groups = [paths[start : start + CHUNK_IMAGES] for start in range(0, len(paths), CHUNK_IMAGES)]
        return cache.fill(self.folder, [self.key(group) for group in groups], lambda index: self.encode(groups[index]))

    @torch.inference_mode()
    def encode(self, paths: Sequence[Path]) -> cache.Chunk:
        pixels = torch.from_numpy(scaled_pixels([open_image(path) for path in paths], self.config.size))
        batches = [self.backbone(batch) for batch in pixels.to(self.device).split(2)]
        return {name: torch.cat(parts).half().cpu() for name, *parts in zip(Features._fields, *batches, strict=True)}
