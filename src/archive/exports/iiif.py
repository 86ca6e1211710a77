"""A IIIF Presentation 3 manifest: a canvas for each video, ranges for scenes and shots, and W3C annotations."""

import json
import mimetypes
from collections.abc import Iterator
from itertools import groupby
from typing import Any, BinaryIO

from archive import layout
from archive.annotated import AnnotatedVideo, ShotView
from archive.catalogue.records import Record, field_id
from archive.documents import sanitize_line, sanitize_text
from archive.exports.base import Export, Links, export_title, shot_title, urls_under
from archive.sidecar import Span

CONTEXT = "http://iiif.io/api/presentation/3/context.json"
DEFAULT_SERVER = "http://localhost:8000"  # IIIF allows no file: or s3: address
# Ramp lists only `commenting` and `supplementing` annotations, so the others carry `commenting` too.
DESCRIBING, TAGGING = ["describing", "commenting"], ["tagging", "commenting"]

Json = dict[str, Any]


def write(export: Export, file: BinaryIO) -> None:
    videos, links = list(export.videos), export.links
    if not (links.video and links.asset and links.document):
        export.warn(
            f"IIIF needs web addresses, so the manifest points to {DEFAULT_SERVER}. To publish it, give "
            "--videos-url, --annotations-url and --manifest-url"
        )
    address = links.document or f"{DEFAULT_SERVER}/manifest.json"
    canvases = [_Canvas(video, links, address) for video in videos]
    manifest = {
        "@context": CONTEXT,
        "id": address,
        "type": "Manifest",
        "label": _language_map(export_title(videos)),
        **(_catalogue_properties(videos[0].catalogue) if len(videos) == 1 else {}),  # where viewers look first
        "thumbnail": canvases[0].thumbnail(),
        "items": [canvas.to_json() for canvas in canvases],
        "structures": [_range(f"{canvases[0].base}/contents", "Contents", [canvas.contents() for canvas in canvases])],
    }
    file.write(json.dumps(manifest, ensure_ascii=False).encode() + b"\n")


