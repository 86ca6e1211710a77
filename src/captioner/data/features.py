"""Computes and caches the features and head inputs of a set of image files."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from captioner.backbones import Features, load_backbone
from captioner.checkpoint import HeadSpec
from captioner.concepts.network import make_concept_input
from captioner.config import BackboneConfig, BridgeConfig, Channels, DecoderConfig
from captioner.data.cache import Chunk, ChunkCache, ChunkedRows, digest
from captioner.decoders.base import make_decoder_input
from captioner.errors import InputError, raise_for_bad_images
from captioner.heads import SaliencyHead
from captioner.images import open_image, resize_pixels
from captioner.progress import with_progress

CHUNK_IMAGES = 128
BATCH_IMAGES = 16  # VGG-16 at 480×640 then fits a small GPU


class ImageSet:
    """The images of `data_sets`, indexed as one sequence.

    Chunks are keyed by their images' bytes and never span two data sets, so runs that share a data set share its
    features, wherever its files are.
    """

    def __init__(self, data_sets: Sequence[Sequence[Path]], cache_folder: Path, device: torch.device) -> None:
        self.device = device
        self.paths = [path for paths in data_sets for path in paths]
        self._cache = ChunkCache(cache_folder)
        self._groups = [
            paths[start : start + CHUNK_IMAGES] for paths in data_sets for start in range(0, len(paths), CHUNK_IMAGES)
        ]
        self._features: dict[BackboneConfig, ChunkedRows] = {}
        self._hashes = [[hashlib.sha256(path.read_bytes()).hexdigest() for path in group] for group in self._groups]

    @property
    def digest(self) -> str:
        return digest(self._hashes)

    def features(self, config: BackboneConfig) -> ChunkedRows:
        """Return the fields of `Features` for each image."""
        if config not in self._features:
            self._features[config] = self._encode(config)
        return self._features[config]

    def _encode(self, config: BackboneConfig) -> ChunkedRows:
        keys = self._keys(config)
        missing = [group for group, key in zip(self._groups, keys, strict=True) if not self._cache.path(key).exists()]
        _check_images(list(dict.fromkeys(path for group in missing for path in group)))
        backbone = cache(lambda: load_backbone(config, self.device))

        @torch.inference_mode()
        def encode(index: int) -> Chunk:
            pixels = np.stack(
                [resize_pixels(open_image(path), config.size, config.resampling) for path in self._groups[index]]
            )
            parts = [backbone()(batch.to(self.device)) for batch in torch.from_numpy(pixels).split(BATCH_IMAGES)]
            return dict(zip(Features._fields, map(torch.cat, zip(*parts, strict=True)), strict=True))

        return self._cache.fill(keys, encode, "Features")

    def decoder_inputs(
        self,
        decoder: HeadSpec[DecoderConfig] | HeadSpec[BridgeConfig],
        saliency: SaliencyHead,
        truth: Tensor | None = None,
    ) -> ChunkedRows:
        """Return the fields of `DecoderInput`, and `density`, for each image.

        `truth`, [N, 64, 64], replaces the saliency head's predictions.
        """
        decoder_features, saliency_features = self.features(decoder.backbone), self.features(saliency.spec.backbone)
        measured = truth.split([len(group) for group in self._groups]) if truth is not None else None
        network = saliency.network.to(self.device).eval()

        @torch.inference_mode()
        def pool(index: int) -> Chunk:
            density = (
                measured[index].to(self.device)
                if measured
                else network(self.chunk_features(saliency_features.chunks[index]))
            )
            inputs = make_decoder_input(self.chunk_features(decoder_features.chunks[index]), density, decoder.config)
            return {**inputs._asdict(), "density": density / density.amax(dim=(1, 2), keepdim=True)}

        weights = [truth] if truth is not None else list(network.state_dict().values())
        recipe = (saliency.spec, [_tensor_digest(tensor) for tensor in weights])
        shape = (decoder.config.grid, decoder.config.inner_layers)
        keys = [digest(key, recipe, shape) for key in self._keys(decoder.backbone)]
        return self._cache.fill(keys, pool, "Saliency")

    def concept_inputs(self, backbone: BackboneConfig, grid: tuple[int, int]) -> ChunkedRows:
        """Return the fields of `ConceptInput` for each image."""
        features = self.features(backbone)
        keys = [digest(key, "outline", grid) for key in self._keys(backbone)]
        return self._cache.fill(
            keys,
            lambda index: make_concept_input(self.chunk_features(features.chunks[index]), grid)._asdict(),
            "Pooling",
        )

    def chunk_features(self, chunk: Chunk) -> Features:
        """Move a cached chunk to the device, as float32 `Features`."""
        return Features(*(chunk[field].to(self.device).float() for field in Features._fields))

    def _keys(self, config: BackboneConfig) -> list[str]:
        own_weights = Path(config.source, "model.safetensors")
        source = hashlib.sha256(own_weights.read_bytes()).hexdigest() if own_weights.is_file() else config.source
        settings = (config.kind, source, config.size, config.layers, config.int8)
        return [digest(*settings, hashes) for hashes in self._hashes]


def feature_channels(features: ChunkedRows) -> Channels:
    """Return the widths of cached features."""
    return Channels(*(features.chunks[0][field].shape[1] for field in Features._fields))


def _tensor_digest(tensor: Tensor) -> str:
    return hashlib.sha256(tensor.cpu().numpy().tobytes()).hexdigest()


def _check_images(paths: Sequence[Path]) -> None:
    """Raise one error for all unreadable files, before the backbone's far longer work begins."""
    faults = []
    for path in with_progress(paths, "Checking images"):
        try:
            open_image(path)
        except InputError as error:
            faults.append(str(error))
    raise_for_bad_images(faults, "can't be read")
