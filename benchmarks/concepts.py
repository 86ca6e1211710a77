"""How well concepts name what people name, whether prominence finds a picture's subject, and the review order.

python benchmarks/concepts.py coco/test.json coco/images [--model M]
"""

import argparse
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image, ImageFilter
from scipy.stats import mannwhitneyu

from archive import sidecar
from archive.search.uncertainty import caption_uncertainty
from captioner.checkpoint import CONCEPT_HEADS, head_path
from captioner.concepts.labels import named_labels
from captioner.concepts.prominence import find_concepts, label_masks, prominence
from captioner.data.captions import read_captions
from captioner.data.features import ImageSet
from captioner.evaluation.caption_metrics import score_captions
from captioner.evaluation.evaluators import ImageSource
from captioner.evaluation.ranking import mean_average_precision
from captioner.evaluation.scores import bootstrap_interval
from captioner.heads import load_concepts, load_saliency, load_tagger
from captioner.images import open_image
from captioner.inference import decode_concepts
from captioner.paths import cache_folder

SUBJECTS = "bear bird boat bus cake cat cow dog elephant giraffe horse motorcycle pizza sheep train truck zebra"
COMPOSED = 150  # pictures of each kind
CANVAS = (720, 405)
RESAMPLES = 2000


class Benchmark:
    """One model's captions and concepts on a test set. Each `report_` method prints a table."""

    def __init__(self, captions: Path, folder: Path, model: str) -> None:
        self.model, self.images = model, read_captions(captions, "test")
        cache = cache_folder()
        predictor = ImageSource([folder], cache, "cpu").predictor([image.file_name for image in self.images])
        self.is_tagger = head_path(model, *CONCEPT_HEADS).stem == "tagger"
        self.predictions, self.head = (
            predictor.captions(model),
            (load_tagger if self.is_tagger else load_concepts)(model),
        )
        self.labels, self.contents = self.head.spec.words, []
        network, saliency = self.head.network, load_saliency(model).network
        for features in self.features(predictor.images):
            density = saliency(features)
            found = network(features, density) if self.is_tagger else find_concepts(network, features, density)
            for row in zip(*(part.numpy() for part in found), strict=True):
                self.contents.append(decode_concepts(self.head, dict(zip(found._fields, row, strict=True))))

    def features(self, images: ImageSet):
        return map(images.chunk_features, images.features(self.head.spec.backbone).chunks)

    def mentions(self, captions) -> np.ndarray:
        """Count, for each picture's captions, how many name each label: [pictures, labels]."""
        named = iter(named_labels(self.labels, [[caption] for of_image in captions for caption in of_image]))
        counts = np.zeros((len(captions), len(self.labels)))
        for row, of_image in zip(counts, captions, strict=True):
            for _ in of_image:
                row[list(next(named))] += 1
        return counts

    def masks(self, features, labels: torch.Tensor) -> torch.Tensor:
        network = self.head.network
        if self.is_tagger:
            return network.masks(features.last_layer, network.vectors[labels])
        return label_masks(network, features, labels)

    def report_naming(self) -> None:
        """Print the mean average precision of the labels against the references' nouns."""
        relevant = self.mentions([image.captions for image in self.images]) > 0
        kept = [{concept.label: concept.score for concept in each.concepts} for each in self.contents]
        systems = {
            "Concepts, as stored": np.array([[own.get(name, 0) for name in self.labels] for own in kept]),
            "The words of the model's caption": self.mentions([[p.caption.text] for p in self.predictions]),
        }
        common = relevant.sum(axis=0) >= 5
        print(f"| mAP | {relevant.any(axis=0).sum()} labels that occur | {common.sum()} in five pictures or more |")
        for name, scores in systems.items():
            both = [mean_average_precision(scores[:, which], relevant[:, which]) for which in (slice(None), common)]
            print(f"| {name} | {both[0]:.3f} | {both[1]:.3f} |")

    def report_prominence(self) -> None:
        """Print how often the subject of a collage of two photographs is the more prominent.

        The subject is the one that is in focus, or the larger.
        """
        numbers = [self.labels.index(name) for name in SUBJECTS.split()]
        clear = []
        mentions = self.mentions([image.captions for image in self.images])[:, numbers]
        for counts, prediction in zip(mentions, self.predictions, strict=True):
            if counts.max() == counts.sum() >= 4:
                clear.append((prediction.path, numbers[counts.argmax()]))
        maps = {name: load_saliency(name).network for name in (self.model, "centre", "uniform")}
        print(f"\n| Subject more prominent, from {len(clear)} photographs | {' | '.join(maps)} | less centre |")
        for kind in ("in focus", "larger"):
            generator, pairs = random.Random(kind), []
            while len(pairs) < COMPOSED:
                if (pair := generator.sample(clear, 2))[0][1] != pair[1][1]:
                    pairs.append(pair)
            with TemporaryDirectory() as folder:
                paths = [Path(folder, f"{number}.png") for number in range(COMPOSED)]
                for path, ((subject, _), (other, _)) in zip(paths, pairs, strict=True):
                    compose(open_image(subject), open_image(other), kind, generator).save(path, compress_level=1)
                cache = cache_folder()
                parts = list(self.features(ImageSet([paths], cache, torch.device("cpu"))))
            features = type(parts[0])(*map(torch.cat, zip(*parts, strict=True)))
            masks = self.masks(features, torch.tensor([[label for _, label in p] for p in pairs]))
            wins = [(prominence(masks, source(features)).argmax(dim=1) == 0).numpy() * 1 for source in maps.values()]
            gain = interval(np.mean, wins[0] - wins[1])
            print(f"| {kind} | {' | '.join(f'{won.mean():.2f}' for won in wins)} | {gain} |")

    def report_review_order(self) -> None:
        """Print how well the review order finds wrong captions: the lowest quarter by CIDEr."""
        texts, references = [p.caption.text for p in self.predictions], [image.captions for image in self.images]
        cider = np.array(score_captions(texts, references, meteor=False).per_image["CIDEr"])
        wrong = cider <= np.quantile(cider, 0.25)
        keyframes = [keyframe_of(p.caption, each) for p, each in zip(self.predictions, self.contents, strict=True)]
        ours = np.array([caption_uncertainty(keyframe).score for keyframe in keyframes])
        unsure = np.array([-keyframe.caption.confidence for keyframe in keyframes])
        print("\n| Order | AUC | Wrong among the first fifth | Their mean CIDEr |")
        print(f"| Random, in expectation | 0.500 | {wrong.mean():.2f} | {cider.mean():.2f} |")
        for name, scores in (("Confidence alone", unsure), ("Review", ours)):
            first = np.argsort(-scores)[: len(scores) // 5]
            print(f"| {name} | {auc(scores, wrong):.3f} | {wrong[first].mean():.2f} | {cider[first].mean():.2f} |")
        gain = interval(lambda new, old, labels: auc(new, labels) - auc(old, labels), ours, unsure, wrong)
        print(f"Review's AUC less that of confidence: {gain}")


def compose(subject: Image.Image, other: Image.Image, kind: str, generator: random.Random) -> Image.Image:
    """Paste two photographs at random on one canvas, with `other` blurred or smaller."""
    widths = (280, 280) if kind == "in focus" else (300, 190)
    tiles = [image.resize((width, width * 3 // 4)) for image, width in zip((subject, other), widths, strict=True)]
    if kind == "in focus":
        tiles[1] = tiles[1].filter(ImageFilter.GaussianBlur(3))
    while True:
        lefts = [generator.randrange(CANVAS[0] - tile.width) for tile in tiles]
        if lefts[0] + tiles[0].width <= lefts[1] or lefts[1] + tiles[1].width <= lefts[0]:
            break
    canvas = Image.blend(subject.resize((1, 1)), other.resize((1, 1)), 0.5).resize(CANVAS)
    for tile, left in zip(tiles, lefts, strict=True):
        canvas.paste(tile, (left, generator.randrange(CANVAS[1] - tile.height)))
    return canvas


def keyframe_of(caption, contents) -> sidecar.Keyframe:
    return sidecar.Keyframe.model_construct(
        caption=sidecar.Caption(text=caption.text, confidence=caption.confidence, unsure=caption.unsure),
        concepts=[sidecar.Concept.model_construct(**vars(concept)) for concept in contents.concepts],
    )


def auc(scores: np.ndarray, wrong: np.ndarray) -> float:
    wrong = wrong.astype(bool)  # SciPy resamples every column as floats
    return mannwhitneyu(scores[wrong], scores[~wrong]).statistic / wrong.sum() / (~wrong).sum()


def interval(statistic, *columns: np.ndarray) -> str:
    """Format a statistic of per-image columns, with its bootstrap interval."""
    low, high = bootstrap_interval(columns, statistic, RESAMPLES)
    return f"{statistic(*columns):+.3f} (95%: {low:+.3f} to {high:+.3f})"


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captions", type=Path)
    parser.add_argument("images", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--no-prominence", action="store_true", help="for a set without COCO's subjects")
    arguments = parser.parse_args()
    benchmark = Benchmark(arguments.captions, arguments.images, arguments.model)
    benchmark.report_naming()
    if not arguments.no_prominence:
        benchmark.report_prominence()
    benchmark.report_review_order()


if __name__ == "__main__":
    main()
