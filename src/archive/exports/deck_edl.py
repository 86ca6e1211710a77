"""Writes a deck as a CMX 3600 edit decision list.

Record timecode runs at the sequence's rate, and source timecode is each video's own. An FCM line comes wherever that
changes between drop-frame and non-drop, and an M2 line gives the rate of a slower video.
"""

from collections.abc import Iterator

from archive.documents import sanitize_line
from archive.exports.base import file_name
from archive.exports.edl import MAX_TITLE_CHARACTERS, RESERVED_REELS, event_line, frame_code_mode, reel_name
from archive.exports.hand_off import TEXT_SLIDE_S, HandOff, sequence_clock
from archive.footage import Footage
from archive.timecode import FrameClock


def deck_as_edl(hand_off: HandOff) -> bytes:
    """Return a deck as an EDL. A slide of text, or one without a video, is black."""
    lines = [f"TITLE: {hand_off.title[:MAX_TITLE_CHARACTERS]}", *_events(hand_off)]
    return "".join(f"{line}\r\n" for line in lines).encode()


def _events(hand_off: HandOff) -> Iterator[str]:
    sequence = sequence_clock(hand_off.footage)
    record, reels = sequence.parse("01:00:00:00"), _reels(hand_off.footage)
    yield (mode := frame_code_mode(sequence))
    for number, footage in enumerate(hand_off.footage, start=1):
        video = footage.video
        clock = FrameClock.smpte(video.sidecar.video) if video else sequence
        start, end = (
            footage.frames(clock, hand_off.handles_s) if footage.slide.key else (0, clock.frame_at(TEXT_SLIDE_S))
        )
        length = round((end - start) * sequence.rate / clock.rate)
        source = [clock.timecode(start), clock.timecode(end)]
        if clock.rate != sequence.rate:  # readers refuse a semicolon at the list's rate; the FCM line says the same
            source = [timecode.replace(";", ":") for timecode in source]
        if mode != frame_code_mode(clock):
            yield (mode := frame_code_mode(clock))
        reel = reels[video.key] if video else "BL"
        channels = "AA/V" if video and video.sidecar.video.audio_tracks else "V"
        yield event_line(f"{number:03}", reel, channels, [*source, *map(sequence.timecode, (record, record + length))])
        record += length
        if clock.rate != sequence.rate:
            yield f"M2   {reel:8}       {float(clock.rate):05.1f}                {source[0]}"
        if video:
            yield f"* FROM CLIP NAME: {file_name(video.key)}"
            yield f"* FROM CLIP: {hand_off.links.media_url(video.sidecar.source)}"
            yield f"* RATE: {clock} in a list at {sequence}"
        yield from _comments(footage)


def _reels(footage: list[Footage]) -> dict[str, str]:
    reels: dict[str, str] = {}
    for key in dict.fromkeys(each.video.key for each in footage if each.video):
        reels[key] = reel_name(key, taken={*RESERVED_REELS, *reels.values()})
    return reels


def _comments(footage: Footage) -> Iterator[str]:
    """Yield a slide's comment lines. Each starts with a fixed word, so no text can pass for a command."""
    slide = footage.slide
    offline = "" if footage.video else slide.key
    for name, text in {
        "COMMENT": slide.heading,
        "NOTE": slide.text,
        "OFFLINE": offline,
        "WARNING": footage.warning,
    }.items():
        if text:
            yield f"* {name}: {sanitize_line(text)}"
