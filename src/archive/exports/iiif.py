"""A IIIF Presentation 3 manifest: a canvas for each video, ranges for scenes and shots, and W3C annotations."""

import json
import mimetypes
from collections.abc import Iterator
from itertools import groupby
from typing import Any, BinaryIO

from archive import layout
from archive.annotated import AnnotatedVideo, ShotView
from archive.documents import sanitize_line, sanitize_text
from archive.exports.base import Export, Links, below, label_of, title_of
from archive.sidecar import Span

CONTEXT = "http://iiif.io/api/presentation/3/context.json"
LOCAL_SITE = "http://localhost:8000"  # IIIF allows no file: or s3: address

Json = dict[str, Any]


def write(export: Export, file: BinaryIO) -> None:
    videos, links = list(export.videos), export.links
    if not (links.video and links.asset and links.document):
        export.warn(
            f"IIIF needs web addresses, so the manifest points to {LOCAL_SITE}. To publish it, give "
            "--videos-url, --annotations-url and --manifest-url"
        )
    address = links.document or f"{LOCAL_SITE}/manifest.json"
    canvases = [_Canvas(video, links, address) for video in videos]
    manifest = {
        "@context": CONTEXT,
        "id": address,
        "type": "Manifest",
        "label": _words(title_of(videos)),
        "thumbnail": canvases[0].thumbnail(),
        "items": [canvas.to_json() for canvas in canvases],
        "structures": [_range(f"{canvases[0].base}/contents", "Contents", [canvas.contents() for canvas in canvases])],
    }
    file.write(json.dumps(manifest, ensure_ascii=False).encode() + b"\n")


class _Canvas:
    def __init__(self, video: AnnotatedVideo, links: Links, manifest_url: str) -> None:
        self._video = video
        self._video_url = (links.video or below(f"{LOCAL_SITE}/videos"))(video.key)
        self._asset_url = links.asset or below(f"{LOCAL_SITE}/annotations")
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
        pages = {"shots": list(self._of_shots()), "speech": list(self._of_speech())}
        annotations = [self._page(name, items) for name, items in pages.items() if items]
        metadata = {"Key": video.key, "Frame rate": facts.frame_rate, "Start timecode": facts.start_timecode}
        return {
            "id": self._id,
            "type": "Canvas",
            "label": _words(title_of([video])),
            **extent,
            "metadata": [{"label": {"en": [name]}, "value": _words(text)} for name, text in metadata.items() if text],
            "thumbnail": self.thumbnail(),
            "items": [self._page("video", [painting])],
        } | ({"annotations": annotations} if annotations else {})

    def contents(self) -> Json:
        items: list[Json] = []
        for scene, views in groupby(self._video.shots, key=lambda view: view.scene):
            shots = [self._shot_range(view) for view in views]
            items += [_range(f"{self._id}/scene/{len(items) + 1}", scene.title, shots)] if scene else shots
        return _range(f"{self._id}/contents", title_of([self._video]), items)

    def thumbnail(self, view: ShotView | None = None) -> list[Json]:
        poster = view.poster if view else self._video.cover
        return [{"id": self._asset_url(poster.image), "type": "Image", "format": "image/jpeg"}]

    def _shot_range(self, view: ShotView) -> Json:
        part = {"id": self._during(view.shot), "type": "Canvas"}
        return _range(f"{self._id}/shot/{view.number}", label_of(view), [part]) | {"thumbnail": self.thumbnail(view)}

    def _of_shots(self) -> Iterator[Json]:
        for view in self._video.shots:
            texts = [("describing", view.caption), ("commenting", view.note)]
            texts += [("supplementing", "\n".join(view.screen_text))] + [("tagging", tag) for tag in view.tags]
            yield from (self._annotation(motivation, view.shot, text) for motivation, text in texts if text)

    def _of_speech(self) -> Iterator[Json]:
        for speech in self._video.sidecar.transcript:
            yield self._annotation("supplementing", speech, speech.text, speech.language)

    def _annotation(self, motivation: str, span: Span, text: str, language: str | None = None) -> Json:
        body = {"type": "TextualBody", "value": sanitize_text(text), "format": "text/plain"}
        body |= {"language": language} if language else {}
        return {"motivation": motivation, "body": body, "target": self._during(span)}

    def _page(self, name: str, annotations: list[Json]) -> Json:
        page = f"{self._id}/{name}"
        items = [{"id": f"{page}/{n}", "type": "Annotation", **each} for n, each in enumerate(annotations, start=1)]
        return {"id": page, "type": "AnnotationPage", "items": items}

    def _during(self, span: Span) -> str:
        """A target must lie within its canvas, though sound may outlast the picture."""
        start_s = max(min(span.start_s, self._duration_s - 1e-6), 0)
        end_s = min(max(span.end_s, start_s + 1e-6), self._duration_s)
        return f"{self._id}#t={_decimal(start_s)},{_decimal(end_s)}"


def _range(address: str, label: str, items: list[Json]) -> Json:
    return {"id": address, "type": "Range", "label": _words(label), "items": items}


def _words(text: str) -> Json:
    """Viewers take a value between `<` and `>` for HTML. The specification's remedy is a space at its end."""
    text = sanitize_line(text)
    return {"none": [f"{text} " if text.startswith("<") and text.endswith(">") else text]}


def _decimal(seconds: float) -> str:
    return f"{seconds:.6f}".rstrip("0").rstrip(".")
