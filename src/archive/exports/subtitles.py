"""WebVTT, for the three kinds of `<track>`: subtitles, descriptions and chapters."""

import html
from collections.abc import Iterable
from typing import BinaryIO

from archive.annotated import AnnotatedVideo
from archive.documents import sanitize_line, sanitize_text
from archive.exports.base import Export, shot_title
from archive.sidecar import Span


def write_speech(export: Export, file: BinaryIO) -> None:
    (video,) = export.videos
    if not video.sidecar.transcript:
        export.warn(f"{video.key} has no subtitles, as {_why_empty(video, 'speech')}")
    _write(((speech, speech.text) for speech in video.sidecar.transcript), file)


def write_descriptions(export: Export, file: BinaryIO) -> None:
    (video,) = export.videos
    if not any(view.caption for view in video.shots):
        export.warn(f"{video.key} has no descriptions, as {_why_empty(video, 'captions')}")
    _write(((view.shot, view.caption) for view in video.shots), file)


def write_chapters(export: Export, file: BinaryIO) -> None:
    (video,) = export.videos
    if scenes := video.sidecar.scenes:
        _write(((scene, sanitize_line(scene.title) or f"Scene {n}") for n, scene in enumerate(scenes, start=1)), file)
    else:
        export.warn(f"{video.key} has a chapter for each shot, as {_why_empty(video, 'scenes')}")
        _write(((view.shot, shot_title(view)) for view in video.shots), file)


def _why_empty(video: AnnotatedVideo, stage: str) -> str:
    return f"the {stage} stage {'found none' if stage in video.sidecar.provenance.stages else 'has not run on it'}"


def _write(cues: Iterable[tuple[Span, str]], file: BinaryIO) -> None:
    from webvtt import Caption, WebVTT

    track = WebVTT()
    for span, text in sorted(cues, key=lambda cue: cue[0].start_s):
        # A blank line would end the cue. Escaping `>` also disarms `-->`.
        if lines := [
            html.escape(line.strip(), quote=False) for line in sanitize_text(text).split("\n") if line.strip()
        ]:
            start_ms = round(span.start_s * 1000)
            end_ms = max(round(span.end_s * 1000), start_ms + 1)
            track.captions.append(Caption(_timestamp(start_ms), _timestamp(end_ms), lines))
    file.write(track.content.encode())


def _timestamp(time_ms: int) -> str:
    return f"{time_ms // 3_600_000:02}:{time_ms // 60_000 % 60:02}:{time_ms // 1000 % 60:02}.{time_ms % 1000:03}"
