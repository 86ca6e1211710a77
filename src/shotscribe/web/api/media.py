"""API routes that serve keyframes, saliency maps, videos, playback copies and clips."""

import io
import re
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, ConfigDict

from archive import layout
from archive.assets import parse_picture, picture_size
from archive.errors import DamagedAsset, InvalidInput, UnusableObject
from archive.repair import report_asset
from shotscribe.web import urls
from shotscribe.web.api.videos import Key
from shotscribe.web.guard import Guard, Guarded
from shotscribe.web.playback.original import SourceVideo, Unplayable
from shotscribe.web.playback.ranges import ranged_response
from shotscribe.web.playback.transcode import Rendition

THUMBNAIL_SIDE = 640
CLIP_WAIT_S = 1  # a short clip is ready within it, which saves asking twice
_PICTURE = re.compile(rf"{layout.ASSETS}[0-9a-f]{{32}}(?:/[\w-][\w.-]*)+\.(jpg|png)", re.ASCII)
_ANY_FILE = "application/octet-stream"
_BRIEFLY = "private, max-age=15"  # so that an embargo reaches a browser's cache in time

router = APIRouter(tags=["Media"])

Time = Annotated[float | None, Query(allow_inf_nan=False)]


class ClipRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    key: str
    start_s: float | None = None
    end_s: float | None = None


class PlaybackRequest(ClipRequest):
    convert: bool = False
    """Give a copy even where browsers should play the file itself."""


