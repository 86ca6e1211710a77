"""A model's output on a data set, through the feature cache, so that comparing models costs one backbone pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from captioner.data.features import ImageSet
from captioner.data.files import find_files
from captioner.data.fixations import measured_densities
from captioner.decoders.base import View
from captioner.decoders.search import beam_search
from captioner.heads import load_decoder, load_saliency
from captioner.inference import caption_of
from captioner.regions import saliency_of
from captioner.results import Caption, Saliency
from captioner.vlm.config import VlmConfig, vlm_config
from captioner.vlm.saved import SavedCaptions

BATCH_IMAGES = 32


@dataclass(frozen=True)
class Prediction:
    path: Path
    saliency: Saliency
    caption: Caption


class Predictor:
    def __init__(self, file_names: Sequence[str], folders: Sequence[Path], cache: Path, device: torch.device) -> None:
        self.images = ImageSet([find_files(file_names, folders)], cache, device)
        self._cache = cache

    @torch.inference_mode()
    def saliency(self, model: str) -> list[Saliency]:
        head = load_saliency(model)
        network, features = head.network.to(self.images.device), self.images.features(head.spec.backbone)
        densities = (network(self.images.of_chunk(chunk)).cpu().numpy() for chunk in features.chunks)
        return [saliency_of(density) for chunk in densities for density in chunk]

    @torch.inference_mode()
    def captions(self, model: str, maps: Sequence[Path] = ()) -> list[Prediction]:
        """`maps` are files of fixations, for a model that reads ground-truth saliency."""
        if config := vlm_config(model):
            return self._asked(config, self.saliency(model))
        saliency, decoder = load_saliency(model), load_decoder(model)
        truth = measured_densities(self.images.paths, maps) if saliency.spec.config.kind == "truth" else None
        views, network = self.images.views(decoder.spec, saliency, truth), decoder.network.to(self.images.device)
        predictions = []
        for batch in torch.arange(len(views)).split(BATCH_IMAGES):
            density, *view = views.gather(batch.tolist(), ("density", *View._fields), self.images.device)
            outputs = (output.cpu().numpy() for output in (batch, density, *beam_search(network, View(*view))))
            for number, own_density, *sentence in zip(*outputs, strict=True):
                salient = saliency_of(own_density)
                caption = caption_of(network, salient, *sentence)
                predictions.append(Prediction(self.images.paths[number], salient, caption))
        return predictions

    def _asked(self, config: VlmConfig, saliencies: Sequence[Saliency]) -> list[Prediction]:
        captions = SavedCaptions(config, self._cache, self.images.device).of(self.images.paths, saliencies)
        return [Prediction(*parts) for parts in zip(self.images.paths, saliencies, captions, strict=True)]
