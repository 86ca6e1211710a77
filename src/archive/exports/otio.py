"""Writes OpenTimelineIO timelines of whole videos, cut at their shots, and of decks.

The JSON is written directly, because the OpenTimelineIO library has no wheel for the newest Python.
"""

import json
from typing import Any, BinaryIO

from archive.annotated import AnnotatedVideo, ShotView
from archive.decks import Slide
from archive.documents import sanitize_line
from archive.exports.base import Export, Links, catalogue_fields, export_title, file_name, shot_title
from archive.exports.hand_off import TEXT_SLIDE_S, HandOff, clip_name
from archive.sidecar import Span
from archive.timecode import FALLBACK_RATE, FrameClock

Json = dict[str, Any]


def write(export: Export, file: BinaryIO) -> None:
    videos = list(export.videos)
    builder = _TimelineBuilder(export_title(videos), export.links, FrameClock.native(videos[0].sidecar.video))
    for video in videos:
        cuts, scene = FrameClock.native(video.sidecar.video).frames(video.sidecar.shots), None
        for view, frames in zip(video.shots, cuts, strict=True):
            builder.add_clip(video, frames, shot_title(view), _shot_metadata(video, view))
            if view.scene and view.scene is not scene:
                scene = view.scene
                builder.mark(sanitize_line(scene.title))
    file.write(builder.to_bytes())


def deck_as_otio(hand_off: HandOff) -> bytes:
    """Return a deck as a timeline. A text slide is a marked gap, and a slide without a video is offline."""
    clocks = (FrameClock.native(each.video.sidecar.video) for each in hand_off.footage if each.video)
    builder = _TimelineBuilder(hand_off.title, hand_off.links, next(clocks, FrameClock(FALLBACK_RATE)))
    for footage in hand_off.footage:
        slide, video = footage.slide, footage.video
        metadata = {"key": slide.key, "heading": slide.heading, "text": slide.text, "state": footage.state}
        if slide.key is None:
            builder.add_gap(TEXT_SLIDE_S, slide.heading)
        elif video is None:
            builder.add_offline(slide, metadata)
        else:
            frames = footage.frames(FrameClock.native(video.sidecar.video), hand_off.handles_s)
            builder.add_clip(video, frames, clip_name(footage), metadata)
        if slide.heading or slide.text:
            builder.mark(slide.heading, slide.text)
    return builder.to_bytes()


def _shot_metadata(video: AnnotatedVideo, view: ShotView) -> dict[str, Any]:
    metadata = {"key": video.key, "id": view.shot.id, "start_s": view.shot.start_s, "end_s": view.shot.end_s}
    edits = {"caption": view.caption, "corrected": view.corrected, "note": view.note, "tags": view.tags}
    texts = {"speech": view.speech, "screen_text": view.screen_text, "labels": view.label_texts}
    concepts = [concept.label for concept in view.concepts]
    return metadata | edits | texts | {"concepts": concepts, "machine_text": video.machine_text(view)}


class _TimelineBuilder:
    """Builds a timeline with a video track and an audio track of the same length."""

    def __init__(self, name: str, links: Links, clock: FrameClock) -> None:
        self._name, self._links, self._clock = name, links, FrameClock(clock.rate)
        self._video_items: list[Json] = []
        self._audio_items: list[Json] = []
        self._has_audio = False

    def add_clip(self, video: AnnotatedVideo, frames: tuple[int, int], name: str, metadata: Json) -> None:
        """Append a video's frames, from the first up to the second, with its sound if it has any."""
        sidecar, clock = video.sidecar, FrameClock.native(video.sidecar.video)
        whole = _time_range(clock, clock.first_frame, max(clock.frame_at(sidecar.shots[-1].end_s), frames[1]))
        media = _media_reference("ExternalReference.1", sidecar.source.key, whole)
        media["target_url"] = self._links.media_url(sidecar.source)
        span = _time_range(clock, *frames)
        audio = _clip(name, media, span, {}) if sidecar.video.audio_tracks else None
        self._append(_clip(name, media, span, {"shotscribe": metadata | {"catalogue": catalogue_fields(video)}}), audio)

    def add_offline(self, slide: Slide, metadata: Json) -> None:
        """Append a clip without media, for a slide whose video has gone."""
        (frames,) = self._clock.frames([Span(start_s=slide.start_s, end_s=slide.end_s)])
        media = _media_reference("MissingReference.1", slide.key or "", None)
        span = _time_range(self._clock, *frames)
        self._append(_clip(slide.heading or media["name"], media, span, {"shotscribe": metadata}))

    def add_gap(self, duration_s: float, name: str) -> None:
        self._append(_item("Gap.1", name, _time_range(self._clock, 0, self._clock.frame_at(duration_s))))

    def mark(self, name: str, comment: str = "") -> None:
        """Put a marker at the start of the last item."""
        item = self._video_items[-1]
        instant = item["source_range"] | {"duration": item["source_range"]["duration"] | {"value": 0.0}}
        item["markers"].append(_object("Marker.2", name, color="RED", marked_range=instant, comment=comment))

    def to_bytes(self) -> bytes:
        tracks = [_item("Track.1", "V1", children=self._video_items, kind="Video")]
        tracks += [_item("Track.1", "A1", children=self._audio_items, kind="Audio")] if self._has_audio else []
        stack = _item("Stack.1", "tracks", children=tracks)
        timeline = _object("Timeline.1", self._name, global_start_time=_time(self._clock, 0), tracks=stack)
        return json.dumps(timeline, indent=1, ensure_ascii=False).encode()

    def _append(self, video: Json, audio: Json | None = None) -> None:
        silence = video["source_range"] | {"start_time": video["source_range"]["start_time"] | {"value": 0.0}}
        self._video_items.append(video)
        self._audio_items.append(audio or _item("Gap.1", "", silence))
        self._has_audio |= audio is not None


def _object(schema: str, name: str, **fields: Any) -> Json:
    return {"OTIO_SCHEMA": schema, "metadata": {}, "name": name, **fields}


def _item(schema: str, name: str, source_range: Json | None = None, **fields: Any) -> Json:
    """Return a clip, gap, track or stack: anything that takes up time."""
    return _object(schema, name, source_range=source_range, effects=[], markers=[], enabled=True, **fields)


def _clip(name: str, media: Json, source_range: Json, metadata: Json) -> Json:
    references = {"media_references": {"DEFAULT_MEDIA": media}, "active_media_reference_key": "DEFAULT_MEDIA"}
    return _item("Clip.2", name, source_range, metadata=metadata, **references)


def _media_reference(schema: str, key: str, available_range: Json | None) -> Json:
    return _object(schema, file_name(key), available_range=available_range, available_image_bounds=None)


def _time(clock: FrameClock, frames: int) -> Json:
    return {"OTIO_SCHEMA": "RationalTime.1", "rate": float(clock.rate), "value": float(frames)}


def _time_range(clock: FrameClock, start: int, end: int) -> Json:
    return {"OTIO_SCHEMA": "TimeRange.1", "duration": _time(clock, end - start), "start_time": _time(clock, start)}
