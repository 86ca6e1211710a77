"""One video's shots, and its exports."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel

from archive.annotated import ShotView
from archive.exports import FORMATS, Links, export
from archive.sidecar import Concept, Video
from shotscribe.web import urls
from shotscribe.web.api.search import Offset
from shotscribe.web.site import ThisSite

router = APIRouter(prefix="/api", tags=["Videos"])

Key = Annotated[str, Query(description="The video's path below the videos root.")]


class ShotFacts(BaseModel):
    """A shot, with people's edits laid over the model's work."""

    id: str
    number: int
    start_s: float
    end_s: float
    image: str
    scene: str | None
    caption: str
    corrected: bool
    note: str
    tags: list[str]
    speech: str
    screen_text: list[str]
    concepts: list[Concept]
    revision: str

    @classmethod
    def of(cls, view: ShotView) -> "ShotFacts":
        facts = view.shot.model_dump(include={"id", "start_s", "end_s"})
        facts |= {"image": view.poster.image, "scene": view.scene.title if view.scene else None}
        return cls(**facts, **{name: getattr(view, name) for name in cls.model_fields.keys() - facts.keys()})


class VideoFacts(BaseModel):
    key: str
    video: Video
    warnings: list[str]
    total: int
    shots: list[ShotFacts]


@router.get("/video")
def get_video(
    site: ThisSite,
    key: Key,
    limit: Annotated[int, Query(ge=0, le=10_000, description="The most shots to give.")] = 100,
    offset: Offset = 0,
) -> VideoFacts:
    """Give a video's facts, and a page of its shots."""
    video = site.video(key)
    shots = [ShotFacts.of(view) for view in video.shots[offset : offset + limit]]
    sidecar = video.sidecar
    return VideoFacts(key=key, video=sidecar.video, warnings=sidecar.warnings, total=len(video.shots), shots=shots)


@router.get("/shot")
def get_shot(
    site: ThisSite, key: Key, time_s: Annotated[float, Query(allow_inf_nan=False, description="Any time within it.")]
) -> ShotFacts:
    """Give the shot at a time, with the revision that an edit needs."""
    return ShotFacts.of(site.video(key).shot_at(time_s))


@router.get("/export/{format}", response_class=Response)
def export_video(request: Request, site: ThisSite, format: str, key: Key) -> Response:
    """Download a video's shots in one of the formats of `shotscribe export`."""
    if format not in FORMATS:
        raise HTTPException(404, f"There is no format called {format}; choose from {', '.join(FORMATS)}.")
    server = str(request.base_url).removesuffix("/")
    links = Links(
        site.archive,
        video=lambda key: server + urls.link("/media", key=key),
        asset=lambda path: server + urls.asset(path),
        document=server + urls.link(f"/api/export/{format}", key=key),
    )
    name = f"{urls.stem(key)}.{format}{FORMATS[format].suffix}".replace(f".{format}.{format}", f".{format}")
    data = export(format, [site.video(key)], links)
    return Response(data, headers=urls.attachment(name), media_type=FORMATS[format].media_type)
