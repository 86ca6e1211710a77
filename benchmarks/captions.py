"""The default captioner on real video frames: meaning, the effect of saliency, and CPU time.

python benchmarks/captions.py meaning ../shared/data/msrvtt/test.json
python benchmarks/captions.py saliency ../shared/data/msrvtt/test.json
python benchmarks/captions.py cost ../shared/data/msrvtt/val.json
python benchmarks/captions.py words benchmarks/word_ratings.csv FRAMES

Each JSON file's pictures are in `images` beside it.
"""

import csv
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import numpy as np
import torch
import typer
from scipy.optimize import minimize

from captioner.bridge.captioner import BridgeCaptioner
from captioner.commands.options import Cache, Device
from captioner.config import SIGLIP
from captioner.data.captions import CaptionedImage, read_captions
from captioner.data.sentences import sentence_vectors
from captioner.decoders.base import DecoderInput
from captioner.evaluation.caption_metrics import score_captions
from captioner.evaluation.evaluators import ImageSource
from captioner.evaluation.scores import Scores, paired_differences
from captioner.heads import load_bridge, load_saliency
from captioner.hub import model_folder
from captioner.images import open_image, resize_pixels
from captioner.inference import Captioner
from captioner.paths import cache_folder

app = typer.Typer()


def score(texts: Sequence[str], images: Sequence[CaptionedImage], cache: Path) -> Scores:
    """Score captions by CIDEr, and by meaning: the MiniLM cosine with the mean of an image's references."""
    references = sentence_vectors([caption for image in images for caption in image.captions], cache)
    means = torch.stack([part.mean(dim=0) for part in references.split([len(image.captions) for image in images])])
    meaning = torch.cosine_similarity(sentence_vectors(texts, cache), means).tolist()
    cider = score_captions(texts, [image.captions for image in images], meteor=False).per_image["CIDEr"]
    per_image = {"Meaning": meaning, "CIDEr": cider}
    return Scores({metric: float(np.mean(values)) for metric, values in per_image.items()}, per_image)


def print_table(scores: dict[str, Scores]) -> None:
    """Print each system's scores, with its paired difference from the first."""
    first = next(iter(scores.values()))
    print("| | Meaning | Less the first | CIDEr | Less the first |\n" + "|---" * 5 + "|")
    for name, own in scores.items():
        cells = [
            f"{own.overall[metric]:.3f} | "
            + ("" if own is first else f"{gap.mean:+.3f} ({gap.low:+.3f} to {gap.high:+.3f})")
            for metric, gap in paired_differences(own, first).items()
        ]
        print(f"| {name} | {' | '.join(cells)} |")


@app.command()
def meaning(
    references: Path, models: str = "default,vlm,classic", cache: Cache = None, device: Device = "auto"
) -> None:
    """Compare models on the same pictures."""
    images, folder = read_captions(references, "test"), cache_folder(cache)
    predictor = ImageSource([references.parent / "images"], folder, device).predictor([i.file_name for i in images])
    texts = {model: [each.caption.text for each in predictor.captions(model)] for model in models.split(",")}
    print_table({model: score(own, images, folder) for model, own in texts.items()})


@app.command()
def saliency(references: Path, model: str = "default", cache: Cache = None, device: Device = "auto") -> None:
    """Guide one trained bridge by its predicted map, and by three maps that know nothing of the picture."""
    images, folder = read_captions(references, "test"), cache_folder(cache)
    predictor = ImageSource([references.parent / "images"], folder, device).predictor([i.file_name for i in images])
    bridge, rows = load_bridge(model), range(len(images))

    def inputs_with(maps: str) -> DecoderInput:
        cached = predictor.images.decoder_inputs(bridge.spec, load_saliency(maps))
        return DecoderInput(*cached.gather(rows, DecoderInput._fields, predictor.images.device))

    predicted, saliencies = inputs_with(model), predictor.saliency(model)
    controls = {
        "predicted": predicted,
        "uniform": inputs_with("uniform"),
        "centre": inputs_with("centre"),
        "shuffled": predicted._replace(saliency=predicted.saliency.roll(1, dims=0)),
    }
    captioner, texts = BridgeCaptioner(bridge.spec, bridge.network, predictor.images.device), {}
    for name, inputs in controls.items():
        batches = (slice(start, start + 32) for start in rows[::32])
        captions = (captioner.caption(DecoderInput(*(part[b] for part in inputs)), saliencies[b]) for b in batches)
        texts[name] = [caption.text for batch in captions for caption in batch]
        print(f"{name}: {np.mean(np.array(texts[name]) != texts['predicted']):.0%} of the captions change")
    print_table({name: score(own, images, folder) for name, own in texts.items()})


@app.command()
def words(ratings: Path, frames: Path, model: str = "default", cache: Cache = None) -> None:
    """Fit `word_weights` to model-labelled ratings of the words of FRAMES' candidate captions."""
    with ratings.open(newline="", encoding="utf-8") as file:
        rated = list(csv.DictReader(file))
    images = ImageSource([frames], cache_folder(cache), "cpu").predictor([row["image"] for row in rated]).images
    bridge = load_bridge(model)
    rows = images.decoder_inputs(bridge.spec, load_saliency(model))
    candidates, _ = BridgeCaptioner(bridge.spec, bridge.network, images.device).candidates(
        DecoderInput(*rows.gather(range(len(rated)), DecoderInput._fields, images.device))
    )
    examples = []  # each rated word's features, negated if it is true
    for row, beams in zip(rated, candidates, strict=True):
        signs = dict.fromkeys(row["true"].split(), -1) | dict.fromkeys(row["false"].split(), 1)
        for word, features in (pair for beam in beams for pair in zip(beam.words, beam.word_features, strict=True)):
            if word in signs:
                examples.append(signs[word] * features)
    signed = np.array(examples, np.float64)
    print(minimize(lambda weights: np.logaddexp(0, signed @ weights).mean(), np.zeros(signed.shape[1])).x.round(2))


@app.command()
@torch.inference_mode()
def cost(references: Path, model: str = "default", batches: int = 4) -> None:
    """Time caption, saliency, concepts and vector against transformers' SigLIP 2 image pass, on one thread."""
    from transformers import SiglipVisionModel

    torch.set_num_threads(1)
    captioner, plain = Captioner.load(model, "cpu"), SiglipVisionModel.from_pretrained(model_folder(SIGLIP, []))
    images, size = read_captions(references, "test"), captioner.batch_size

    def seconds_each(function: Callable[[object], object], batch: object) -> float:
        started = time.process_time()
        function(batch)
        return (time.process_time() - started) / size

    times = []
    for start in range(0, (batches + 1) * size, size):
        pictures = [
            open_image(references.parent / "images" / image.file_name) for image in images[start : start + size]
        ]
        pixels = torch.tensor(np.stack([resize_pixels(picture, (224, 224), "bilinear") for picture in pictures]))
        times.append(
            (seconds_each(captioner.describe, pictures), seconds_each(plain, pixels.permute(0, 3, 1, 2) / 127.5 - 1))
        )
    ours, theirs = map(median, zip(*times[1:], strict=True))  # the first batch warms up
    print(f"{model}: {ours:.3f} CPU s a picture; plain SigLIP 2: {theirs:.3f}; ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    app()
