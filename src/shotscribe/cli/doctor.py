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
    findings = []
    for finding in run_checks(settings):
        findings.append(finding)
        if not json:
            say(f"{'ok  ' if finding.ok else 'FAIL'}  {finding.name}: {finding.detail}")
            if finding.mend:
                say(f"      {finding.mend}")
    healthy = all(finding.ok for finding in findings)
    if json:
        print_json({"ok": healthy, "checks": [asdict(finding) for finding in findings]})
    if not healthy:
        raise typer.Exit(FAILED)
