"""What the heads read of a set of image files, through the cache."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from captioner.backbones import Features, load_backbone
from captioner.checkpoint import HeadSpec
from captioner.concepts.network import outline_of
from captioner.config import BackboneConfig, Channels, DecoderConfig
from captioner.data.cache import Chunk, ChunkCache, Rows, digest
from captioner.decoders.base import view_of
from captioner.errors import InputError, refuse_all
from captioner.heads import SaliencyHead
from captioner.images import open_image, scaled_pixels
from captioner.progress import tracked

CHUNK_IMAGES = 128
BATCH_IMAGES = 16  # VGG-16 at 480×640 then fits a small GPU


class ImageSet:
    """Images numbered through `data_sets`. Chunks are keyed by their images' bytes and never span two data sets,
    so runs that share a data set share its features, wherever its files lie."""

    def __init__(self, data_sets: Sequence[Sequence[Path]], cache_folder: Path, device: torch.device) -> None:
        self.device = device
        self.paths = [path for paths in data_sets for path in paths]
        self._cache = ChunkCache(cache_folder)
        self._groups = [
            paths[start : start + CHUNK_IMAGES] for paths in data_sets for start in range(0, len(paths), CHUNK_IMAGES)
        ]
        self._features: dict[BackboneConfig, Rows] = {}
        self._contents = [[hashlib.sha256(path.read_bytes()).hexdigest() for path in group] for group in self._groups]

    @property
    def digest(self) -> str:
        return digest(self._contents)

    def features(self, config: BackboneConfig) -> Rows:
        if config not in self._features:
            self._features[config] = self._encode(config)
        return self._features[config]

    def _encode(self, config: BackboneConfig) -> Rows:
        keys = self._keys(config)
        missing = [group for group, key in zip(self._groups, keys, strict=True) if not self._cache.path(key).exists()]
        _check_images(list(dict.fromkeys(path for group in missing for path in group)))
        backbone = cache(lambda: load_backbone(config, self.device))

        @torch.inference_mode()
        def encode(index: int) -> Chunk:
            pixels = np.stack([scaled_pixels(open_image(path), config.size) for path in self._groups[index]])
            parts = [backbone()(batch.to(self.device)) for batch in torch.from_numpy(pixels).split(BATCH_IMAGES)]
            return dict(zip(Features._fields, map(torch.cat, zip(*parts, strict=True)), strict=True))

        return self._cache.fill(keys, encode, "Features")

    def views(self, decoder: HeadSpec[DecoderConfig], saliency: SaliencyHead, truth: Tensor | None = None) -> Rows:
        """The fields of `View`, and `density`. `truth` [N, 64, 64] stands in for the head's predictions."""
        seen, looked_at = self.features(decoder.backbone), self.features(saliency.spec.backbone)
        measured = truth.split([len(group) for group in self._groups]) if truth is not None else None
        network = saliency.network.to(self.device).eval()

        @torch.inference_mode()
        def pool(index: int) -> Chunk:
            density = measured[index].to(self.device) if measured else network(self.of_chunk(looked_at.chunks[index]))
            view = view_of(self.of_chunk(seen.chunks[index]), density, decoder.config)
            return {**view._asdict(), "density": density / density.amax(dim=(1, 2), keepdim=True)}

        weights = [truth] if truth is not None else list(network.state_dict().values())
        recipe = (saliency.spec, [_tensor_digest(tensor) for tensor in weights])
        shape = (decoder.config.grid, decoder.config.inner_layers)
        keys = [digest(key, recipe, shape) for key in self._keys(decoder.backbone)]
        return self._cache.fill(keys, pool, "Saliency")

    def outlines(self, backbone: BackboneConfig, grid: tuple[int, int]) -> Rows:
        """The fields of `Outline`."""
        features = self.features(backbone)
        keys = [digest(key, "outline", grid) for key in self._keys(backbone)]
        return self._cache.fill(
            keys, lambda index: outline_of(self.of_chunk(features.chunks[index]), grid)._asdict(), "Pooling"
        )

    def of_chunk(self, chunk: Chunk) -> Features:
        return Features(*(chunk[field].to(self.device).float() for field in Features._fields))

    def _keys(self, config: BackboneConfig) -> list[str]:
        own_weights = Path(config.source, "model.safetensors")
        source = hashlib.sha256(own_weights.read_bytes()).hexdigest() if own_weights.is_file() else config.source
        settings = (config.kind, source, config.size, config.layers, config.int8)
        return [digest(*settings, contents) for contents in self._contents]


def channels_of(features: Rows) -> Channels:
    return Channels(*(features.chunks[0][field].shape[1] for field in Features._fields))


def _tensor_digest(tensor: Tensor) -> str:
    return hashlib.sha256(tensor.cpu().numpy().tobytes()).hexdigest()


def _check_images(paths: Sequence[Path]) -> None:
    """Decoding takes a hundredth of the backbone's time, so every broken file is named before that is spent."""
    faults = []
    for path in tracked(paths, "Checking images"):
        try:
            open_image(path)
        except InputError as error:
            faults.append(str(error))
    refuse_all(faults, "can't be read")
