"""API routes that list videos with their states, and take uploads."""

import re
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import IO, Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from archive.errors import Conflict, InvalidInput
from archive.search import VideoSummary
from archive.subtitle_names import may_share_subtitle_files
from shotscribe.web.api.search import Offset
from shotscribe.web.guard import Guard, Guarded
from shotscribe.web.library_snapshot import LibraryItem
from shotscribe.web.state import GB
from shotscribe.web.users import EDITORS_ONLY

MAX_NAME_BYTES = 255  # the most that file systems allow

router = APIRouter(prefix="/api", tags=["Library"])

State = Literal["", "done", "running", "waiting", "failed", "deleted"]


class ListedVideo(BaseModel):
    key: str
    state: str
    reason: str
    bytes: int | None
    annotated: bool
    summary: VideoSummary | None


class VideoList(BaseModel):
    total: int
    counts: dict[str, int]
    videos: list[ListedVideo]


class UploadResult(BaseModel):
    key: str


def with_summaries(guard: Guard, items: list[LibraryItem]) -> list[ListedVideo]:
    """Add each video's summary from the search index."""
    summaries = guard.server.index.videos(item.key for item in items)
    return [ListedVideo(**asdict(item), summary=summaries.get(item.key)) for item in items]


async def _wait_for_library(guard: Guarded) -> None:
    await guard.server.library.await_first_run()


@router.get("/videos", dependencies=[Depends(_wait_for_library)])
def list_videos(
    guard: Guarded,
    name: Annotated[str, Query(description="Only the videos whose keys hold each of these words, in any case.")] = "",
    state: Annotated[State, Query(description="Only the videos in this state.")] = "",
    limit: Annotated[int, Query(ge=0, le=1000, description="The most to give.")] = 100,
    offset: Offset = 0,
) -> VideoList:
    """List videos by key, each with its state and the reason for any failure."""
    if (library := guard.library()) is None:
        raise HTTPException(
            503, guard.server.library.last_error or "The videos are still being listed.", {"Retry-After": "10"}
        )
    items = library.matching(name, state)
    return VideoList(
        total=len(items), counts=library.counts, videos=with_summaries(guard, items[offset : offset + limit])
    )


@router.put(
    "/upload",
    status_code=201,
    dependencies=EDITORS_ONLY,
    openapi_extra={"requestBody": {"required": True, "content": {"application/octet-stream": {}}}},
)
async def upload(
    request: Request, guard: Guarded, name: Annotated[str, Query(description="The file's name, and so its key.")]
) -> UploadResult:
    """Add the request's body to the videos root, where uploads are on. It never replaces a video."""
    if not guard.server.settings.uploads:
        raise HTTPException(403, "Uploads are off. The owner can turn them on with shotscribe serve --uploads.")
    _check_size(guard, int(request.headers.get("content-length", 0)))
    await run_in_threadpool(_check_name, guard, name)
    guard.server.settings.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=guard.server.settings.scratch, prefix="upload-") as file:
        await _receive(guard, request, file)
        await run_in_threadpool(guard.server.archive.videos.add, name, Path(file.name))
    guard.server.library.wake()
    return UploadResult(key=name)


def _check_name(guard: Guard, name: str) -> None:
    if re.search(r"[/\\\x00-\x1f\x7f]", name) or len(name.encode()) > MAX_NAME_BYTES:
        raise InvalidInput(f"A name may have no slash or control character, and at most {MAX_NAME_BYTES} bytes.")
    if not guard.server.archive.is_video(name):
        raise InvalidInput("Its name must end like a video's, such as .mp4 or .mxf, and not begin with a dot.")
    if not _is_free(guard, name):
        raise Conflict("That name is not available. Rename the file, and try again.")  # its video may be hidden


def _is_free(guard: Guard, name: str) -> bool:
    """A deleted video's name is free. That of one from elsewhere isn't, as a worker would replace its sidecar."""
    archive = guard.server.archive
    guard.server.hidden.expire()  # an upload can't be taken back, so even the newest embargo must count
    shares_subtitles = any(may_share_subtitle_files(name, key) for key in guard.hidden.keys)
    if guard.hides(name) or shares_subtitles or archive.videos.stat(name):
        return False
    if (sidecar := archive.read_sidecar(name)) is None:
        return True
    return archive.is_under_videos_root(name, sidecar.source.uri) and not guard.hidden.hides_source(sidecar.source)


def _check_size(guard: Guard, size: int) -> None:
    if size > guard.server.limits.upload_bytes:
        raise HTTPException(413, f"It is over the limit of {guard.server.limits.upload_bytes / GB:g} GB.")


async def _receive(guard: Guard, request: Request, file: IO[bytes]) -> None:
    """Write the request's body to a file, enforcing the upload limit as it arrives."""
    try:
        async for chunk in request.stream():
            _check_size(guard, file.tell() + len(chunk))
            await run_in_threadpool(file.write, chunk)
    except ClientDisconnect as error:
        raise InvalidInput("The upload was broken off.") from error
    if not file.tell():
        raise InvalidInput("The file is empty.")
    file.flush()
