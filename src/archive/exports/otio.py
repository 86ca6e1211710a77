"""OpenTimelineIO timelines, of whole videos cut at their shots and of decks."""

from typing import Any, BinaryIO

from archive.annotated import AnnotatedVideo, ShotView, read_video_if_readable
from archive.decks import Deck, Slide
from archive.documents import sanitize_line
from archive.exports.base import Export, Links, file_name, label_of, title_of
from archive.exports.timecode import FALLBACK_RATE, FrameClock
from archive.library import Archive
from archive.sidecar import Sidecar, Span

TEXT_SLIDE_S = 5


def write(export: Export, file: BinaryIO) -> None:
    videos = list(export.videos)
    sequence = _Sequence(title_of(videos), export.links, FrameClock.native(videos[0].sidecar.video))
    for video in videos:
        cuts, scene = FrameClock.native(video.sidecar.video).frames(video.sidecar.shots), None
        for view, frames in zip(video.shots, cuts, strict=True):
            sequence.add_clip(video.sidecar, frames, label_of(view), _facts(video, view))
            if view.scene and view.scene is not scene:
                scene = view.scene
                sequence.mark(sanitize_line(scene.title))
    file.write(sequence.to_bytes())


def deck_as_otio(archive: Archive, deck: Deck, links: Links | None = None) -> bytes:
    """A slide of text is a marked gap, and one whose video has gone is an offline clip."""
    keys = dict.fromkeys(slide.key for slide in deck.slides if slide.key)
    sidecars = {key: video.sidecar for key in keys if (video := read_video_if_readable(archive, key))}
    clock = next((FrameClock.native(sidecar.video) for sidecar in sidecars.values()), FrameClock(FALLBACK_RATE))
    sequence = _Sequence(deck.title, links or Links(archive), clock)
    for slide in deck.slides:
        _add_slide(sequence, slide, sidecars.get(slide.key or ""))
        if slide.heading or slide.text:
            sequence.mark(slide.heading, slide.text)
    return sequence.to_bytes()


def _add_slide(sequence: "_Sequence", slide: Slide, sidecar: Sidecar | None) -> None:
    facts = {"key": slide.key, "heading": slide.heading, "text": slide.text}
    if slide.key is None:
        sequence.add_gap(TEXT_SLIDE_S, slide.heading)
    elif sidecar is None or slide.start_s >= sidecar.shots[-1].end_s:
        sequence.add_offline(slide, facts)
    else:
        span = Span(start_s=slide.start_s, end_s=min(slide.end_s, sidecar.shots[-1].end_s))
        (frames,) = FrameClock.native(sidecar.video).frames([span])
        caveat = " (video changed)" if slide.is_outdated(sidecar) else ""
        sequence.add_clip(sidecar, frames, (slide.heading or file_name(slide.key)) + caveat, facts)


def _facts(video: AnnotatedVideo, view: ShotView) -> dict[str, Any]:
    facts = {"key": video.key, "id": view.shot.id, "start_s": view.shot.start_s, "end_s": view.shot.end_s}
    edits = {"caption": view.caption, "corrected": view.corrected, "note": view.note, "tags": view.tags}
    labels = [concept.label for concept in view.concepts]
    return facts | edits | {"speech": view.speech, "screen_text": view.screen_text, "concepts": labels}


class _Sequence:
    """A picture track and a sound track, kept in step."""

    def __init__(self, name: str, links: Links, clock: FrameClock) -> None:
        from opentimelineio import opentime, schema

        self._schema, self._opentime, self._links = schema, opentime, links
        self._clock = FrameClock(clock.rate)
        self._timeline = schema.Timeline(name, global_start_time=opentime.RationalTime(0, float(clock.rate)))
        self._picture = schema.Track("V1", kind=schema.TrackKind.Video)
        self._sound = schema.Track("A1", kind=schema.TrackKind.Audio)
        self._audible = False

    def add_clip(self, sidecar: Sidecar, frames: tuple[int, int], name: str, facts: dict[str, Any]) -> None:
        clock = FrameClock.native(sidecar.video)
        whole = self._range(clock, clock.first_frame, max(clock.frame_at(sidecar.shots[-1].end_s), frames[1]))
        media = self._schema.ExternalReference(self._links.media_url(sidecar.source), whole)
        media.name = file_name(sidecar.source.key)
        clip = self._schema.Clip(name, media, self._range(clock, *frames))
        self._append(clip, clip.clone() if sidecar.video.audio_tracks else None)
        clip.metadata["shotscribe"] = facts

    def add_offline(self, slide: Slide, facts: dict[str, Any]) -> None:
        (frames,) = self._clock.frames([Span(start_s=slide.start_s, end_s=slide.end_s)])
        media = self._schema.MissingReference(file_name(slide.key or ""))
        span = self._range(self._clock, *frames)
        self._append(self._schema.Clip(slide.heading or media.name, media, span, {"shotscribe": facts}))

    def add_gap(self, duration_s: float, name: str) -> None:
        self._append(self._schema.Gap(name, source_range=self._range(self._clock, 0, self._clock.frame_at(duration_s))))

    def mark(self, name: str, comment: str = "") -> None:
        """At the start of what was last added."""
        item = self._picture[-1]
        start = item.source_range.start_time
        instant = self._opentime.TimeRange(start, self._opentime.RationalTime(0, start.rate))
        item.markers.append(self._schema.Marker(name, instant, comment=comment))

    def to_bytes(self) -> bytes:
        self._timeline.tracks.extend([self._picture, self._sound] if self._audible else [self._picture])
        return str(self._timeline.to_json_string(indent=1)).encode()

    def _append(self, picture: Any, sound: Any = None) -> None:
        self._picture.append(picture)
        self._sound.append(self._schema.Gap(duration=picture.duration()) if sound is None else sound)
        self._audible |= sound is not None

    def _range(self, clock: FrameClock, start: int, end: int) -> Any:
        first, duration = (self._opentime.RationalTime(frames, float(clock.rate)) for frames in (start, end - start))
        return self._opentime.TimeRange(first, duration)
