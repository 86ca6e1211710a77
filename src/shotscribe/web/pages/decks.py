"""The pages that list, edit and present decks."""

from functools import partial

from fastapi import APIRouter, Request, Response

from archive import decks
from archive.exports.hand_off import sequence_clock
from archive.footage import Footage, find_footage
from archive.timecode import FrameClock
from shotscribe.web.api.decks import find_deck, visible_decks, visible_video
from shotscribe.web.guard import Guard, Guarded
from shotscribe.web.playback.transcode import has_ffmpeg
from shotscribe.web.rendering import render

LIMITS = {"heading": decks.MAX_HEADING_CHARACTERS, "text": decks.MAX_TEXT_CHARACTERS}

router = APIRouter(prefix="/decks")


@router.get("")
def decks_page(request: Request, guard: Guarded) -> Response:
    errors: list[str] = []
    return render(request, "decks.html", decks=visible_decks(guard, errors.append), errors=errors)


@router.get("/{deck_id}")
def deck_page(request: Request, guard: Guarded, deck_id: str) -> Response:
    context = {"blank": Footage(decks.Slide()), "has_ffmpeg": has_ffmpeg()}
    return render(request, "deck.html", **_deck_context(guard, deck_id), **context)


@router.get("/{deck_id}/slides")
def slides_fragment(request: Request, guard: Guarded, deck_id: str) -> Response:
    return render(request, "parts/slides.html", **_deck_context(guard, deck_id))


@router.get("/{deck_id}/present")
def present_page(request: Request, guard: Guarded, deck_id: str) -> Response:
    return render(request, "present.html", **_deck_context(guard, deck_id))


def _deck_context(guard: Guard, deck_id: str) -> dict[str, object]:
    deck = find_deck(guard, deck_id)
    footage = find_footage(guard.server.archive, deck, partial(visible_video, guard))
    rates = {FrameClock.smpte(each.video.sidecar.video).rate for each in footage if each.video}
    clocks = {"clock_of": FrameClock.smpte, "sequence": sequence_clock(footage), "mixes_rates": len(rates) > 1}
    return {"deck": deck, "footage": footage, "limits": LIMITS, **clocks}
