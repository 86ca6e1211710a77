"""Keyframes a second of the classic model on a GPU, against eager float32 at batch 1.

    python benchmarks/gpu.py

It needs no network: the heads are the shipped ones, and the backbone has DINOv2-small's shape with random weights.
Every path runs beam search to its full length.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from PIL import Image

from captioner.backbones import Backbone
from captioner.backbones.dinov2 import Dinov2
from captioner.config import BackboneConfig
from captioner.devices import CudaGraph
from captioner.heads import load_concepts, load_decoder, load_saliency
from captioner.inference import Captioner
from captioner.model import Model

DINOV2_SMALL = {
    "hidden_size": 384,
    "patch_size": 14,
    "image_size": 518,
    "num_attention_heads": 6,
    "num_hidden_layers": 12,
    "mlp_ratio": 4,
}
CUDA = torch.device("cuda")


def random_model(precision: torch.dtype) -> Model:
    def load(config: BackboneConfig, device: torch.device) -> Backbone:
        return Backbone(Dinov2(DINOV2_SMALL, config.layers)).eval().to(device, precision)

    return Model(load_saliency("classic"), load_decoder("classic"), load_concepts("classic"), CUDA, load)


def calls_per_second(call: Callable[[], object], min_s: float = 2.0) -> float:
    for _ in range(2):
        call()
    torch.cuda.synchronize()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < min_s:
        call()
        torch.cuda.synchronize()
        calls += 1
    return calls / (time.perf_counter() - start)


def model_rate(model: Model, batch_size: int, *, graph: bool) -> float:
    pixels = [
        torch.randint(256, (batch_size, *each.size, 3), dtype=torch.uint8, device=CUDA) for each in model.backbones
    ]
    return batch_size * calls_per_second(partial(CudaGraph(model, pixels) if graph else model, *pixels))


def main() -> None:
    full, half = random_model(torch.float32), random_model(torch.float16)
    generator = np.random.default_rng(0)
    keyframes = [
        Image.fromarray(generator.integers(256, size=(9, 16, 3), dtype=np.uint8)).resize((1280, 720)) for _ in range(64)
    ]
    rates = {
        "eager, float32, batch 1": model_rate(full, 1, graph=False),
        "eager, float16, batch 64": model_rate(half, 64, graph=False),
        "CUDA graph, float16, batch 1": model_rate(half, 1, graph=True),
        "CUDA graph, float16, batch 64": model_rate(half, 64, graph=True),
        "whole `describe`, from 1280×720 pictures": 64 * calls_per_second(partial(Captioner(half).describe, keyframes)),
    }
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {torch.get_num_threads()} CPU threads\n")
    print("| Path | Keyframes a second | Ratio |\n|---|---|---|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:,.0f} | {rate / next(iter(rates.values())):.1f} |")


if __name__ == "__main__":
    main()
