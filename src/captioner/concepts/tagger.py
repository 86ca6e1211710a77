"""Open-vocabulary concepts: labels are compared with a picture in SigLIP 2's shared space, and need no training."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from captioner.backbones import Features
from captioner.concepts.prominence import MAX_LABELS, ConceptOutput, prominence
from captioner.config import Channels, TaggerConfig

COSINE_SCALE = 100  # about SigLIP's own
MASK_LEVEL, MASK_SOFTNESS = 0.6, 0.08  # as shares of a label's best match with any cell


class Tagger(nn.Module):
    """Scores a label by how well it matches a picture, beside the built-in labels and beside other pictures."""

    label_vectors: Tensor  # [V, C], of the built-in labels
    mean_image: Tensor  # [C], of the training pictures
    calibration: Tensor  # the weight of each of `evidence`'s terms
    own_vectors: Tensor | None  # of a user's labels, which are scored in place of the built-in ones

    def __init__(self, config: TaggerConfig, channels: Channels, labels: int) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("label_vectors", torch.zeros(labels, channels.summary))
        self.register_buffer("mean_image", torch.zeros(channels.summary))
        self.register_buffer("calibration", torch.zeros(4))
        self.register_buffer("own_vectors", None, persistent=False)

    @property
    def vectors(self) -> Tensor:
        return self.label_vectors if self.own_vectors is None else self.own_vectors

    def evidence(self, images: Tensor) -> Tensor:
        """Return the terms of each label's logit for image embeddings [B, C], as [B, V, 4].

        They are the label's match with the picture, the built-in labels' best matches with it, the label's match with
        an average picture, and 1.
        """
        match = COSINE_SCALE * images @ self.vectors.T
        competition = (COSINE_SCALE * images @ self.label_vectors.T).logsumexp(dim=1, keepdim=True)
        usual = COSINE_SCALE * self.vectors @ self.mean_image
        return torch.stack(torch.broadcast_tensors(match, competition, usual, match.new_ones(())), dim=2)

    def forward(self, features: Features, density: Tensor) -> ConceptOutput:
        """Find a batch's likeliest labels. `density` is its saliency, [B, 64, 64]."""
        logits = self.evidence(features.summary) @ self.calibration
        likeliest, labels = logits.topk(min(MAX_LABELS, logits.shape[1]))
        masks = self.masks(features.last_layer, self.vectors[labels])
        return ConceptOutput(labels, likeliest.sigmoid(), prominence(masks, density), features.summary)

    def masks(self, cells: Tensor, vectors: Tensor) -> Tensor:
        """Return where each label is, [B, K, H, W] in 0–1, from cells [B, C, H, W] and label vectors [B, K, C]."""
        match = torch.einsum("bchw,bkc->bkhw", cells, vectors - self.label_vectors.mean(dim=0))
        match = F.avg_pool2d(match, 3, stride=1, padding=1, count_include_pad=False)
        best = match.amax(dim=(2, 3), keepdim=True).clamp_min(1e-3)
        return torch.sigmoid((match / best - MASK_LEVEL) / MASK_SOFTNESS)
