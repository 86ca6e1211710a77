"""Train the shot network on synthetic edits, and score it on edits of held-out pictures."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from ingest.shots.boundary import Boundary, DetectionCounts, match_boundaries
from ingest.shots.features import LAGS, FeatureExtractor, FrameFeatures
from ingest.shots.network import CONTEXT_RADIUS, LAYERS, Network
from ingest.shots.postprocessing import BoundaryExtractor
from ingest.shots.training import synthetic_edits, synthetic_shots, textures
from ingest.shots.training.muon import Muon

WINDOW = 416  # frames
LEARNING_RATE = 6e-3
LOSS_WEIGHTS = (5.0, 1.0, 0.2)  # a cut is one frame, a dissolve is many, and mattes are easy
WEIGHTS_FORMAT = "1"


@dataclass(frozen=True)
class Recipe:
    """The sizes of a training run. The defaults made the shipped weights, and need a GPU with about 60 GB."""

    scenes: int = 12_000  # two shots each, 0.9 MB
    edits: int = 80_000  # 0.4 MB each
    steps: int = 5000
    batch: int = 48
    seed: int = 0

    def __post_init__(self) -> None:
        if self.edits < 3 or min(self.scenes, self.steps, self.batch) < 1:
            raise ValueError("edits must be at least 3, and scenes, steps and batch at least 1")


class EditDataset(NamedTuple):
    """The features and labels of edits laid end to end, in half precision."""

    features: FrameFeatures
    labels: Tensor


def train(packed: Path, out: Path, recipe: Recipe) -> DetectionCounts:
    """Write half-precision weights to `out`, and return their score on the held-out edits."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    footage, held_out = (textures.load(packed, split, device) for split in ("train", "val"))
    with device:
        torch.manual_seed(recipe.seed)
        network = fit(make_dataset(footage, recipe.scenes, recipe.edits), recipe)
        weights = {name: weight.detach().half().cpu() for name, weight in network.weights.items()}
        save_file(weights, out, {"format": WEIGHTS_FORMAT, "recipe": repr(recipe)})
        torch.manual_seed(0)
        return validate(network, make_dataset(held_out, min(recipe.scenes, 100), min(recipe.edits, 300)))


def make_dataset(footage: textures.TextureSet, scenes: int, count: int) -> EditDataset:
    """Render two shots for each of `scenes`, compose `count` edits from them, and compute their features."""
    batch_size = 128 if footage.textures.is_cuda else 2  # a CPU is fastest on what fits its cache
    shots, extract = synthetic_shots.render_shots(footage, 2 * scenes, batch_size), FeatureExtractor(torch)
    columns: list[Tensor] = []
    for done in range(0, count, batch_size):
        frames, labels = synthetic_edits.compose_edits(shots, min(batch_size, count - done))
        parts = [*extract(frames), labels]
        columns = columns or [
            torch.empty(count * synthetic_edits.FRAMES, *part.shape[1:], dtype=torch.half) for part in parts
        ]
        for column, part in zip(columns, parts, strict=True):
            column[done * synthetic_edits.FRAMES :][: len(part)] = part
    print(f"composed {count} edits from {len(shots)} shots", file=sys.stderr)
    return EditDataset(FrameFeatures(*columns[:-1]), columns[-1])


def fit(dataset: EditDataset, recipe: Recipe) -> Network:
    """Train a new network, with Muon for the hidden matrices and Adam for the other weights."""
    network = Network(initial_weights(), torch)
    parameters = list(network.weights.values())
    hidden = {name for name in network.weights if name.endswith(".weight") and name != "scores.weight"}
    muon = Muon([weight for name, weight in network.weights.items() if name in hidden])
    adam = torch.optim.Adam([weight for name, weight in network.weights.items() if name not in hidden])
    loss_weights, recent = torch.tensor(LOSS_WEIGHTS), torch.zeros(3)
    for step in range(1, recipe.steps + 1):
        features, labels = _windows(dataset, recipe.batch, backwards=step % 2 == 0)
        errors = functional.binary_cross_entropy_with_logits(network(features), labels, reduction="none").mean((0, 1))
        (errors @ loss_weights).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        rate = adam.param_groups[0]["lr"] = LEARNING_RATE * min(step / 50, 1 - step / (recipe.steps + 1))
        muon.step(rate)
        adam.step()
        adam.zero_grad()
        recent = recent.lerp(errors.detach(), 0.01)
        if step % 500 == 0:
            print(f"step {step}: cut, gradual and matte loss {recent.cpu().numpy()}", file=sys.stderr)
    return network


def initial_weights() -> dict[str, Tensor]:
    weights = {}
    for name, (inputs, outputs) in LAYERS.items():
        scale = 0.2 if name.startswith(("mix", "scores")) else 1.0
        weights[f"{name}.weight"] = torch.randn(inputs, outputs) * scale / inputs**0.5
        weights[f"{name}.bias"] = torch.full((outputs,), -3.0 if name == "scores" else 0.0)
    return {name: weight.requires_grad_() for name, weight in weights.items()}


@torch.no_grad()
def validate(network: Network, dataset: EditDataset) -> DetectionCounts:
    """Match the network's boundaries to the labelled ones, within two frames."""
    scores = []
    for start in range(0, len(dataset.labels) - 2 * CONTEXT_RADIUS, WINDOW - 2 * CONTEXT_RADIUS):
        scores += (
            network(FrameFeatures(*(part[start : start + WINDOW].float() for part in dataset.features)))
            .sigmoid()
            .tolist()
        )
    middles = [(found.first + found.end) / 2 for found in _boundaries(scores)]
    spans = [(label.first, label.end) for label in _boundaries(dataset.labels[CONTEXT_RADIUS:-CONTEXT_RADIUS].tolist())]
    return match_boundaries(middles, spans, tolerance=2)


def _windows(dataset: EditDataset, count: int, backwards: bool) -> tuple[FrameFeatures, Tensor]:
    """Sample `count` windows, T B …. Played backwards, each feature moves to the other frame of its pair."""
    starts = torch.randint(len(dataset.labels) - WINDOW - max(LAGS), (count,))
    frames = starts + torch.arange(WINDOW)[:, None]
    own, pairs, whole = dataset.features
    if backwards:
        frames = frames.flip(0)
        pairs = torch.stack([pairs[frames + lag, :, n] for n, lag in enumerate(LAGS)], -2)
        whole = torch.stack([whole[frames + lag, n] for n, lag in enumerate(LAGS)], -2)
        labels = torch.cat([dataset.labels[frames + 1, :1], dataset.labels[frames, 1:]], -1)
    else:
        pairs, whole, labels = pairs[frames], whole[frames], dataset.labels[frames]
    return FrameFeatures(own[frames].float(), pairs.float(), whole.float()), labels[
        CONTEXT_RADIUS:-CONTEXT_RADIUS
    ].float()


def _boundaries(scores: Iterable[Sequence[float]]) -> list[Boundary]:
    extractor = BoundaryExtractor(frame_rate=25)
    return [found for frame in scores for found in extractor.push(*frame)] + extractor.finish()
