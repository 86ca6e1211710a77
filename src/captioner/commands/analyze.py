"""`captioner analyze`."""

from pathlib import Path
from typing import Annotated

import typer

from captioner.commands.options import AsJson, Cache, Device, print_json
from captioner.paths import cache_folder
from captioner.progress import print_status


def analyze(
    captions: Annotated[
        list[Path] | None, typer.Option(help="People's captions, or a machine's results. May be repeated.")
    ] = None,
    instances: Annotated[Path | None, typer.Option(help="The objects in each image, in COCO's format.")] = None,
    fixations: Annotated[Path | None, typer.Option(help="Eye fixations on the images.")] = None,
    images: Annotated[
        list[Path] | None,
        typer.Option(exists=True, file_okay=False, help="A folder with the images, so that models can stand in."),
    ] = None,
    model: Annotated[list[str] | None, typer.Option(help="A model that captions the images. May be repeated.")] = None,
    predictor: Annotated[str, typer.Option(help="The model whose saliency stands in for fixations.")] = "default",
    detector_side: Annotated[int, typer.Option(min=64, max=1600, help="Pixels on the short side, for DETR.")] = 800,
    mapping: Annotated[
        Path | None, typer.Option(dir_okay=False, help="A CSV of nouns and categories: written if absent, else read.")
    ] = None,
    active_only: Annotated[
        bool, typer.Option("--active-only", help="Keep only people's grammatical, active sentences.")
    ] = False,
    meteor: Annotated[bool, typer.Option(help="METEOR is slow to load.")] = True,
    limit: Annotated[int | None, typer.Option(min=1, help="Take only the first images.")] = None,
    report: Annotated[Path | None, typer.Option(dir_okay=False, help="Write an HTML report with plots.")] = None,
    cache: Cache = None,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Study whether captions name what people look at, and in which order."""
    files = {"--captions": captions, "--instances": instances, "--fixations": fixations}
    if not images and (lacking := [flag for flag, given in files.items() if not given]):
        raise typer.BadParameter(f"give {' and '.join(lacking)}, or --images for models to stand in")
    if model and not images:
        raise typer.BadParameter("a model needs --images")
    others = [path.resolve() for path in (*(captions or []), instances, fixations, mapping) if path]
    if report and report.resolve() in others:
        raise typer.BadParameter(f"--report would overwrite {report}")

    from captioner.analysis.inputs.corpus import CorpusBuilder, CorpusSources
    from captioner.analysis.report.tables import print_tables
    from captioner.analysis.study import Study

    if report:  # before the long work, in case matplotlib isn't installed
        from captioner.analysis.report.page import write_report

    sources = CorpusSources(
        captions=captions or [],
        instances=instances,
        fixations=fixations,
        images=images or [],
        models=list(dict.fromkeys(model or [])),
        predictor=predictor,
        detector_side=detector_side,
        limit=limit,
        cache=cache_folder(cache),
        device=device,
    )
    study = Study(CorpusBuilder(sources).corpus(), mapping, active_only=active_only, meteor=meteor)
    for message in study.notes:
        print_status(message)
    if as_json:
        print_json(study.document())
    else:
        print_tables(study)
    if report:
        write_report(report, study)
