"""The training loop, and its score on edits composed from held-out material."""

import math
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from ingest.shots.boundary import Boundary, Tally, tally
from ingest.shots.events import Events
from ingest.shots.network import LAYERS, REACH, Network
from ingest.shots.training import edits, material, takes

EDIT_FRAMES = 288
LEARNING_RATE = 2.5e-3
LOSS_WEIGHTS = (6.0, 1.0, 0.2)  # a cut is one frame, a dissolve is many, and mattes are easy
WEIGHTS_FORMAT = "1"


@dataclass(frozen=True)
class Recipe:
    seconds: float = 240  # the schedule follows the clock, so a run fits the time that a GPU is rented for
    takes: int = 32_768  # 0.6 MB each, on the device
    batch: int = 32
    validation_batches: int = 16
    seed: int = 0


def train(packed: Path, out: Path, recipe: Recipe) -> Tally:
    """Write half-precision weights to `out`, and return their score on the held-out edits."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.set_float32_matmul_precision("high")
    footage, held_out = (material.load(packed, split, device) for split in ("train", "val"))
    torch.manual_seed(recipe.seed)
    torch.set_default_device(device if device.type == "cuda" else None)  # type: ignore[no-untyped-call]
    network = Network(initial_weights(), torch, convolve_torch)
    bank = takes.film(footage, recipe.takes)
    print(f"{len(bank)} takes filmed on {device}", file=sys.stderr)
    steps = _fit(network, bank, recipe)
    weights = {name: weight.detach().half().cpu() for name, weight in network.weights.items()}
    save_file(weights, out, {"format": WEIGHTS_FORMAT, "steps": str(steps), "recipe": repr(recipe)})
    torch.manual_seed(0)
    return validate(network, takes.film(held_out, min(recipe.takes, 2048)), recipe)


def initial_weights() -> dict[str, Tensor]:
    weights = {}
    for name, (inputs, outputs) in LAYERS.items():
        scale = 0.2 if name.startswith(("mix", "scores")) else 1.2
        weights[f"{name}.weight"] = torch.randn(inputs, outputs) * scale / inputs**0.5
        weights[f"{name}.bias"] = torch.full((outputs,), -3.0 if name == "scores" else 0.0)
    return {name: weight.requires_grad_() for name, weight in weights.items()}


def convolve_torch(images: Tensor, weight: Tensor) -> Tensor:
    kernel = weight.view(4, 4, images.shape[-1], -1).permute(3, 2, 0, 1)
    return functional.conv2d(images.permute(0, 3, 1, 2), kernel, stride=2, padding=1).permute(0, 2, 3, 1)


@torch.no_grad()
def validate(network: Network, bank: Tensor, recipe: Recipe) -> Tally:
    total = Tally()
    for _ in range(recipe.validation_batches):
        frames, labels = edits.compose(bank, recipe.batch, EDIT_FRAMES)
        for scores, truth in zip(network(frames).sigmoid().tolist(), labels[:, REACH:-REACH].tolist(), strict=True):
            middles = [(found.first + found.end) / 2 for found in _boundaries(scores)]
            total += tally(middles, [(label.first, label.end) for label in _boundaries(truth)], tolerance=2)
    return total


def _fit(network: Network, bank: Tensor, recipe: Recipe) -> int:
    parameters = list(network.weights.values())
    optimizer = torch.optim.AdamW(parameters, betas=(0.9, 0.98), weight_decay=0.05, fused=True)
    loss_weights = torch.tensor(LOSS_WEIGHTS)
    began, step, recent = time.monotonic(), 0, torch.zeros(3)
    while (done := (time.monotonic() - began) / recipe.seconds) < 1:
        step += 1
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(step / 100, 1) * math.cos(done * math.pi / 2) ** 2
        if step % 2:  # composing costs as much as learning, so each batch is used again, backwards
            frames, labels = edits.compose(bank, recipe.batch, EDIT_FRAMES)
        else:
            frames, labels = _backwards(frames, labels)
        errors = functional.binary_cross_entropy_with_logits(network(frames), labels[:, REACH:-REACH], reduction="none")
        losses = errors.mean((0, 1))
        optimizer.zero_grad()
        (losses @ loss_weights).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        recent = recent.lerp(losses.detach(), 0.02)
        if step % 250 == 0:
            print(f"step {step}, {done:.0%}: cut, gradual and matte loss {recent.cpu().numpy()}", file=sys.stderr)
    return step


def _backwards(frames: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    labels = labels.flip(1)
    labels[..., 0] = labels[..., 0].roll(1, 1)  # a cut's label stays on the later of its two frames
    return frames.flip(1, 3), labels


def _boundaries(scores: Sequence[Sequence[float]]) -> list[Boundary]:
    events = Events(frame_rate=25)
    return [found for frame in scores for found in events.push(*frame)] + events.finish()
