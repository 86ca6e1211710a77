"""`shotscribe annotate`."""

from collections.abc import Iterable
from typing import Annotated

import typer

from archive.sidecar import Sidecar
from shotscribe import AnnotationResult, annotate_all
from shotscribe.cli import flags
from shotscribe.cli.batch import BatchReport
from shotscribe.cli.terminal import clock, count, print_table, say
from shotscribe.settings import Settings, load_settings


def annotate(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders or s3:// addresses.")],
    annotations: flags.Annotations = None,
    stages: flags.Stages = None,
    model: flags.Model = None,
    detector: flags.Detector = None,
    device: flags.Device = None,
    concurrency: flags.Concurrency = 1,
    json: flags.Json = False,
) -> None:
    """Annotate videos once, write their sidecars and print their shots."""
    settings, report = load_settings(annotations=annotations), BatchReport()
    results = annotate_all(
        paths,
        annotations=annotations,
        stages=stages,
        model=model,
        detector=detector,
        device=device,
        concurrency=concurrency,
        on_progress=report.on_progress,
        stop=report.stop,
    )
    report.follow(results, None if json else lambda result: _print_shots(result, settings))
    report.finish(json)


def _print_shots(result: AnnotationResult, settings: Settings) -> None:
    sidecar = result.sidecar
    assert sidecar is not None
    video = sidecar.video
    shots = count(len(sidecar.shots), "shot")
    say(f"{sidecar.source.key}: {shots}, {clock(video.duration_s)}, {video.width}×{video.height}")
    say()
    headings = ("Shot", "Start", "End", "Begins", "Caption")
    print_table(headings if "captions" in sidecar.provenance.stages else headings[:-1], _rows(sidecar))
    say()
    for warning in sidecar.warnings:
        say(f"Warning: {warning}")
    say(f"Sidecar: {settings.annotations_root.rstrip('/')}/{settings.open_archive().sidecar_path(result.key)}")


def _rows(sidecar: Sidecar) -> Iterable[tuple[object, ...]]:
    """Yield a table row for each shot, and another for each further caption of a long one."""
    for number, shot in enumerate(sidecar.shots, start=1):
        times = (number, clock(shot.start_s), clock(shot.end_s), shot.transition)
        if "captions" not in sidecar.provenance.stages:
            yield times
            continue
        captions = dict.fromkeys(keyframe.caption.text for keyframe in shot.keyframes if keyframe.caption)
        first, *others = captions or ["(blank)" if shot.kind == "picture" else f"({shot.kind})"]
        yield *times, first
        yield from (("", "", "", "", caption) for caption in others)