class _Canvas:
    """Builds one video's canvas, annotation pages and table of contents."""

    def __init__(self, video: AnnotatedVideo, links: Links, manifest_url: str) -> None:
        self._video = video
        self._video_url = (links.video or urls_under(f"{DEFAULT_SERVER}/videos"))(video.key)
        self._asset_url = links.asset or urls_under(f"{DEFAULT_SERVER}/annotations")
        self.base = manifest_url.partition("#")[0].partition("?")[0].removesuffix(".json")
        self._id = f"{self.base}/canvas/{layout.digest(video.key)}"
        self._duration_s = video.sidecar.shots[-1].end_s

    def to_json(self) -> Json:
        video, facts = self._video, self._video.sidecar.video
        extent = {"width": facts.width, "height": facts.height, "duration": self._duration_s}
        media = {"id": self._video_url, "type": "Video", **extent}
        if (media_type := mimetypes.guess_type(f"/{video.key}")[0] or "").startswith(("video/", "application/mxf")):
            media["format"] = media_type
        painting = {"motivation": "painting", "body": media, "target": self._id}
        annotations = self._annotation_pages()
        metadata = {"Key": video.key, "Frame rate": facts.frame_rate, "Start timecode": facts.start_timecode}
        catalogue = _catalogue_properties(video.catalogue)
        credits = {name: models for view in video.shots for name, models in video.machine_text(view).items()}
        metadata["Machine-generated text"] = "; ".join(
            f"{name.replace('_', ' ')}: {', '.join(models)}" for name, models in credits.items()
        )
        return {
            "id": self._id,
            "type": "Canvas",
            "label": _language_map(export_title([video])),
            **extent,
            **catalogue,
            "metadata": [
                *catalogue.get("metadata", []),
                *({"label": {"en": [name]}, "value": _language_map(text)} for name, text in metadata.items() if text),
            ],
            "thumbnail": self.thumbnail(),
            "items": [self._page("video", [painting])],
        } | ({"annotations": annotations} if annotations else {})

    def contents(self) -> Json:
        items: list[Json] = []
        for scene, views in groupby(self._video.shots, key=lambda view: view.scene):
            shots = [self._shot_range(view) for view in views]
            items += [_range(f"{self._id}/scene/{len(items) + 1}", scene.title, shots)] if scene else shots
        return _range(f"{self._id}/contents", export_title([self._video]), items)

    def thumbnail(self, view: ShotView | None = None) -> list[Json]:
        poster = view.poster if view else self._video.cover
        return [{"id": self._asset_url(poster.image), "type": "Image", "format": "image/jpeg"}]

    def _shot_range(self, view: ShotView) -> Json:
        part = {"id": self._time_fragment(view.shot), "type": "Canvas"}
        return _range(f"{self._id}/shot/{view.number}", shot_title(view), [part]) | {"thumbnail": self.thumbnail(view)}

    def _annotation_pages(self) -> list[Json]:
        """Return a labelled page for each kind of text that the video has. Ramp takes the first for the transcript."""
        sidecar, shots, annotate = self._video.sidecar, self._video.shots, self._annotation
        speech = [
            annotate("supplementing", line, line.text, "speech" if line.origin == "speech" else "", line.language)
            for line in self._video.transcript
        ]
        captions = [
            annotate(DESCRIBING, view.shot, view.caption, "" if view.corrected else "captions")
            for view in shots
            if view.caption
        ]
        screen_text = [
            annotate("supplementing", view.shot, "\n".join(view.screen_text), "text")
            for view in shots
            if view.screen_text
        ]
        pages = [
            ("speech", "Speech", speech),
            ("shots", "Shot descriptions", captions),
            ("notes", "Notes and tags", list(self._notes_and_tags())),
            ("screen-text", "On-screen text", screen_text),
            ("labels", "Labels", [annotate(TAGGING, label, label.text, label.stage) for label in sidecar.labels]),
        ]
        return [self._page(name, items) | {"label": {"en": [title]}} for name, title, items in pages if items]

    def _notes_and_tags(self) -> Iterator[Json]:
        for view in self._video.shots:
            if view.note:
                yield self._annotation("commenting", view.shot, view.note)
            for tag in view.tags:
                annotation = self._annotation(TAGGING, view.shot, tag)
                annotation["body"]["purpose"] = "tagging"  # Ramp draws such a body as a tag
                yield annotation

    def _annotation(
        self, motivation: str | list[str], span: Span, text: str, stage: str = "", language: str | None = None
    ) -> Json:
        """Return an annotation. `stage` wrote its text, and is empty where a person did."""
        body = {"type": "TextualBody", "value": sanitize_text(text), "format": "text/plain"}
        body |= {"language": language} if language else {}
        creators = [{"type": "Software", "name": model} for model in self._video.models(stage)] if stage else []
        annotation = {"motivation": motivation, "body": body, "target": self._time_fragment(span)}
        return annotation | ({"creator": creators} if creators else {})

    def _page(self, name: str, annotations: list[Json]) -> Json:
        page = f"{self._id}/{name}"
        items = [{"id": f"{page}/{n}", "type": "Annotation", **each} for n, each in enumerate(annotations, start=1)]
        return {"id": page, "type": "AnnotationPage", "items": items}

    def _time_fragment(self, span: Span) -> str:
        """Return the canvas's URL with a `#t=` range, clamped to the canvas because sound may outlast the picture."""
        start_s = max(min(span.start_s, self._duration_s - 1e-6), 0)
        end_s = min(max(span.end_s, start_s + 1e-6), self._duration_s)
        return f"{self._id}#t={_decimal(start_s)},{_decimal(end_s)}"


def _catalogue_properties(record: Record) -> Json:
    """Return a record as `metadata`, with its description as the `summary`."""
    metadata = [{"label": _language_map(name), "value": _language_map(*values)} for name, values in record.items()]
    summary = record.get(next((name for name in record if field_id(name) == "description"), ""))
    return ({"metadata": metadata} if metadata else {}) | ({"summary": _language_map(*summary)} if summary else {})


def _range(address: str, label: str, items: list[Json]) -> Json:
    return {"id": address, "type": "Range", "label": _language_map(label), "items": items}


def _language_map(*texts: str) -> Json:
    """Return text as a IIIF language map. Text between `<` and `>` gains a space, or viewers would take it for HTML."""
    lines = map(sanitize_line, texts)
    return {"none": [f"{text} " if text.startswith("<") and text.endswith(">") else text for text in lines]}


def _decimal(seconds: float) -> str:
    return f"{seconds:.6f}".rstrip("0").rstrip(".")
