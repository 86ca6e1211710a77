"""Writes a CMX 3600 edit decision list, with a cut for each shot."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import count
from pathlib import PurePosixPath
from typing import BinaryIO

from archive import layout
from archive.annotated import AnnotatedVideo, ShotView
from archive.documents import sanitize_line
from archive.exports.base import Export, IncompatibleVideos, Links, export_title, file_name, machine_credit
from archive.timecode import FrameClock

MAX_STANDARD_EVENTS = 999
MAX_TITLE_CHARACTERS = 70
MAX_REEL_CHARACTERS = 8
RESERVED_REELS = frozenset({"AUX", "AX", "BARS", "BL", "BLACK", "BLK"})
RECORD_START_S = 3600
DAY_S = 86_400


def write(export: Export, file: BinaryIO) -> None:
    videos = list(export.videos)
    clock = _shared_clock(videos)
    if (events := sum(len(video.shots) for video in videos)) > MAX_STANDARD_EVENTS:
        export.warn(
            f"the list has {events:,} events, and strict readers stop at {MAX_STANDARD_EVENTS}. otio has no limit"
        )
    if RECORD_START_S + sum(video.sidecar.video.duration_s for video in videos) >= DAY_S:
        export.warn("the list runs for over 23 hours, so its record timecode passes midnight. otio has no limit")
    lines = [
        f"TITLE: {export_title(videos)[:MAX_TITLE_CHARACTERS]}",
        frame_code_mode(clock),
        *_events(videos, clock, export.links, digits=max(len(str(events)), 3)),
    ]
    file.write("".join(f"{line}\r\n" for line in lines).encode())


def frame_code_mode(clock: FrameClock) -> str:
    return f"FCM: {'DROP FRAME' if clock.drop_frame else 'NON-DROP FRAME'}"


def event_line(number: str, reel: str, channels: str, timecodes: list[str]) -> str:
    """Return a cut. Its timecodes are the source's in and out points, and then the record's."""
    return f"{number}  {reel:{MAX_REEL_CHARACTERS}} {channels:5} C        {' '.join(timecodes)}"


def _shared_clock(videos: list[AnnotatedVideo]) -> FrameClock:
    """Return the videos' common timecode clock, or raise `IncompatibleVideos`."""
    clock = FrameClock.smpte(videos[0].sidecar.video)
    for video in videos[1:]:
        other = FrameClock.smpte(video.sidecar.video)
        if (other.rate, other.drop_frame) != (clock.rate, clock.drop_frame):
            raise IncompatibleVideos(
                f"an EDL has one kind of timecode, but {videos[0].key} is at {clock} and {video.key} at {other}. "
                "Export them apart, or as otio"
            )
    return clock


def _events(videos: list[AnnotatedVideo], clock: FrameClock, links: Links, digits: int) -> Iterator[str]:
    record = clock.parse("01:00:00:00")
    numbers, reels = count(1), set(RESERVED_REELS)
    for video in videos:
        reels.add(reel := reel_name(video.key, taken=reels))
        cuts = FrameClock.smpte(video.sidecar.video).frames(video.sidecar.shots)
        for view, (start, end) in zip(video.shots, cuts, strict=True):
            points = list(map(clock.timecode, (start, end, record, record + end - start)))
            record += end - start
            yield event_line(f"{next(numbers):0{digits}}", reel, "V", points)
            yield f"* FROM CLIP NAME: {file_name(video.key)}"
            yield f"* FROM CLIP: {links.media_url(video.sidecar.source)}"
            yield from _comments(video, view)


def _comments(video: AnnotatedVideo, view: ShotView) -> Iterator[str]:
    """Yield a shot's comment lines. Each starts with a fixed word, so no text can pass for a command like `* LOC:`."""
    credit = machine_credit(video.models("captions")) if view.caption and not view.corrected else ""
    for name, text in {
        "COMMENT": view.caption,
        "CREDIT": credit,
        "NOTE": view.note,
        "TAGS": "; ".join(view.tags),
    }.items():
        if text:
            yield f"* {name}: {sanitize_line(text)}"


def reel_name(key: str, taken: set[str]) -> str:
    """Make a reel name from the file's name. A digest fills out one that would be empty or is taken."""
    name = re.sub("[^A-Z0-9_]", "", unicodedata.normalize("NFKD", PurePosixPath(key).stem).upper())
    reel, digest = name[:MAX_REEL_CHARACTERS], key
    while not reel.strip("_") or reel in taken:
        digest = layout.digest(digest)
        reel = (name[: MAX_REEL_CHARACTERS // 2] + digest.upper())[:MAX_REEL_CHARACTERS]
    return reel
