"""The API route that downloads a deck for PowerPoint or an editing suite."""

import logging
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response

from archive.annotated import AnnotatedVideo, read_video_if_readable
from archive.decks import MAX_TIME_S, Slide
from archive.errors import ArchiveError, Forbidden, UnusableObject
from archive.exports import HandOff, deck_as_edl, deck_as_fcpxml, deck_as_otio, deck_as_pptx
from shotscribe.web import urls
from shotscribe.web.api.decks import find_deck
from shotscribe.web.api.media import file_answers, rendition_for
from shotscribe.web.guard import Guard, Guarded
from shotscribe.web.playback.original import Unplayable

MAX_PATH_CHARACTERS = 1024
MEDIA_TYPES = {
    "pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    "otio": "application/json",
    "edl": "text/plain",
    "fcpxml": "application/xml",
}
_WRITERS = {"otio": deck_as_otio, "edl": deck_as_edl, "fcpxml": deck_as_fcpxml}

router = APIRouter(prefix="/api/decks", tags=["Decks"])
logger = logging.getLogger(__name__)


@router.get("/{deck_id}/{format}", response_class=Response, responses=file_answers(*MEDIA_TYPES.values()))
def export_deck(
    guard: Guarded,
    deck_id: str,
    format: Literal["pptx", "otio", "edl", "fcpxml"],
    clips: Annotated[bool, Query(description="Put playing clips in a PPTX, and not only pictures.")] = True,
    handles_s: Annotated[
        float, Query(ge=0, le=MAX_TIME_S, description="Seconds to add before and after each slide, within its video.")
    ] = 0,
    media_root: Annotated[
        str, Query(max_length=MAX_PATH_CHARACTERS, description="The folder under which the suite finds videos by key.")
    ] = "",
) -> Response:
    """Download a deck for PowerPoint, or for an editing suite as OpenTimelineIO, an EDL or Final Cut Pro 7 XML."""
    archive, deck, read = guard.server.archive, find_deck(guard, deck_id), partial(_read_video, guard)
    deck.slides = [slide for slide in deck.slides if not _is_hidden_by_another_name(guard, slide)]
    if format == "pptx":
        data = deck_as_pptx(archive, deck, partial(_clip, guard) if clips else None, read)
    else:
        data = _WRITERS[format](HandOff.of(archive, deck, handles_s, media_root, read))
    suffix = "xml" if format == "fcpxml" else format  # suites take .fcpxml for Final Cut Pro X's format
    headers = urls.attachment(f"{deck.title or 'Untitled'}.{suffix}")
    return Response(data, headers=headers, media_type=MEDIA_TYPES[format])


def _read_video(guard: Guard, key: str) -> AnnotatedVideo | None:
    return None if guard.hides(key) else read_video_if_readable(guard.server.archive, key)


def _is_hidden_by_another_name(guard: Guard, slide: Slide) -> bool:
    """Return whether a slide's key leads to a hidden video's sidecar, as `A.MP4` does on a disk that ignores case."""
    with suppress(Forbidden, UnusableObject):
        sidecar = guard.server.archive.read_sidecar(slide.key) if slide.key and guard.hidden.keys else None
        return sidecar is not None and guard.hidden.hides_source(sidecar.source)
    return False


def _clip(guard: Guard, slide: Slide) -> Path | None:
    """Cut a slide's clip. Return None if that fails, so that the slide keeps its picture."""
    try:
        original = guard.original(slide.key or "")
        return guard.server.copies.wait_for(original, rendition_for(original, slide.start_s, slide.end_s))
    except (ArchiveError, HTTPException, Unplayable) as error:
        logger.warning("a slide of %r gets a picture and no clip: %s", slide.key, error)
        return None
