"""`captioner eval`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from captioner.commands.options import AsJson, Cache, Device, Maps, Model, print_json
from captioner.evaluation.scores import Scores, paired_differences
from captioner.paths import cache_folder


def evaluate(
    references: Annotated[Path | None, typer.Option(help="People's captions, to score captions.")] = None,
    fixations: Annotated[Path | None, typer.Option(help="Eye fixations, to score saliency.")] = None,
    results: Annotated[Path | None, typer.Option(help="Captions to score, in place of a model's.")] = None,
    model: Model = "default",
    images: Annotated[list[Path] | None, typer.Option(help="A folder with the images. May be repeated.")] = None,
    against: Annotated[
        str | None, typer.Option(help="A second model or results file: adds the differences, with intervals.")
    ] = None,
    report: Annotated[Path | None, typer.Option(dir_okay=False, help="Write an HTML report on the captions.")] = None,
    maps: Maps = None,
    cache: Cache = None,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Score captions against references, or saliency against fixations."""
    if (references is None) == (fixations is None):
        raise typer.BadParameter("give either --references or --fixations")
    if fixations and (results or report):
        raise typer.BadParameter("--results and --report go with --references")
    if results and report:
        raise typer.BadParameter("--report shows a model's attention, which --results lacks")
    if not images and (not results or (against and not Path(against).is_file())):
        raise typer.BadParameter("a model needs --images")

    from captioner.evaluation.evaluators import CaptionEvaluator, ImageSource, SaliencyEvaluator

    image_source = ImageSource(images or [], cache_folder(cache), device)
    if references:
        evaluator = CaptionEvaluator(references, image_source, maps or [], results)
        ours = evaluator.score(results or model, report=report)
        theirs = (
            evaluator.score(Path(against) if Path(against).is_file() else against, meteor=False) if against else None
        )
    elif fixations:
        saliency_evaluator = SaliencyEvaluator(fixations, image_source)
        ours, theirs = saliency_evaluator.score(model), saliency_evaluator.score(against) if against else None
    _print(ours, theirs, as_json)


def _print(ours: Scores, theirs: Scores | None, as_json: bool) -> None:
    differences = paired_differences(ours, theirs) if theirs else {}
    if as_json:
        extra = {"difference": {metric: asdict(gap) for metric, gap in differences.items()}} if theirs else {}
        print_json({**ours.overall, **extra})
        return
    for metric, score in ours.overall.items():
        gap = differences.get(metric)
        versus = f"  {gap.mean:+.3f} (95%: {gap.low:+.3f} to {gap.high:+.3f})" if gap else ""
        print(f"{metric:<9}{'–' if score is None else format(score, '.3f')}{versus}")
