"""`shotscribe reannotate`."""

from typing import Annotated

import typer

from archive.parallel import in_parallel
from shotscribe.annotating import AnnotationResult, result_of
from shotscribe.cli import flags
from shotscribe.cli.batch import BatchReport
from shotscribe.cli.terminal import count, say
from shotscribe.jobs.direct import annotate_videos
from shotscribe.jobs.inputs import Input
from shotscribe.jobs.reannotate import find_outdated
from shotscribe.jobs.reannotate import mark as mark_for_workers
from shotscribe.pipeline.registry import fingerprints
from shotscribe.settings import load_settings


def reannotate(
    prefix: flags.Prefix = "",
    mark: Annotated[bool, typer.Option("--mark", help="Only mark them, and leave the work to the workers.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Run the stages even where they are current.")] = False,
    dry_run: flags.DryRun = False,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    stages: flags.Stages = None,
    model: flags.Model = None,
    detector: flags.Detector = None,
    device: flags.Device = None,
    concurrency: flags.Concurrency = 1,
    json: flags.Json = False,
) -> None:
    """Run again the stages whose model or options have changed."""
    if force and mark:
        raise typer.BadParameter("workers skip stages that are current, so leave out --mark", param_hint="--force")
    settings = load_settings(
        videos=videos, annotations=annotations, stages=stages, model=model, detector=detector, device=device
    )
    archive, wanted = settings.open_archive(), fingerprints(settings)
    archive.check_root()
    outdated = find_outdated(archive, wanted, prefix, force=force)
    report = BatchReport()
    if dry_run or mark:
        if not dry_run:
            in_parallel(lambda video: mark_for_workers(archive, video, wanted), outdated)
        for video in [] if json else outdated:
            say(f"{video.key}: {', '.join(video.stages) or 'only its mark is out of date'}")
    else:
        due = [Input(archive.videos, video.key, video.subtitle_files) for video in outdated]
        outcomes = annotate_videos(
            due, settings, force=force, concurrency=concurrency, on_progress=report.on_progress, stop=report.stop
        )
        report.follow((result_of(key, outcome, archive) for key, outcome in outcomes), None if json else _print_stages)
    if not json:
        number = len(outdated) if dry_run or mark else len(report.done)
        verb = "would be annotated again" if dry_run else "marked for the workers" if mark else "annotated again"
        say(f"{count(number, 'video')} {verb}.")
    report.finish(json, outdated=[{"key": video.key, "stages": video.stages} for video in outdated])


def _print_stages(result: AnnotationResult) -> None:
    assert result.sidecar is not None
    say(f"{result.sidecar.source.key}: {', '.join(result.stages_run) or 'up to date'}")
    for warning in result.sidecar.warnings:
        say(f"  Warning: {warning}")
