"""Backbones and heads, joined into one function from pixels to maps, words and concepts."""

from collections.abc import Callable

import torch
from torch import Tensor

from captioner.backbones import Backbone, Features, load_backbone
from captioner.concepts.prominence import find_concepts
from captioner.config import BackboneConfig
from captioner.decoders.base import make_decoder_input
from captioner.decoders.search import beam_search
from captioner.heads import ConceptsHead, DecoderHead, SaliencyHead


class Model:
    """A saliency head, and optionally a decoder and a concepts head. Heads on one backbone share its pass."""

    def __init__(
        self,
        saliency: SaliencyHead,
        decoder: DecoderHead | None,
        concepts: ConceptsHead | None,
        device: torch.device,
        load: Callable[[BackboneConfig, torch.device], Backbone] = load_backbone,
    ) -> None:
        self.saliency, self.decoder, self.concepts, self.device = saliency, decoder, concepts, device
        self.backbones: dict[BackboneConfig, Backbone] = {}
        for head in (saliency, decoder, concepts):
            if head:
                head.network.to(device).eval()
                if head.spec.backbone not in self.backbones:
                    self.backbones[head.spec.backbone] = load(head.spec.backbone, device)

    @property
    def sizes(self) -> list[tuple[int, int]]:
        """Each backbone's input size, as (height, width)."""
        return [config.size for config in self.backbones]

    @torch.inference_mode()
    def __call__(self, *pixels: Tensor, captions: bool = True) -> dict[str, Tensor]:
        """Run every head on the images, given as one [B, H, W, 3] batch for each of `sizes`.

        Returns `density`, and the fields of `BeamSearchOutput` and `ConceptOutput`, by name.
        """
        features = {
            config: Features(*(part.float() for part in backbone(batch)))
            for (config, backbone), batch in zip(self.backbones.items(), pixels, strict=True)
        }
        density = self.saliency.network(features[self.saliency.spec.backbone])
        outputs = {"density": density}
        if self.decoder and captions:
            inputs = make_decoder_input(features[self.decoder.spec.backbone], density, self.decoder.spec.config)
            outputs |= beam_search(self.decoder.network, inputs)._asdict()
        if self.concepts:
            outputs |= find_concepts(self.concepts.network, features[self.concepts.spec.backbone], density)._asdict()
        return outputs
