"""WebVTT, for the three kinds of `<track>`: subtitles, descriptions and chapters."""

import html
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

from archive.annotated import AnnotatedVideo
from archive.documents import sanitize_line, sanitize_text
from archive.exports.base import Export, machine_credit, shot_title
from archive.sidecar import Span
from archive.timeline import main_track


class Cue(NamedTuple):
    span: Span
    text: str
    by_machine: bool


def write_speech(export: Export, file: BinaryIO) -> None:
    (video,) = export.videos
    if not video.transcript:
        export.warn(f"{video.key} has no subtitles, as {_why_empty(video, 'speech')}")
    cues = (Cue(line, line.text, line.origin == "speech") for line in main_track(video.transcript))
    _write(cues, video.models("speech"), file)


def write_descriptions(export: Export, file: BinaryIO) -> None:
    (video,) = export.videos
    if not any(view.caption for view in video.shots):
        export.warn(f"{video.key} has no descriptions, as {_why_empty(video, 'captions')}")
    _write((Cue(view.shot, view.caption, not view.corrected) for view in video.shots), video.models("captions"), file)


def write_chapters(export: Export, file: BinaryIO) -> None:
    (video,) = export.videos
    if scenes := video.sidecar.scenes:
        cues = [Cue(scene, sanitize_line(scene.title) or f"Scene {n}", True) for n, scene in enumerate(scenes, start=1)]
        _write(cues, video.models("scenes"), file)
    else:
        export.warn(f"{video.key} has a chapter for each shot, as {_why_empty(video, 'scenes')}")
        cues = [Cue(view.shot, shot_title(view), not view.corrected) for view in video.shots]
        _write(cues, video.models("captions"), file)


def _why_empty(video: AnnotatedVideo, stage: str) -> str:
    return f"the {stage} stage {'found none' if stage in video.sidecar.provenance.stages else 'has not run on it'}"


def _write(cues: Iterable[Cue], models: list[str], file: BinaryIO) -> None:
    """Write a track. A note at its top names the models, if they wrote any of it."""
    from webvtt import Caption, WebVTT

    track, ordered = WebVTT(), sorted((cue for cue in cues if cue.text.strip()), key=lambda cue: cue.span.start_s)
    is_mixed = len({cue.by_machine for cue in ordered}) > 1
    if any(cue.by_machine for cue in ordered):
        exception = ", except the cues whose identifiers begin with person" if is_mixed else ""
        track.header_comments.append(html.escape(machine_credit(models) + exception, quote=False))
    for number, (span, text, by_machine) in enumerate(ordered, start=1):
        # A blank line would end the cue. Escaping `>` also disarms `-->`.
        if lines := [
            html.escape(line.strip(), quote=False) for line in sanitize_text(text).split("\n") if line.strip()
        ]:
            start_ms = round(span.start_s * 1000)
            end_ms = max(round(span.end_s * 1000), start_ms + 1)
            identifier = f"person-{number}" if is_mixed and not by_machine else None
            track.captions.append(Caption(_timestamp(start_ms), _timestamp(end_ms), lines, identifier))
    file.write(track.content.encode())


def _timestamp(time_ms: int) -> str:
    return f"{time_ms // 3_600_000:02}:{time_ms // 60_000 % 60:02}:{time_ms // 1000 % 60:02}.{time_ms % 1000:03}"
