"""The Saliency Attentive Model (Cornia et al. 2018), Paper A's predictor, on a frozen backbone."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from captioner.backbones import Features
from captioner.config import Channels, SaliencyConfig
from captioner.saliency.base import SaliencySource, as_density, cell_centres
from captioner.standardise import Standardise

STEPS = 4
PRIORS = 16
SUBCELLS = 4  # a patch's features tell where in the patch a face lies, so the readout is finer than the grid


class AttentiveConvLstm(nn.Module):
    """Refines features in four LSTM steps, each with spatial attention from the previous state."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_state = nn.Conv2d(width, width, 3, padding=1, bias=False)  # W
        self.from_features = nn.Conv2d(width, width, 3, padding=1)  # U
        self.to_attention = nn.Conv2d(width, 1, 3, padding=1, bias=False)  # V
        self.gates = nn.Conv2d(2 * width, 4 * width, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:  # [B, C, H, W]
        hidden = cell = torch.zeros_like(features)
        keys = self.from_features(features)
        for _ in range(STEPS):
            scores = self.to_attention(torch.tanh(self.from_state(hidden) + keys))
            attention = scores.flatten(1).softmax(dim=1).view_as(scores)
            attended = features * attention * scores[0].numel()  # scaled so that even attention changes nothing
            input_gate, forget_gate, output_gate, candidate = self.gates(torch.cat([attended, hidden], dim=1)).chunk(
                4, dim=1
            )
            cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
            hidden = output_gate.sigmoid() * cell.tanh()
        return hidden


class LearnedPriors(nn.Module):
    """Joins 16 axis-aligned Gaussians to the features, so that the centre bias is learned."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.means = nn.Parameter(torch.empty(2, PRIORS, 1).uniform_(0.3, 0.7))
        self.log_deviations = nn.Parameter(torch.empty(2, PRIORS, 1).uniform_(0.1, 0.4).log())
        self.mix = nn.Conv2d(width + PRIORS, width, 5, padding=8, dilation=4)

    def gaussians(self, height: int, width: int) -> Tensor:  # [16, H, W]
        down, across = (
            torch.exp(-0.5 * ((cell_centres(count, mean.device) - mean) / log_deviation.exp()) ** 2)
            for count, mean, log_deviation in zip((height, width), self.means, self.log_deviations, strict=True)
        )
        return down[:, :, None] * across[:, None, :]

    def forward(self, features: Tensor) -> Tensor:
        priors = self.gaussians(*features.shape[2:]).expand(len(features), -1, -1, -1)
        return F.relu(self.mix(torch.cat([features, priors], dim=1)))


class Sam(SaliencySource):
    """An attentive ConvLSTM and two sets of learned priors, then a readout."""

    def __init__(self, config: SaliencyConfig, channels: Channels) -> None:
        super().__init__(config, channels)
        self.standardise = Standardise(channels.grid)
        self.narrow = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(channels.grid, config.width), nn.ReLU())
        self.stages = nn.ModuleList(
            [AttentiveConvLstm(config.width), LearnedPriors(config.width), LearnedPriors(config.width)]
        )
        self.readout = nn.Conv2d(config.width, SUBCELLS**2, 1)

    def predict(self, features: Features) -> Tensor:
        maps = self.narrow(self.standardise(features.grid.permute(0, 2, 3, 1))).permute(0, 3, 1, 2)
        for stage in self.stages:
            maps = maps + stage(maps)  # the shortcut is ours: it lets a thousand images train the stack
        logits = F.pixel_shuffle(self.readout(maps), SUBCELLS)[:, 0].float()
        return torch.exp(logits - logits.amax(dim=(1, 2), keepdim=True))


def sam_loss(predicted: Tensor, density: Tensor, fixations: Tensor) -> Tensor:
    """Return 10·KL − 2·CC − NSS, over maps [B, H, W]. `fixations` holds each cell's count."""
    predicted, density = as_density(predicted), as_density(density)
    kl = (density * (density.log() - predicted.log())).sum(dim=(1, 2))
    cc = (_z_scores(predicted) * _z_scores(density)).mean(dim=(1, 2))
    return (10 * kl - 2 * cc - nss(predicted, fixations)).mean()


def nss(predicted: Tensor, fixations: Tensor) -> Tensor:
    """Return each image's normalised scanpath saliency: the mean z-score at its fixations."""
    return (_z_scores(predicted) * as_density(fixations)).sum(dim=(1, 2))


def _z_scores(maps: Tensor) -> Tensor:
    variance, mean = torch.var_mean(maps, dim=(1, 2), keepdim=True, correction=0)
    return (maps - mean) / (variance + 1e-16).sqrt()
