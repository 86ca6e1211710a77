"""API routes for one video's shots and exports."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel

from archive.annotated import ShotView
from archive.catalogue import Record
from archive.exports import FORMATS, Links, export
from archive.sidecar import Concept, Label, Video
from archive.timecode import FrameClock, format_timecode, parse_timecode
from shotscribe.web import urls
from shotscribe.web.api.search import Offset
from shotscribe.web.guard import Guarded

router = APIRouter(prefix="/api", tags=["Videos"])

Key = Annotated[str, Query(description="The video's path below the videos root.")]


class ShotDetails(BaseModel):
    """A shot, with people's edits laid over the model's work."""

    id: str
    number: int
    start_s: float
    end_s: float
    timecode: str
    end_timecode: str
    image: str
    scene: str | None
    caption: str
    corrected: bool
    approved: bool
    caption_unsure: bool
    note: str
    tags: list[str]
    speech: str
    screen_text: list[str]
    concepts: list[Concept]
    labels: list[Label]
    revision: str

    @classmethod
    def of(cls, view: ShotView, video: Video) -> "ShotDetails":
        facts = view.shot.model_dump(include={"id", "start_s", "end_s"})
        facts |= {"image": view.poster.image, "scene": view.scene.title if view.scene else None}
        facts["timecode"] = format_timecode(video, view.shot.start_s)
        facts["end_timecode"] = format_timecode(video, view.shot.end_s)
        return cls(**facts, **{name: getattr(view, name) for name in cls.model_fields.keys() - facts.keys()})


class VideoDetails(BaseModel):
    key: str
    video: Video
    catalogue: Record
    warnings: list[str]
    pending_stages: list[str]
    total: int
    shots: list[ShotDetails]


@router.get("/video")
def get_video(
    guard: Guarded,
    key: Key,
    limit: Annotated[int, Query(ge=0, le=10_000, description="The most shots to give.")] = 100,
    offset: Offset = 0,
) -> VideoDetails:
    """Give a video's facts and catalogue record, and a page of its shots."""
    video = guard.catalogued_video(key)
    sidecar = video.sidecar
    shots = [ShotDetails.of(view, sidecar.video) for view in video.shots[offset : offset + limit]]
    return VideoDetails(
        key=video.key,
        video=sidecar.video,
        catalogue=video.catalogue,
        warnings=sidecar.warnings,
        pending_stages=sidecar.pending_stages,
        total=len(video.shots),
        shots=shots,
    )


@router.get("/shot")
def get_shot(
    guard: Guarded, key: Key, time_s: Annotated[float, Query(allow_inf_nan=False, description="Any time within it.")]
) -> ShotDetails:
    """Give the shot at a time, with the revision that an edit needs."""
    video = guard.video(key)
    return ShotDetails.of(video.shot_at(time_s), video.sidecar.video)


class Moment(BaseModel):
    time_s: float
    timecode: str


@router.get("/timecode")
def find_timecode(
    guard: Guarded, key: Key, timecode: Annotated[str, Query(description="Such as 10:00:02:05, or 10000205.")]
) -> Moment:
    """Give the time of a source timecode in a video."""
    video = guard.open(key).video
    facts = video.sidecar.video
    time_s = parse_timecode(facts, timecode)
    # Timestamps stray from frame ÷ rate, and a shot's own timecode must lead into that shot.
    start_s = video.shot_at(time_s + 0.5 / FrameClock.smpte(facts).rate).shot.start_s
    return Moment(time_s=max(time_s, start_s), timecode=format_timecode(facts, time_s))


@router.get(
    "/export/{format}",
    response_class=Response,
    responses={200: {"content": {each.media_type: {} for each in FORMATS.values()}}},
)
def export_video(request: Request, guard: Guarded, format: str, key: Key) -> Response:
    """Download a video's shots in one of the formats of `shotscribe export`."""
    if format not in FORMATS:
        raise HTTPException(404, f"There is no format called {format}; choose from {', '.join(FORMATS)}.")
    origin = str(request.base_url).removesuffix("/")
    links = Links(
        guard.server.archive,
        video=lambda key: origin + urls.link("/media", key=key),
        asset=lambda path: origin + urls.asset(path),
        document=origin + urls.link(f"/api/export/{format}", key=key),
    )
    name = f"{urls.stem(key)}.{format}{FORMATS[format].suffix}".replace(f".{format}.{format}", f".{format}")
    data = export(format, [guard.catalogued_video(key)], links)
    return Response(data, headers=urls.attachment(name), media_type=FORMATS[format].media_type)
