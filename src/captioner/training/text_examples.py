"""Makes image features for sentences that have no picture, so that a captioner can learn from text alone."""

import torch
from torch import Tensor
from torch.nn import functional as F

from captioner.decoders.base import DecoderInput

RIDGE = 3.0


class FeatureShifter:
    """Moves a real picture's features from what its own caption says to what another sentence says.

    A ridge regression predicts an image embedding from its caption's. Adding the difference of two predictions to a
    picture swaps its subject, and keeps all that no caption tells, so the result is as noisy as real features are.
    """

    def __init__(self, captions: Tensor, images: Tensor, sample: DecoderInput) -> None:
        """`captions` and `images` are paired embeddings, [N, C]. `sample` shows how regions follow their summary."""
        captions, images = captions - captions.mean(dim=0), images - images.mean(dim=0)
        identity = torch.eye(captions.shape[1], device=captions.device)
        # The regression shrinks towards a scaled identity, which keeps the subjects that no training picture shows.
        scale = _slope(captions, images)
        correction = torch.linalg.solve(
            captions.T @ captions + RIDGE * identity, captions.T @ (images - scale * captions)
        )
        self._text_to_image = scale * identity + correction
        self._region_share = _slope(sample.summary, sample.regions.mean(dim=1))

    def shift(self, inputs: DecoderInput, old_captions: Tensor, new_captions: Tensor) -> DecoderInput:
        """Shift each picture's features by the difference between two captions' embeddings, [B, C]."""
        change = (new_captions - old_captions) @ self._text_to_image
        regions = inputs.regions + self._region_share * change[:, None]
        return DecoderInput(regions, F.normalize(inputs.summary + change, dim=1), inputs.saliency)


def _slope(causes: Tensor, effects: Tensor) -> Tensor:
    causes, effects = causes - causes.mean(dim=0), effects - effects.mean(dim=0)
    return (causes * effects).sum() / causes.square().sum().clamp_min(1e-9)
