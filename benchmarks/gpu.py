"""Keyframes a second of each model on a GPU, by batch size.

    python benchmarks/gpu.py [--random-weights]

It times `Captioner.describe` on 1280×720 pictures: scaling, saliency, caption, word regions, concepts and vector.
With --random-weights it needs no network. The heads are still the shipped ones, and the networks have their real
sizes, but every caption runs to its greatest length.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image
from skimage import data

from captioner import inference
from captioner.devices import choose_device
from captioner.errors import CaptionerError
from captioner.vlm import captioner as vlm

MODELS = ("default", "classic", "vlm")
KEYFRAME_SIZE = (1280, 720)


def keyframes(count: int) -> list[Image.Image]:
    """Return different crops of four photographs."""
    photographs = [Image.fromarray(read()) for read in (data.cat, data.coffee, data.rocket, data.astronaut)]
    crops = []
    for number in range(count):
        photograph, share = photographs[number % len(photographs)], number / count / 2
        box = (share * photograph.width, share * photograph.height / 2, *photograph.size)
        crops.append(photograph.resize(KEYFRAME_SIZE, box=box))
    return crops


def use_random_weights(folder: Path) -> dict[str, str]:
    """Write the networks into `folder` and name them in the environment. Return the name to load `vlm` by."""
    import random_weights
    from transformers import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    for variable, save in {
        "CAPTIONER_SIGLIP": random_weights.save_siglip,
        "CAPTIONER_BACKBONE": random_weights.save_dinov2,
        "CAPTIONER_LANGUAGE_MODEL": random_weights.save_smolvlm,
    }.items():
        save(folder / variable)
        os.environ[variable] = str(folder / variable)
    return {"vlm": f"vlm:{folder / 'CAPTIONER_LANGUAGE_MODEL'}"}


def keyframes_a_second(captioner: inference.Captioner, batch: Sequence[Image.Image], min_s: float) -> float:
    """Time whole calls after a first one, which records the CUDA graphs. Each call waits for its results."""
    captioner.describe(batch)
    start, calls = time.perf_counter(), 0
    while not calls or time.perf_counter() - start < min_s:
        captioner.describe(batch)
        calls += 1
    return calls * len(batch) / (time.perf_counter() - start)


def table_row(model: str, device: torch.device, batch_sizes: Sequence[int], min_s: float) -> list[str]:
    """Return the model's rate at each batch size."""
    captioner, cells = inference.Captioner.load(model, str(device)), []
    for size in batch_sizes:
        rate = keyframes_a_second(captioner, keyframes(size), min_s)
        cells.append(f"{rate:,.1f}" if captioner.batch_size >= size else "out of memory")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--random-weights", action="store_true")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--batch-sizes", nargs="+", type=int, default=(1, 8, 32, 64, 128))
    parser.add_argument("--seconds", type=float, default=3, help="the least time for each figure")
    options = parser.parse_args()
    device, sizes = choose_device(options.device), sorted(options.batch_sizes)
    inference.BATCH_SIZES[device.type] = vlm.BATCH_SIZES[device.type] = inference.SLOW_BATCH_SIZE = sizes[-1]

    with tempfile.TemporaryDirectory() as folder:
        names = use_random_weights(Path(folder)) if options.random_weights else {}
        card = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
        weights = "random" if options.random_weights else "real"
        print(f"{card}, torch {torch.__version__}, {torch.get_num_threads()} CPU threads, {weights} weights\n")
        print(f"| Keyframes a second | {' | '.join(f'Batch {size}' for size in sizes)} |\n|---|{'---|' * len(sizes)}")
        for model in options.models:
            cells = table_row(names.get(model, model), device, sizes, options.seconds)
            print(f"| `{model}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    try:
        main()
    except CaptionerError as error:
        raise SystemExit(str(error)) from None
