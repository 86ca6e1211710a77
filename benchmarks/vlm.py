"""The vision-language preset on captioned photographs, as Markdown tables.

    python benchmarks/vlm.py ablation DATA
    python benchmarks/vlm.py compare DATA/flickr8k --first 100
    python benchmarks/vlm.py cost DATA

DATA holds coco/ and flickr8k/, each with images/ and its splits as JSON. Run a command again to resume it.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
import typer

from captioner.commands.options import Cache, Device, cache_folder
from captioner.data.captions import CaptionedImage, read_captions
from captioner.devices import choose_device
from captioner.evaluation.caption_metrics import score_captions
from captioner.evaluation.exams import Pictures
from captioner.evaluation.scores import Scores, paired_differences
from captioner.images import open_image
from captioner.inference import Captioner
from captioner.results import Caption
from captioner.vlm.config import VlmConfig
from captioner.vlm.saved import SavedCaptions
from captioner.vlm.writer import VlmWriter

UNGUIDED = VlmConfig(bias=0.0, full_share=1.0)
METHODS = {"Attention bias": replace(UNGUIDED, bias=2.0), "Thinning": replace(UNGUIDED, full_share=0.25)}

app = typer.Typer()


def scores_of(captions: Sequence[Caption], images: Sequence[CaptionedImage]) -> Scores:
    return score_captions([caption.text for caption in captions], [image.captions for image in images], meteor=False)


def cider_gap(ours: Scores, theirs: Scores) -> str:
    gap = paired_differences(ours, theirs)["CIDEr"]
    return "" if ours is theirs else f"{gap.mean:+.3f} ({gap.low:+.3f} to {gap.high:+.3f})"


def row(name: str, scores: Scores, *baselines: Scores) -> str:
    figures = [f"{scores.overall[metric]:.3f}" for metric in ("Bleu_4", "ROUGE_L", "CIDEr")]
    return f"| {' | '.join([name, *figures, *(cider_gap(scores, baseline) for baseline in baselines)])} |"


@app.command()
def ablation(data: Path, first: int = 100, cache: Cache = None, device: Device = "auto") -> None:
    """Each way of steering, by the predicted map and by two maps that know nothing of the picture."""
    images = read_captions(data / "coco/val.json", "val")[:first]
    pictures = Pictures([data / "coco/images"], cache_folder(cache), device)
    predictor = pictures.predictor([image.file_name for image in images])
    predicted = predictor.saliency("default")
    maps = {"predicted": predicted, "centre": predictor.saliency("centre"), "shuffled": predicted[1:] + predicted[:1]}

    def score(config: VlmConfig, map_name: str) -> Scores:
        saved = SavedCaptions(config, pictures.cache, choose_device(device))
        return scores_of(saved.of(predictor.images.paths, maps[map_name]), images)

    unguided = score(UNGUIDED, "predicted")
    print("| Steering | BLEU-4 | ROUGE-L | CIDEr | Less unguided | Less the predicted map |\n" + "|---" * 6 + "|")
    print(row("None", unguided, unguided, unguided))
    for method, config in METHODS.items():
        scores = {name: score(config, name) for name in maps}
        for name, own in scores.items():
            print(row(f"{method}, {name} map", own, unguided, scores["predicted"]), flush=True)


@app.command()
def compare(data_set: Path, first: int | None = None, cache: Cache = None, device: Device = "auto") -> None:
    """Both presets on the first images of a test set."""
    images = read_captions(data_set / "test.json", "test")[:first]
    predictor = Pictures([data_set / "images"], cache_folder(cache), device).predictor([i.file_name for i in images])
    default, vlm = (scores_of([p.caption for p in predictor.captions(model)], images) for model in ("default", "vlm"))
    print(f"| {len(images)} images | BLEU-4 | ROUGE-L | CIDEr | Less default |\n" + "|---" * 5 + "|")
    print(row("default", default, default), row("vlm", vlm, default), sep="\n")


@app.command()
def cost(data: Path, count: int = 16) -> None:
    """CPU seconds an image, on one thread, without loading."""
    torch.set_num_threads(1)
    listed = read_captions(data / "coco/val.json", "val")[:count]
    images = [open_image(data / "coco/images" / image.file_name) for image in listed]
    default, start = Captioner.load(device="cpu"), time.process_time()
    saliencies = [description.saliency for description in default.describe(images) if description.saliency]
    print(f"default: {(time.process_time() - start) / count:.2f}", flush=True)
    for name, config in {"Unguided": UNGUIDED, **METHODS}.items():
        writer, start = VlmWriter.load(config, torch.device("cpu")), time.process_time()
        writer.caption(images, saliencies)
        print(f"{name}: {(time.process_time() - start) / count:.2f}", flush=True)


if __name__ == "__main__":
    app()
