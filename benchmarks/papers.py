"""Both papers' comparisons at the scale of a few thousand images, as Markdown tables.

    python benchmarks/papers.py DATA OUT

DATA holds coco/, flickr8k/, osie/, eyecrowd/ and mit1003/, each with images/ and its splits as JSON.
Run it again to resume.
"""

from pathlib import Path

import typer

from captioner.commands.options import Cache, Device
from captioner.evaluation.evaluators import CaptionEvaluator, ImageSource, SaliencyEvaluator
from captioner.evaluation.scores import Scores, paired_differences
from captioner.paths import cache_folder
from captioner.training.recipe import Table, load_recipe
from captioner.training.run import train
from captioner.training.tasks import TrainingData


def decoders(out: Path) -> dict[str, dict[str, tuple[str, Table]]]:
    """Return each paper's models, as a recipe and changes to it. The first is the baseline."""
    elm, shuffled = str(out / "elm"), str(out / "shuffled")
    return {
        "Paper A": {
            "soft": ("soft", {"saliency_from": "uniform"}),
            "guided-sam": ("guided", {}),
            # A uniform map makes the model soft attention exactly, so another seed shows what chance alone does.
            "guided-uniform": ("guided", {"saliency_from": "uniform", "training": {"seed": 1}}),
            "guided-centre": ("guided", {"saliency_from": "centre"}),
            "guided-shuffled": ("guided", {"saliency_from": shuffled}),
        },
        "Paper B": {
            "boosted-baseline": ("boosted-baseline", {}),
            "boosted-elm": ("boosted", {"saliency_from": elm}),
            "boosted-gbvs": ("boosted", {"saliency_from": "gbvs"}),
        },
    }


def print_table(title: str, scores: dict[str, Scores], metrics: list[str]) -> None:
    """Print the scores, and the last metric's difference from the first model's."""
    baseline_name, baseline = next(iter(scores.items()))
    print(f"\n| {title} | {' | '.join(metrics)} | {metrics[-1]} less {baseline_name}'s, 95% interval |")
    print("|---" * (len(metrics) + 2) + "|")
    for name, own in scores.items():
        gap = paired_differences(own, baseline)[metrics[-1]]
        versus = "" if own is baseline else f"{gap.mean:+.3f} ({gap.low:+.3f} to {gap.high:+.3f})"
        print(f"| {name} | {' | '.join(f'{own.overall[metric]:.3f}' for metric in metrics)} | {versus} |", flush=True)


def main(data: Path, out: Path, epochs: int = 3, cache: Cache = None, device: Device = "auto") -> None:
    features = cache_folder(cache)

    def image_source(data_set: str) -> ImageSource:
        return ImageSource([data / data_set / "images"], features, device)

    fixations = TrainingData(
        [data / "osie/train.json", data / "eyecrowd/train.json"],
        data / "mit1003/val.json",
        [data / name / "images" for name in ("osie", "eyecrowd", "mit1003")],
        features,
    )
    for recipe in ("elm", "shuffled"):
        train(load_recipe(recipe), fixations, out / recipe, device)
    captions = TrainingData([data / "coco/train.json"], data / "coco/val.json", [data / "coco/images"], features)
    for models in decoders(out).values():
        for name, (recipe, changes) in models.items():
            train(load_recipe(recipe, [changes, {"training": {"epochs": epochs}}]), captions, out / name, device)

    for data_set in ("coco", "flickr8k"):
        evaluator = CaptionEvaluator(data / data_set / "test.json", image_source(data_set))
        for paper, models in decoders(out).items():
            scores = {name: evaluator.score(str(out / name), meteor=False) for name in models}
            print_table(f"{paper} on {data_set}", scores, ["Bleu_4", "ROUGE_L", "CIDEr"])

    predictors = {"centre": "centre", "gbvs": "gbvs", "elm": str(out / "elm"), "sam": "classic"}
    saliency_evaluator = SaliencyEvaluator(data / "mit1003/test.json", image_source("mit1003"))
    scores = {name: saliency_evaluator.score(model) for name, model in predictors.items()}
    print_table("Saliency on mit1003", scores, ["AUC_Judd", "sAUC", "SIM", "KL", "CC", "NSS"])


if __name__ == "__main__":
    typer.run(main)
