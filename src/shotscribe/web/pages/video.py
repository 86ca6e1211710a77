"""The video page. It shows the shots and transcript around one time, and its script fetches more as the video plays."""

import shlex
from bisect import bisect_right
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Literal

from fastapi import APIRouter, Request, Response

from archive.access import Embargoes, Role
from archive.annotated import AnnotatedVideo
from archive.catalogue import Catalogue
from archive.errors import ArchiveError, Forbidden, UnusableObject
from archive.exports import FORMATS
from archive.sidecar import Sidecar
from archive.timecode import format_timecode
from shotscribe.web.api.media import Time, playable_url
from shotscribe.web.guard import Guard, Guarded
from shotscribe.web.playback.original import OutsideVideosRoot, Unplayable, find_source_video
from shotscribe.web.playback.transcode import NO_FFMPEG, has_ffmpeg
from shotscribe.web.rendering import Pagination, display_uri, render
from shotscribe.web.video_cache import VideoWithEditsError

SHOTS_PER_PAGE = 60
LINES_PER_PAGE = 120

router = APIRouter()


@router.get("/video")
def video_page(request: Request, guard: Guarded, key: str, t: Time = None) -> Response:
    opened = guard.open(key)
    context = _page_context(opened, t or 0) | _playback_context(guard, opened.video.sidecar)
    context |= _record_context(guard, opened.video) | _embargo_context(guard, opened.video)
    cover = opened.video.cover.image
    return render(
        request, "video.html", formats=FORMATS, cover=cover, empty_exports=_empty_exports(opened.video), **context
    )


@router.get("/video/{part}")
def video_part(
    request: Request,
    guard: Guarded,
    part: Literal["shot", "board", "transcript", "form", "embargoes"],
    key: str,
    t: Time = None,
) -> Response:
    template = {"board": "storyboard", "form": "edit_form"}.get(part, part)
    opened = guard.open(key)
    context = _embargo_context(guard, opened.video) if part == "embargoes" else _page_context(opened, t or 0)
    return render(request, f"parts/{template}.html", **context | {"video": opened.video})


def _page_context(opened: VideoWithEditsError, time_s: float) -> dict[str, object]:
    """Return the template's values for the shot, storyboard page and transcript page at a time."""
    video = opened.video
    view = video.shot_at(time_s)
    time_s = time_s if view.shot.start_s <= time_s < view.shot.end_s else view.shot.start_s
    board = Pagination(len(video.shots), SHOTS_PER_PAGE, (view.number - 1) // SHOTS_PER_PAGE + 1)
    lines = video.transcript
    line_pages = bisect_right([line.start_s for line in lines[::LINES_PER_PAGE]], time_s)
    return {
        "video": video,
        "edits_error": opened.edits_error,
        "time_s": time_s,
        "view": view,
        "timecode_at": partial(format_timecode, video.sidecar.video),
        "cuts": [*(each.shot.start_s for each in video.shots), video.shots[-1].shot.end_s],
        "storyboard": board,
        "scenes": [(scene, list(views)) for scene, views in groupby(video.shots[board.span], lambda v: v.scene)],
        "lines": lines,
        "transcript": Pagination(len(lines), LINES_PER_PAGE, line_pages),
    }


def _record_context(guard: Guard, video: AnnotatedVideo) -> dict[str, object]:
    """Return the video with its catalogue record, or the reason why that can't be read."""
    try:
        record = Catalogue(guard.server.archive.annotations).read(video.key)
    except (Forbidden, UnusableObject) as error:
        return {"record_error": str(error)}
    return {"video": replace(video, catalogue=record), "record_error": ""}


def _embargo_context(guard: Guard, video: AnnotatedVideo) -> dict[str, object]:
    """Return the embargoes on a video, which only an admin can have opened if there are any."""
    server, is_admin = guard.server, guard.user.role == Role.ADMIN
    context: dict[str, object] = {"is_admin": is_admin, "embargoes": [], "embargoes_error": ""}
    try:  # the server's own answer is cached, whereas finding the causes reads every identity
        if is_admin and server.hidden.get().hides_source(video.sidecar.source):
            context["embargoes"] = Embargoes(server.archive).on(video.key)
    except ArchiveError as error:
        context["embargoes_error"] = str(error.__cause__ or error)
    return context


def _empty_exports(video: AnnotatedVideo) -> dict[str, str]:
    """Return the reason for each export format that would be empty."""
    needs = {
        "subtitles": (bool(video.transcript), "no transcript"),
        "descriptions": (any(view.caption for view in video.shots), "no captions"),
        "coco": (any(view.corrected for view in video.shots), "none yet"),
    }
    return {name: reason for name, (is_met, reason) in needs.items() if not is_met}


def _playback_context(guard: Guard, sidecar: Sidecar) -> dict[str, object]:
    """Return the template's values for the player. No copy is started, as the visitor may never press play."""
    context: dict[str, object] = {"url": None, "unplayable": "", "fixes": None, "replaced": False}
    try:
        original = find_source_video(guard.server.archive, sidecar)
        context["replaced"] = original.has_changed
        url = playable_url(guard, original)
    except OutsideVideosRoot as error:
        return context | {"unplayable": str(error), "fixes": _playback_fixes(guard, sidecar)}
    except Unplayable as error:
        return context | {"unplayable": str(error)}
    if not url and not has_ffmpeg():
        return context | {"unplayable": f"Browsers can't play this file, so it has to be converted. {NO_FFMPEG}"}
    return context | {"url": url}


def _playback_fixes(guard: Guard, sidecar: Sidecar) -> dict[str, str]:
    """Return the command, and the place to copy to, that would each make a video from elsewhere playable."""
    source = sidecar.source
    folder = display_uri(source.uri).removesuffix(source.key).removesuffix("/") or "/"
    command = [
        "shotscribe",
        "serve",
        "--videos",
        folder,
        "--annotations",
        display_uri(guard.server.archive.annotations.uri()),
    ]
    return {"serve": shlex.join(command), "copy_to": display_uri(guard.server.archive.videos.uri(source.key))}
