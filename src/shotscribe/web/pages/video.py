"""One video. The page shows only what lies around a time, and its script fetches other parts as time moves on."""

import shlex
from bisect import bisect_right
from itertools import groupby
from typing import Literal

from fastapi import APIRouter, Request, Response

from archive.annotated import AnnotatedVideo
from archive.exports import FORMATS
from archive.sidecar import Sidecar
from shotscribe.web.api.media import Time, whole_url
from shotscribe.web.playback.original import Elsewhere, Unplayable, find_original
from shotscribe.web.playback.transcode import NO_FFMPEG, has_ffmpeg
from shotscribe.web.rendering import Pages, place, render
from shotscribe.web.site import Opened, Site, ThisSite

SHOTS_A_PAGE = 60
LINES_A_PAGE = 120

router = APIRouter()


@router.get("/video")
def video_page(request: Request, site: ThisSite, key: str, t: Time = None) -> Response:
    opened = site.open(key)
    context = _around(opened, t or 0) | _playback(site, opened.video.sidecar)
    cover = opened.video.cover.image
    return render(request, "video.html", formats=FORMATS, cover=cover, lacking=_lacking(opened.video), **context)


@router.get("/video/{part}")
def video_part(
    request: Request, site: ThisSite, part: Literal["shot", "board", "transcript", "form"], key: str, t: Time = None
) -> Response:
    return render(request, f"parts/{part}.html", **_around(site.open(key), t or 0))


def _around(opened: Opened, time_s: float) -> dict[str, object]:
    video = opened.video
    view = video.shot_at(time_s)
    time_s = time_s if view.shot.start_s <= time_s < view.shot.end_s else view.shot.start_s
    board = Pages(len(video.shots), SHOTS_A_PAGE, (view.number - 1) // SHOTS_A_PAGE + 1)
    lines = sorted(video.sidecar.transcript, key=lambda line: line.start_s)
    line_pages = bisect_right([line.start_s for line in lines[::LINES_A_PAGE]], time_s)
    return {
        "video": video,
        "trouble": opened.trouble,
        "time_s": time_s,
        "view": view,
        "board": board,
        "scenes": [(scene, list(views)) for scene, views in groupby(video.shots[board.span], lambda v: v.scene)],
        "lines": lines,
        "transcript": Pages(len(lines), LINES_A_PAGE, line_pages),
    }


def _lacking(video: AnnotatedVideo) -> dict[str, str]:
    """The exports that would be empty, and why."""
    needs = {
        "subtitles": (bool(video.sidecar.transcript), "no transcript"),
        "descriptions": (any(view.caption for view in video.shots), "no captions"),
        "coco": (any(view.corrected for view in video.shots), "none yet"),
    }
    return {name: reason for name, (is_met, reason) in needs.items() if not is_met}


def _playback(site: Site, sidecar: Sidecar) -> dict[str, object]:
    """No copy is begun here: the page may only be read."""
    context: dict[str, object] = {"url": None, "unplayable": "", "remedies": None, "replaced": False}
    try:
        original = find_original(site.archive, sidecar)
        url = whole_url(site, original)
    except Elsewhere as error:
        return context | {"unplayable": str(error), "remedies": _remedies(site, sidecar)}
    except Unplayable as error:
        return context | {"unplayable": str(error)}
    if not url and not has_ffmpeg():
        return context | {"unplayable": f"Browsers can't play this file, so it has to be converted. {NO_FFMPEG}"}
    return context | {"url": url, "replaced": original.entry.size != sidecar.source.bytes}


def _remedies(site: Site, sidecar: Sidecar) -> dict[str, str]:
    source = sidecar.source
    folder = place(source.uri).removesuffix(source.key).removesuffix("/") or "/"
    command = ["shotscribe", "serve", "--videos", folder, "--annotations", place(site.archive.annotations.uri())]
    return {"serve": shlex.join(command), "copy_to": place(site.archive.videos.uri(source.key))}
