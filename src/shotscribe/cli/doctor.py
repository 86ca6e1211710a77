"""`shotscribe doctor`."""

from dataclasses import asdict

import typer

from shotscribe.cli import flags
from shotscribe.cli.terminal import FAILED, print_json, say
from shotscribe.settings import load_settings


def doctor(
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    stages: flags.Stages = None,
    model: flags.Model = None,
    device: flags.Device = None,
    json: flags.Json = False,
) -> None:
    """Check all that a worker needs, and say how to mend what is wrong."""
    from shotscribe.doctor import run_checks

    settings = load_settings(videos=videos, annotations=annotations, stages=stages, model=model, device=device)
    results = []
    for result in run_checks(settings):
        results.append(result)
        if not json:
            say(f"{'ok  ' if result.ok else 'FAIL'}  {result.name}: {result.detail}")
            if result.mend:
                say(f"      {result.mend}")
    healthy = all(result.ok for result in results)
    if json:
        print_json({"ok": healthy, "checks": [asdict(result) for result in results]})
    if not healthy:
        raise typer.Exit(FAILED)
