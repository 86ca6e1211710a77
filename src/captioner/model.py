"""Backbones and heads, joined into one function from pixels to maps and words."""

from collections.abc import Callable

import torch
from torch import Tensor

from captioner.backbones import Backbone, Features, load_backbone
from captioner.config import BackboneConfig
from captioner.decoders.base import view_of
from captioner.decoders.search import beam_search
from captioner.heads import DecoderHead, SaliencyHead


class Model:
    """Without a decoder it gives saliency alone. Heads on the same backbone share one pass through it."""

    def __init__(
        self,
        saliency: SaliencyHead,
        decoder: DecoderHead | None,
        device: torch.device,
        load: Callable[[BackboneConfig, torch.device], Backbone] = load_backbone,
    ) -> None:
        self.saliency, self.decoder, self.device = saliency, decoder, device
        self.backbones: dict[BackboneConfig, Backbone] = {}
        for head in (saliency, decoder) if decoder else (saliency,):
            head.network.to(device).eval()
            if head.spec.backbone not in self.backbones:
                self.backbones[head.spec.backbone] = load(head.spec.backbone, device)

    @property
    def sizes(self) -> list[tuple[int, int]]:
        return [config.size for config in self.backbones]

    @torch.inference_mode()
    def __call__(self, *pixels: Tensor) -> tuple[Tensor, ...]:
        """Takes the images at each of `sizes`, [B, H, W, 3]. Gives their densities, then the fields of `Sentences`."""
        features = {
            config: Features(*(part.float() for part in backbone(batch)))
            for (config, backbone), batch in zip(self.backbones.items(), pixels, strict=True)
        }
        density = self.saliency.network(features[self.saliency.spec.backbone])
        if self.decoder is None:
            return (density,)
        view = view_of(features[self.decoder.spec.backbone], density, self.decoder.spec.config)
        return density, *beam_search(self.decoder.network, view)
