"""Runs models on a data set through the feature cache, so that comparing them costs one backbone pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from captioner.bridge.captioner import BridgeCaptioner
from captioner.checkpoint import CAPTION_HEADS, head_path
from captioner.data.features import ImageSet
from captioner.data.files import find_files
from captioner.data.fixations import measured_densities
from captioner.decoders.base import DecoderInput
from captioner.decoders.search import beam_search
from captioner.evaluation.vlm_cache import CaptionCache
from captioner.heads import BridgeHead, SaliencyHead, load_bridge, load_decoder, load_saliency
from captioner.inference import decode_caption
from captioner.progress import with_progress
from captioner.regions import saliency_from_density
from captioner.results import Caption, Saliency
from captioner.vlm.config import VlmConfig, vlm_config

BATCH_IMAGES = 32


@dataclass(frozen=True)
class Prediction:
    """A model's saliency and caption for one image file."""

    path: Path
    saliency: Saliency
    caption: Caption


class Predictor:
    """Runs any model on one fixed list of images."""

    def __init__(self, file_names: Sequence[str], folders: Sequence[Path], cache: Path, device: torch.device) -> None:
        self.images = ImageSet([find_files(file_names, folders)], cache, device)
        self._cache = cache

    @torch.inference_mode()
    def saliency(self, model: str) -> list[Saliency]:
        """Predict each image's saliency."""
        head = load_saliency(model)
        network, features = head.network.to(self.images.device), self.images.features(head.spec.backbone)
        densities = (network(self.images.chunk_features(chunk)).cpu().numpy() for chunk in features.chunks)
        return [saliency_from_density(density) for chunk in densities for density in chunk]

    @torch.inference_mode()
    def captions(self, model: str, maps: Sequence[Path] = ()) -> list[Prediction]:
        """Caption each image. `maps` are files of fixations, for a model that reads ground-truth saliency."""
        if config := vlm_config(model):
            return self._vlm_predictions(config, self.saliency(model))
        if head_path(model, *CAPTION_HEADS).stem == "bridge":
            return self.bridge_predictions(load_bridge(model), load_saliency(model), maps)
        saliency, decoder = load_saliency(model), load_decoder(model)
        decoder_inputs, network = (
            self.images.decoder_inputs(decoder.spec, saliency, self._true_densities(saliency, maps)),
            decoder.network.to(self.images.device),
        )
        predictions = []
        for batch in torch.arange(len(decoder_inputs)).split(BATCH_IMAGES):
            density, *inputs = decoder_inputs.gather(
                batch.tolist(), ("density", *DecoderInput._fields), self.images.device
            )
            outputs = (
                output.cpu().numpy() for output in (batch, density, *beam_search(network, DecoderInput(*inputs)))
            )
            for number, own_density, *sentence in zip(*outputs, strict=True):
                salient = saliency_from_density(own_density)
                caption = decode_caption(network, salient, *sentence)
                predictions.append(Prediction(self.images.paths[number], salient, caption))
        return predictions

    def bridge_predictions(
        self, bridge: BridgeHead, saliency: SaliencyHead, maps: Sequence[Path] = ()
    ) -> list[Prediction]:
        """Caption each image with a bridge that is guided by any saliency head."""
        rows = self.images.decoder_inputs(bridge.spec, saliency, self._true_densities(saliency, maps))
        captioner, saliencies, captions = BridgeCaptioner(bridge.spec, bridge.network, self.images.device), [], []
        for batch in with_progress(torch.arange(len(rows)).split(BATCH_IMAGES), "Captions"):
            densities, *inputs = rows.gather(batch.tolist(), ("density", *DecoderInput._fields), self.images.device)
            saliencies += [saliency_from_density(density) for density in densities.cpu().numpy()]
            captions += captioner.caption(DecoderInput(*inputs), saliencies[-len(batch) :])
        return [Prediction(*parts) for parts in zip(self.images.paths, saliencies, captions, strict=True)]

    def _true_densities(self, saliency: SaliencyHead, maps: Sequence[Path]) -> torch.Tensor | None:
        return measured_densities(self.images.paths, maps) if saliency.spec.config.kind == "truth" else None

    def _vlm_predictions(self, config: VlmConfig, saliencies: Sequence[Saliency]) -> list[Prediction]:
        captions = CaptionCache(config, self._cache, self.images.device).captions(self.images.paths)
        return [Prediction(*parts) for parts in zip(self.images.paths, saliencies, captions, strict=True)]
