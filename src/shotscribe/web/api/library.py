"""The videos and where they stand, and uploads."""

import re
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import IO, Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from archive import layout
from archive.errors import Conflict, InvalidInput
from archive.search import VideoSummary
from shotscribe.web.api.search import FIRST_BUILD_PATIENCE_S, Offset
from shotscribe.web.shelf import Item
from shotscribe.web.site import GB, Site, ThisSite

NAME_BYTES = 240  # a file system allows 255, and the sidecar's name is longer

router = APIRouter(prefix="/api", tags=["Library"])

State = Literal["", "done", "running", "waiting", "failed", "deleted"]


class Listed(BaseModel):
    key: str
    state: str
    reason: str
    bytes: int | None
    annotated: bool
    summary: VideoSummary | None


class Listing(BaseModel):
    total: int
    counts: dict[str, int]
    videos: list[Listed]


class Uploaded(BaseModel):
    key: str


def listed(site: Site, items: list[Item]) -> list[Listed]:
    summaries = site.index.videos(item.key for item in items)
    return [Listed(**asdict(item), summary=summaries.get(item.key)) for item in items]


async def _first_listing(site: ThisSite) -> None:
    await site.shelf.first_round(FIRST_BUILD_PATIENCE_S)


@router.get("/videos", dependencies=[Depends(_first_listing)])
def list_videos(
    site: ThisSite,
    name: Annotated[str, Query(description="Only the videos whose keys hold this, in any case.")] = "",
    state: Annotated[State, Query(description="Only the videos in this state.")] = "",
    limit: Annotated[int, Query(ge=0, le=1000, description="The most to give.")] = 100,
    offset: Offset = 0,
) -> Listing:
    """List videos by key, each with its state and the reason for any failure."""
    if (shelf := site.shelf.latest) is None:
        raise HTTPException(503, site.shelf.problem or "The videos are still being listed.", {"Retry-After": "10"})
    items = shelf.matching(name, state)
    return Listing(total=len(items), counts=shelf.counts, videos=listed(site, items[offset : offset + limit]))


@router.put(
    "/upload",
    status_code=201,
    openapi_extra={"requestBody": {"required": True, "content": {"application/octet-stream": {}}}},
)
async def upload(
    request: Request, site: ThisSite, name: Annotated[str, Query(description="The file's name, and so its key.")]
) -> Uploaded:
    """Add the request's body to the videos root, where uploads are on. It never replaces a video."""
    if not site.settings.uploads:
        raise HTTPException(403, "Uploads are off. The owner can turn them on with shotscribe serve --uploads.")
    _check_size(site, int(request.headers.get("content-length", 0)))
    await run_in_threadpool(_check_name, site, name)
    site.settings.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=site.settings.scratch, prefix="upload-") as file:
        await _receive(site, request, file)
        await run_in_threadpool(site.archive.videos.add, name, Path(file.name))
    site.shelf.wake()
    return Uploaded(key=name)


def _check_name(site: Site, name: str) -> None:
    if re.search(r"[/\\\x00-\x1f\x7f]", name) or len(name.encode()) > NAME_BYTES:
        raise InvalidInput(f"A name may have no slash or control character, and at most {NAME_BYTES} bytes.")
    if not site.archive.is_video(name):
        raise InvalidInput("Its name must end like a video's, such as .mp4 or .mxf, and not begin with a dot.")
    # A video annotated from elsewhere holds its key too: a worker would replace its sidecar.
    if site.archive.videos.stat(name) or site.archive.annotations.stat(layout.sidecar(name)):
        raise Conflict("There is already a video of that name. Rename the file, and try again.")


def _check_size(site: Site, size: int) -> None:
    if size > site.limits.upload_bytes:
        raise HTTPException(413, f"It is over the limit of {site.limits.upload_bytes / GB:g} GB.")


async def _receive(site: Site, request: Request, file: IO[bytes]) -> None:
    try:
        async for chunk in request.stream():
            _check_size(site, file.tell() + len(chunk))
            await run_in_threadpool(file.write, chunk)
    except ClientDisconnect as error:
        raise InvalidInput("The upload was broken off.") from error
    if not file.tell():
        raise InvalidInput("The file is empty.")
    file.flush()
