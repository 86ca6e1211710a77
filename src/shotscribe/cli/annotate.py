"""Running the pipeline here and now: annotate, reannotate, and a sample to try them on."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.text import Text

from archive import layout
from archive.errors import ArchiveError
from archive.jobs.status import printable
from archive.library import Archive
from archive.parallel import in_parallel
from archive.sidecar import Sidecar
from archive.stores.base import Store
from shotscribe.cli import flags
from shotscribe.cli.terminal import FAILED, clock, complain, count, err, plain, print_json, print_table, say
from shotscribe.jobs.direct import Annotator, annotate_all
from shotscribe.jobs.inputs import find_videos
from shotscribe.jobs.reannotate import find_outdated
from shotscribe.jobs.reannotate import mark as mark_for_workers
from shotscribe.jobs.runner import Outcome
from shotscribe.pipeline.registry import fingerprints
from shotscribe.settings import Settings, load_settings

Concurrency = Annotated[int, typer.Option(min=1, help="Videos to work on at once, each with its own models.")]


def annotate(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders or s3:// addresses.")],
    annotations: flags.Annotations = None,
    stages: flags.Stages = None,
    model: flags.Model = None,
    detector: flags.Detector = None,
    device: flags.Device = None,
    concurrency: Concurrency = 1,
    json: flags.Json = False,
) -> None:
    """Annotate videos once, write their sidecars and print their shots."""
    settings = load_settings(annotations=annotations, stages=stages, model=model, detector=detector, device=device)
    batch = _Batch(settings.open_archive(), settings, concurrency)
    videos = []
    for path in paths:
        try:
            videos += find_videos(path, batch.archive)
        except (ArchiveError, OSError) as error:
            batch.fail(path, str(error))
    batch.run(videos, None if json else lambda outcome: _print_shots(outcome, settings.annotations_root))
    batch.end(json)


def reannotate(
    prefix: flags.Prefix = "",
    mark: Annotated[bool, typer.Option("--mark", help="Only mark them, and leave the work to the workers.")] = False,
    dry_run: flags.DryRun = False,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    stages: flags.Stages = None,
    model: flags.Model = None,
    detector: flags.Detector = None,
    device: flags.Device = None,
    concurrency: Concurrency = 1,
    json: flags.Json = False,
) -> None:
    """Run again the stages whose model or options have changed."""
    settings = load_settings(
        videos=videos, annotations=annotations, stages=stages, model=model, detector=detector, device=device
    )
    archive, wanted = settings.open_archive(), fingerprints(settings, settings.stages)
    archive.check_root()
    outdated = find_outdated(archive, wanted, prefix)
    batch = _Batch(archive, settings, concurrency)
    if dry_run or mark:
        if not dry_run:
            in_parallel(lambda video: mark_for_workers(archive, video, wanted), outdated)
        for video in [] if json else outdated:
            say(f"{video.key}: {', '.join(video.stages) or 'only its mark is out of date'}")
    else:
        batch.run([(archive.videos, video.key) for video in outdated], None if json else _print_stages)
    if not json:
        number = len(outdated) if dry_run or mark else len(batch.done)
        verb = "would be annotated again" if dry_run else "marked for the workers" if mark else "annotated again"
        say(f"{count(number, 'video')} {verb}.")
    batch.end(json, outdated=[{"key": video.key, "stages": video.stages} for video in outdated])


def sample(path: Annotated[Path, typer.Argument(help="The MP4 file to write.")]) -> None:
    """Compose a short video of four shots to try things on."""
    from ingest.sample import compose_sample

    if path.exists():
        raise typer.BadParameter(f"{path} is there already")
    compose_sample(path)


@dataclass
class _Batch:
    archive: Archive
    settings: Settings
    concurrency: int
    done: list[dict[str, Any]] = field(default_factory=list)
    failed: list[dict[str, str]] = field(default_factory=list)

    def run(self, videos: list[tuple[Store, str]], show: Callable[[Outcome], None] | None) -> None:
        status, stopping = err.status(""), threading.Event()
        concurrency = max(min(self.concurrency, len(videos)), 1)

        def report(doing: str) -> None:
            status.update(Text(plain(doing)))

        new_annotator = partial(Annotator, self.archive, self.settings, report, stopping, concurrency)
        with _set_on_stop(stopping), closing(annotate_all(videos, new_annotator, concurrency, stopping)) as outcomes:
            for _ in videos:
                with status:
                    ended = next(outcomes, None)
                if ended is None or stopping.is_set():
                    raise typer.Abort
                key, outcome = ended
                self._note(key, outcome)
                if show and outcome.sidecar:
                    show(outcome)

    def fail(self, key: str, reason: str) -> None:
        self.failed.append({"key": printable(key), "reason": printable(reason)})
        complain(plain(f"{key}: {reason}"))

    def end(self, json: bool, **more: Any) -> None:
        if json:
            print_json({**more, "done": self.done, "failed": self.failed})
        if self.failed:
            raise typer.Exit(FAILED)

    def _note(self, key: str, outcome: Outcome) -> None:
        if outcome.sidecar is None:
            self.fail(key, outcome.reason)
            return
        if outcome.stages_failed:
            openings = tuple(f"{stage}: " for stage in outcome.stages_failed)
            causes = "; ".join(warning for warning in outcome.sidecar.warnings if warning.startswith(openings))
            self.fail(key, f"its sidecar is written, but not every stage worked ({causes})")
            return
        place = {"key": key, "sidecar": self.archive.annotations.uri(layout.sidecar(key))}
        facts = {"shots": len(outcome.sidecar.shots), "stages": outcome.stages_run}
        self.done.append(place | facts | {"warnings": outcome.sidecar.warnings})


@contextmanager
def _set_on_stop(stopping: threading.Event) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM has the video handed back, rather than left held. A second ends things as usual."""
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def stop(*_: object) -> None:
        restore()
        stopping.set()

    for number in usual:
        signal.signal(number, stop)
    try:
        yield
    finally:
        restore()


def _print_shots(outcome: Outcome, root: str) -> None:
    sidecar = outcome.sidecar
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
    say(f"Sidecar: {root.rstrip('/')}/{layout.sidecar(sidecar.source.key)}")


def _rows(sidecar: Sidecar) -> Iterable[tuple[object, ...]]:
    """A row for each shot, and another for each further thing that is said of a long one."""
    for number, shot in enumerate(sidecar.shots, start=1):
        times = (number, clock(shot.start_s), clock(shot.end_s), shot.transition)
        if "captions" not in sidecar.provenance.stages:
            yield times
            continue
        captions = dict.fromkeys(keyframe.caption.text for keyframe in shot.keyframes if keyframe.caption)
        first, *others = captions or ["(blank)" if shot.kind == "picture" else f"({shot.kind})"]
        yield *times, first
        yield from (("", "", "", "", caption) for caption in others)


def _print_stages(outcome: Outcome) -> None:
    assert outcome.sidecar is not None
    say(f"{outcome.sidecar.source.key}: {', '.join(outcome.stages_run) or 'up to date'}")
    for warning in outcome.sidecar.warnings:
        say(f"  Warning: {warning}")
