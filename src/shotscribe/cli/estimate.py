"""`shotscribe estimate`."""

from collections.abc import Callable
from typing import Annotated, Any

import typer
from rich.filesize import decimal
from rich.text import Text

from archive.paths import escape_invalid_utf8
from shotscribe.cli import flags
from shotscribe.cli.terminal import FAILED, complain, count, err, note, plain, print_json, roughly, say
from shotscribe.errors import MachineFault
from shotscribe.estimate import Estimate
from shotscribe.estimate import estimate as make_estimate
from shotscribe.estimate.forecast import Forecast, Range
from shotscribe.settings import load_settings

HOUR_S = 3600


def estimate(
    path: Annotated[
        str | None, typer.Argument(help="A folder or s3:// address, in place of the videos root.", show_default=False)
    ] = None,
    minutes: Annotated[float, typer.Option(min=0, help="How long to go on sampling. More narrows the range.")] = 2,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    stages: flags.Stages = None,
    model: flags.Model = None,
    detector: flags.Detector = None,
    device: flags.Device = None,
    concurrency: flags.Concurrency = 1,
    json: flags.Json = False,
) -> None:
    """Estimate this machine's hours, and the storage, for the videos that are still to be annotated."""
    settings = load_settings(
        videos=videos, annotations=annotations, stages=stages, model=model, detector=detector, device=device
    )
    try:
        with err.status("") as status:
            result = make_estimate(
                settings,
                path,
                limit_s=60 * minutes,
                concurrency=concurrency,
                on_progress=lambda activity: status.update(Text(plain(activity))),
            )
    except MachineFault as error:
        complain(str(error))
        raise typer.Exit(FAILED) from error
    survey = result.survey
    for sample in survey.samples:
        if sample.problem:
            note(f"{sample.entry.key} is left out: {sample.problem}")
    for failure in dict.fromkeys(result.failures):
        note(f"An excerpt failed. {failure}")
    if not (survey.videos or survey.left_out):
        note(f"There are no videos in {survey.store.uri()}")
    if result.forecast is None:
        complain("nothing can be estimated, as none of the sampled videos could be annotated")
        raise typer.Exit(FAILED)
    if json:
        print_json(_document(result, result.forecast))
    else:
        _print(result, result.forecast, concurrency)


def _document(result: Estimate, forecast: Forecast) -> dict[str, Any]:
    survey = result.survey
    ranges: dict[str, list[float]] = {
        "machine_hours": [round(seconds / HOUR_S, 6) for seconds in forecast.machine_s],
        "annotation_bytes": [round(size) for size in forecast.annotation_bytes],
        "index_bytes": [round(size) for size in forecast.index_bytes],
    }
    unreadable = sorted((each.entry.key, escape_invalid_utf8(each.problem)) for each in survey.samples if each.problem)
    return {
        "videos": survey.videos,
        "bytes": survey.bytes,
        "left_out": survey.left_out.total(),
        "stages": survey.stages if survey.videos else [],
        "footage_hours": round(forecast.footage_s / HOUR_S, 6),
        **{name: likely for name, (_, likely, _) in ranges.items()},
        "ranges": {name: [low, high] for name, (low, _, high) in ranges.items()},
        "excerpts": len(result.trials),
        "unreadable": [{"key": key, "reason": reason} for key, reason in unreadable],
    }


def _print(result: Estimate, forecast: Forecast, concurrency: int) -> None:
    survey = result.survey
    left_out = ", ".join(f"{number:,} {state}" for state, number in sorted(survey.left_out.items()))
    left_out = f" Left out: {left_out}." if left_out else ""
    if not survey.videos:
        say(f"No video is left to annotate.{left_out}")
        return
    footage = f"{decimal(survey.bytes)}, about {roughly(forecast.footage_s, 'hour')} of footage"
    say(f"{count(survey.videos, 'video')} ({footage}) to annotate with {', '.join(survey.stages)}.{left_out}")
    at_once = f", at {count(concurrency, 'video')} at a time"
    say(f"Machine time  {_span(forecast.machine_s, lambda seconds: roughly(seconds, 'hour'))}{at_once}")
    say(f"Annotations   {_span(forecast.annotation_bytes, lambda size: decimal(round(size)))}")
    say(f"Search index  {_span(forecast.index_bytes, lambda size: decimal(round(size)))}")
    excerpts = f"{count(len(result.trials), 'excerpt')} ({roughly(sum(trial.footage_s for trial in result.trials))})"
    say(f"Measured on this machine, from the headers of {count(len(survey.samples), 'video')} and {excerpts}.")


def _span(values: Range, show: Callable[[float], str]) -> str:
    return f"{show(values.likely)} (likely {show(values.low)} to {show(values.high)})"
