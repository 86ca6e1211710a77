"""The vision-language preset on captioned photographs, as Markdown tables.

    python benchmarks/vlm.py ablation DATA
    python benchmarks/vlm.py cost DATA

DATA holds coco/, with images/ and its splits as JSON. Run a command again to resume it.
"""

import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import torch
import typer
from vlm_steering import SteeredCaptioner, Steering

from captioner.commands.options import Cache, Device
from captioner.data.captions import CaptionedImage, read_captions
from captioner.devices import choose_device
from captioner.evaluation.caption_metrics import score_captions
from captioner.evaluation.evaluators import ImageSource
from captioner.evaluation.scores import Scores, paired_differences
from captioner.evaluation.vlm_cache import CaptionCache
from captioner.images import open_image
from captioner.inference import Captioner
from captioner.paths import cache_folder
from captioner.results import Caption, Saliency
from captioner.vlm.config import VlmConfig

METHODS = {"Attention bias": Steering(bias=2.0), "Thinning": Steering(full_share=0.25)}

app = typer.Typer()


def caption_scores(captions: Sequence[Caption], images: Sequence[CaptionedImage]) -> Scores:
    return score_captions([caption.text for caption in captions], [image.captions for image in images], meteor=False)


def cider_difference(ours: Scores, theirs: Scores) -> str:
    gap = paired_differences(ours, theirs)["CIDEr"]
    return "" if ours is theirs else f"{gap.mean:+.3f} ({gap.low:+.3f} to {gap.high:+.3f})"


def table_row(name: str, scores: Scores, *baselines: Scores) -> str:
    figures = [f"{scores.overall[metric]:.3f}" for metric in ("Bleu_4", "ROUGE_L", "CIDEr")]
    return f"| {' | '.join([name, *figures, *(cider_difference(scores, baseline) for baseline in baselines)])} |"


@app.command()
def ablation(data: Path, first: int = 100, cache: Cache = None, device: Device = "auto") -> None:
    """Each way of steering, by the predicted map and by two maps that know nothing of the picture."""
    images = read_captions(data / "coco/val.json", "val")[:first]
    image_source = ImageSource([data / "coco/images"], cache_folder(cache), device)
    predictor = image_source.predictor([image.file_name for image in images])
    predicted = predictor.saliency("classic")
    maps = {"predicted": predicted, "centre": predictor.saliency("centre"), "shuffled": predicted[1:] + predicted[:1]}

    paths, caption_cache = predictor.images.paths, CaptionCache(VlmConfig(), image_source.cache, choose_device(device))
    captioner = lru_cache(lambda: SteeredCaptioner.load(VlmConfig(), choose_device(device)))

    def score(steering: Steering, saliencies: Sequence[Saliency]) -> Scores:
        def caption(batch: list[int]) -> list[Caption]:
            pictures = [open_image(paths[index]) for index in batch]
            return captioner().caption_steered(pictures, [saliencies[index] for index in batch], steering)

        files = [
            caption_cache.path(path.read_bytes(), saliency.density.tobytes(), repr(steering).encode())
            for path, saliency in zip(paths, saliencies, strict=True)
        ]
        return caption_scores(caption_cache.fill(files, caption), images)

    unguided = caption_scores(caption_cache.captions(paths), images)
    print("| Steering | BLEU-4 | ROUGE-L | CIDEr | Less unguided | Less the predicted map |\n" + "|---" * 6 + "|")
    print(table_row("None", unguided, unguided, unguided))
    for method, steering in METHODS.items():
        scores = {name: score(steering, saliencies) for name, saliencies in maps.items()}
        for name, own in scores.items():
            print(table_row(f"{method}, {name} map", own, unguided, scores["predicted"]), flush=True)


@app.command()
def cost(data: Path, count: int = 16) -> None:
    """CPU seconds an image, on one thread, without loading."""
    torch.set_num_threads(1)
    listed = read_captions(data / "coco/val.json", "val")[:count]
    images = [open_image(data / "coco/images" / image.file_name) for image in listed]
    default, start = Captioner.load(device="cpu"), time.process_time()
    saliencies = [description.saliency for description in default.describe(images) if description.saliency]
    print(f"default: {(time.process_time() - start) / count:.2f}", flush=True)
    captioner = SteeredCaptioner.load(VlmConfig(), torch.device("cpu"))
    for name, steering in {"Unguided": Steering(), **METHODS}.items():
        start = time.process_time()
        captioner.caption_steered(images, saliencies, steering)
        print(f"{name}: {(time.process_time() - start) / count:.2f}", flush=True)


if __name__ == "__main__":
    app()
