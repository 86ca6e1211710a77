"""API routes by which an admin embargoes a video, or lifts its embargo."""

from datetime import UTC, date, datetime, time

from fastapi import APIRouter, Depends
from pydantic import BaseModel, ConfigDict

from archive.access import Embargo, Embargoes
from archive.errors import InvalidInput
from shotscribe.web.api.videos import Key
from shotscribe.web.guard import Guarded
from shotscribe.web.users import require_admin

END_OF_DAY = time(23, 59, 59, tzinfo=UTC)

router = APIRouter(prefix="/api", tags=["Embargoes"], dependencies=[Depends(require_admin)])


class EmbargoRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    key: str
    until: date | None = None
    """Its last day, in UTC. Left out, it has no end."""
    reason: str = ""


class EmbargoDetails(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    key: str | None
    """The video that it names, which may be a copy of this one. Null for an embargo by catalogue record."""
    where: list[str]
    until: datetime | None
    reason: str
    made_at: datetime


class VideoEmbargoes(BaseModel):
    """The embargoes that hide a video now."""

    embargoes: list[EmbargoDetails]

    @classmethod
    def of(cls, embargoes: list[Embargo]) -> "VideoEmbargoes":
        return cls(embargoes=[EmbargoDetails(**each.model_dump() | {"key": each.key or None}) for each in embargoes])


@router.get("/embargoes")
def get_embargoes(guard: Guarded, key: Key) -> VideoEmbargoes:
    """Give the embargoes that hide a video, be it by its key, its catalogue record, or a copy's."""
    return VideoEmbargoes.of(Embargoes(guard.server.archive).on(guard.open(key).video.key))


@router.post("/embargoes")
def embargo_video(guard: Guarded, terms: EmbargoRequest) -> VideoEmbargoes:
    """Hide a video and its copies from all but admins. The terms replace those of an earlier embargo on it."""
    source, embargoes = guard.open(terms.key).video.sidecar.source, Embargoes(guard.server.archive)
    until = datetime.combine(terms.until, END_OF_DAY) if terms.until else None
    if until and until < datetime.now(UTC):
        raise InvalidInput(f"{terms.until} is past, so that embargo would hide nothing.")
    embargoes.add_key(source.key, until, terms.reason, source.identity or "")
    guard.server.hidden.expire()
    return VideoEmbargoes.of(embargoes.on(source.key))


@router.delete("/embargoes")
def lift_embargo(guard: Guarded, key: Key) -> VideoEmbargoes:
    """Lift the embargo on a video and its copies, and give those that still hide it by its catalogue record."""
    key, embargoes = guard.open(key).video.key, Embargoes(guard.server.archive)
    embargoes.lift_key(key)
    guard.server.hidden.expire()
    return VideoEmbargoes.of(embargoes.on(key))