class PlaybackStatus(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    url: str | None = None
    """Null until it is ready: ask again."""
    starts_at_s: float = 0
    """The video's time at the start of that file."""
    progress: float = 1


def file_answers(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """Return the `responses` of a route that gives a file."""
    return {200: {"content": {name: {"schema": {"type": "string", "format": "binary"}} for name in media_types}}}


def playable_url(guard: Guard, original: SourceVideo, *, convert: bool = False) -> str | None:
    """Return a URL at which a browser can play the whole video at once, or None if a copy must be made first."""
    if guard.server.copies.find(original, Rendition.whole(original.facts)):
        return urls.link("/media/copy", key=original.entry.key)
    return urls.link("/media", key=original.entry.key) if not convert and original.browser_media_type() else None


def rendition_for(original: SourceVideo, start_s: float | None, end_s: float | None) -> Rendition:
    """Return the whole video's rendition if no time is given, or else a clip's. Raises `InvalidInput`."""
    duration_s = original.facts.duration_s
    if start_s is None and end_s is None:
        return Rendition.whole(original.facts)
    start_s, end_s = start_s or 0, duration_s if end_s is None else min(end_s, duration_s)
    if not 0 <= start_s < end_s:
        raise InvalidInput(f"A clip must start before it ends, between 0 and {duration_s:g} s.")
    return Rendition.clip(start_s, end_s)


@router.post("/api/playback")
def prepare_playback(guard: Guarded, request: PlaybackRequest) -> PlaybackStatus:
    """Give an address at which a browser can play a video, or a part of it, making a copy if need be."""
    original = guard.original(request.key)
    url = playable_url(guard, original, convert=request.convert)
    return PlaybackStatus(url=url) if url else _prepare(guard, original, request)


@router.post("/api/clips")
def prepare_clip(guard: Guarded, request: ClipRequest) -> PlaybackStatus:
    """Cut a part of a video to an MP4 of its own, which carries the source timecode."""
    return _prepare(guard, guard.original(request.key), request)


@router.head("/media", include_in_schema=False)
@router.get("/media", response_class=Response, responses=file_answers("video/mp4", "video/webm", _ANY_FILE))
def get_media(request: Request, guard: Guarded, key: Key) -> Response:
    """Give an annotated video's own file. Takes Range."""
    try:
        original = guard.original(key)
    except Unplayable as error:
        raise HTTPException(404, str(error)) from error
    media_type = {"mov": "video/mp4", "matroska": "video/webm"}.get(original.facts.container)
    response = ranged_response(request, original.store, original.entry, media_type or _ANY_FILE)
    response.headers.update({} if media_type else urls.attachment(key.rpartition("/")[2]))
    return guard.while_visible(original.entry.key, response)


@router.head("/media/copy", include_in_schema=False)
@router.get("/media/copy", response_class=Response, responses=file_answers("video/mp4"))
def get_copy(guard: Guarded, key: Key, start_s: Time = None, end_s: Time = None) -> Response:
    """Give a playback copy or a clip that has been prepared. Takes Range."""
    original = guard.original(key)
    rendition = rendition_for(original, start_s, end_s)
    if (path := guard.server.copies.find(original, rendition)) is None:
        raise HTTPException(404, "That copy has not been prepared, or has since made room for others.")
    name = f"{urls.stem(key)} {rendition.start_s:.2f}-{rendition.end_s:.2f}.mp4"
    response = FileResponse(path, headers=urls.attachment(name), media_type="video/mp4")
    return guard.while_visible(original.entry.key, response)


@router.get("/assets/{path:path}", response_class=Response, responses=file_answers("image/jpeg", "image/png"))
def get_asset(
    request: Request,
    guard: Guarded,
    path: str,
    small: Annotated[bool, Query(description="At most 640 pixels a side.")] = False,
) -> Response:
    """Give a keyframe or a saliency map. A hit's `image` is this address."""
    etag = f'"{layout.digest(f"{path} {small}")}"'  # each annotation writes under new names
    is_cached = request.headers.get("if-none-match") == etag
    response = _picture(guard, layout.ASSETS + path, small and not is_cached)
    response = Response(status_code=304) if is_cached else response
    response.headers.update({"Cache-Control": _BRIEFLY, "ETag": etag})
    return response


@router.get("/poster", include_in_schema=False)
def get_poster(guard: Guarded, key: str, t: Time = None) -> Response:
    return _picture(guard, guard.open(key).video.shot_at(t or 0).poster.image, small=True)


def _prepare(guard: Guard, original: SourceVideo, request: ClipRequest) -> PlaybackStatus:
    rendition = rendition_for(original, request.start_s, request.end_s)
    made = guard.server.copies.prepare(original, rendition, CLIP_WAIT_S)
    if not isinstance(made, Path):
        return PlaybackStatus(starts_at_s=rendition.start_s, progress=made)
    url = urls.link("/media/copy", key=request.key, start_s=request.start_s, end_s=request.end_s)
    return PlaybackStatus(url=url, starts_at_s=rendition.start_s)


def _picture(guard: Guard, asset: str, small: bool) -> Response:
    archive = guard.server.archive
    named = None if guard.hidden.hides_asset(asset) else _PICTURE.fullmatch(asset)
    try:
        blob = archive.annotations.read(asset) if named else None
    except UnusableObject:
        blob = None
    if not (named and blob):
        if named:
            report_asset(archive, asset)
        raise HTTPException(404, "There is no such picture.")
    kind = "PNG" if named[1] == "png" else "JPEG"
    try:
        data = _thumbnail(blob.data) if small and kind == "JPEG" else _checked(blob.data, kind)
    except ValueError as error:
        report_asset(archive, asset)
        raise DamagedAsset(asset, error) from error
    return Response(data, media_type=f"image/{kind.lower()}")


def _checked(data: bytes, kind: str) -> bytes:
    parse_picture(data, kind, at_least=(1, 1))
    return data


def _thumbnail(jpeg: bytes) -> bytes:
    if max(size := picture_size(jpeg, "JPEG")) <= THUMBNAIL_SIDE:
        return _checked(jpeg, "JPEG")
    width, height = (max(side * THUMBNAIL_SIDE // max(size), 1) for side in size)
    image = parse_picture(jpeg, "JPEG", at_least=(width, height))  # a JPEG decodes at half size for less
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    image.save(small := io.BytesIO(), "JPEG", quality=80)
    return small.getvalue()
