"""Backbones and heads, joined into one function from pixels to maps, words and concepts."""

from collections.abc import Callable

import torch
from torch import Tensor

from captioner.backbones import Backbone, Features, load_backbone
from captioner.concepts.prominence import find_concepts
from captioner.concepts.tagger import Tagger
from captioner.config import BackboneConfig
from captioner.decoders.base import Decoder, make_decoder_input
from captioner.decoders.search import beam_search
from captioner.heads import BridgeHead, ConceptsHead, DecoderHead, SaliencyHead, TaggerHead


class Model:
    """A saliency head, and optionally a decoder and a concepts head. Heads on one backbone share its pass."""

    def __init__(
        self,
        saliency: SaliencyHead,
        decoder: DecoderHead | BridgeHead | None,
        concepts: ConceptsHead | TaggerHead | None,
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

    @torch.inference_mode()
    def __call__(self, *pixels: Tensor, captions: bool = True) -> dict[str, Tensor]:
        """Run every head on the images, given as one [B, H, W, 3] batch for each of `backbones`.

        Returns `density`, and the fields of `BeamSearchOutput` and `ConceptOutput`, by name. A bridge
        is run by the caller, since its work has no fixed shape, and gets the fields of `DecoderInput`.
        """
        features = {
            config: Features(*(part.float() for part in backbone(batch)))
            for (config, backbone), batch in zip(self.backbones.items(), pixels, strict=True)
        }
        density = self.saliency.network(features[self.saliency.spec.backbone])
        outputs = {"density": density}
        if self.decoder and captions:
            inputs = make_decoder_input(features[self.decoder.spec.backbone], density, self.decoder.spec.config)
            network = self.decoder.network
            outputs |= beam_search(network, inputs)._asdict() if isinstance(network, Decoder) else inputs._asdict()
        if self.concepts:
            head, seen = self.concepts.network, features[self.concepts.spec.backbone]
            outputs |= (
                head(seen, density) if isinstance(head, Tagger) else find_concepts(head, seen, density)
            )._asdict()
        return outputs
