"""Paper B's learned saliency (iSEEL, Tavakoli et al. 2017): one extreme learning machine for each training image."""

import torch
from torch import Tensor
from torch.nn import functional as F

from captioner.backbones import Features
from captioner.config import Channels, SaliencyConfig
from captioner.pooling import average_pool
from captioner.saliency.base import SaliencySource

RIDGE = 0.01


class ElmEnsemble(SaliencySource):
    """Sums the maps of the machines whose training images are most like this one."""

    signatures: Tensor  # [M, D]: what each machine's image looked like
    hidden: Tensor  # [M, D + 1, H]: random, and never trained; the last row is the bias
    output: Tensor  # [M, H, 1]

    def __init__(self, config: SaliencyConfig, channels: Channels) -> None:
        super().__init__(config, channels)
        self.register_buffer("signatures", torch.empty(0, channels.summary))
        self.register_buffer("hidden", torch.empty(0, channels.summary + 1, config.width))
        self.register_buffer("output", torch.empty(0, config.width, 1))

    def fit(self, features: Features, densities: Tensor) -> None:
        targets = average_pool(densities, (features.grid.shape[2], features.grid.shape[3])).flatten(1)
        targets = targets / targets.amax(dim=1, keepdim=True)
        # Rounded as they will be stored, or the fitted outputs would not match them.
        hidden = self.hidden.new_empty(len(targets), *self.hidden.shape[1:]).uniform_(-1, 1).half().float()
        activity = torch.tanh(_locations(features) @ hidden)  # [B, L, H]
        ridge = RIDGE * torch.eye(self.config.width, device=activity.device)
        output = torch.linalg.solve(activity.mT @ activity + ridge, activity.mT @ targets[..., None])
        self.signatures = torch.cat([self.signatures, F.normalize(features.summary)])
        self.hidden = torch.cat([self.hidden, hidden])
        self.output = torch.cat([self.output, output])

    def predict(self, features: Features) -> Tensor:
        similarity = F.normalize(features.summary) @ self.signatures.T
        nearest = similarity.topk(min(self.config.neighbours, len(self.signatures))).indices
        maps = [
            F.relu(torch.tanh(locations @ self.hidden[machines]) @ self.output[machines]).sum(dim=0)
            for locations, machines in zip(_locations(features), nearest, strict=True)
        ]
        return torch.stack(maps).view(-1, *features.grid.shape[2:])


def _locations(features: Features) -> Tensor:
    """Return [B, L, D + 1]: each location of the last layer at unit length, then a 1 for the bias."""
    return F.pad(F.normalize(features.last_layer.flatten(2).mT, dim=2), (0, 1), value=1.0)
