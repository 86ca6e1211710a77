"""A CMX 3600 edit decision list, with a cut for each shot.

OpenTimelineIO counts the timecode, but its EDL adapter isn't used: it writes no FCM line, and takes all 29.97 fps
video for drop-frame.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import count
from pathlib import PurePosixPath
from typing import BinaryIO

from archive import layout
from archive.annotated import AnnotatedVideo, ShotView
from archive.documents import sanitize_line
from archive.exports.base import Export, Links, Unmixable, file_name, title_of
from archive.exports.timecode import FrameClock

STANDARD_EVENTS = 999
TITLE_CHARACTERS = 70
REEL_CHARACTERS = 8
RESERVED_REELS = frozenset({"AUX", "AX", "BARS", "BL", "BLACK", "BLK"})
RECORD_START_S = 3600
DAY_S = 86_400


def write(export: Export, file: BinaryIO) -> None:
    videos = list(export.videos)
    clock = _shared_clock(videos)
    if (events := sum(len(video.shots) for video in videos)) > STANDARD_EVENTS:
        export.warn(f"the list has {events:,} events, and strict readers stop at {STANDARD_EVENTS}. otio has no limit")
    if RECORD_START_S + sum(video.sidecar.video.duration_s for video in videos) >= DAY_S:
        export.warn("the list runs for over 23 hours, so its record timecode passes midnight. otio has no limit")
    lines = [
        f"TITLE: {title_of(videos)[:TITLE_CHARACTERS]}",
        f"FCM: {'DROP FRAME' if clock.drop_frame else 'NON-DROP FRAME'}",
        *_events(videos, clock, export.links, digits=max(len(str(events)), 3)),
    ]
    file.write("".join(f"{line}\r\n" for line in lines).encode())


def _shared_clock(videos: list[AnnotatedVideo]) -> FrameClock:
    clock = FrameClock.smpte(videos[0].sidecar.video)
    for video in videos[1:]:
        other = FrameClock.smpte(video.sidecar.video)
        if (other.rate, other.drop_frame) != (clock.rate, clock.drop_frame):
            raise Unmixable(
                f"an EDL has one kind of timecode, but {videos[0].key} is at {clock} and {video.key} at {other}. "
                "Export them apart, or as otio"
            )
    return clock


def _events(videos: list[AnnotatedVideo], clock: FrameClock, links: Links, digits: int) -> Iterator[str]:
    record = round(RECORD_START_S * (round(clock.rate) * (0.999 if clock.drop_frame else 1)))  # 01:00:00:00
    numbers, reels = count(1), set(RESERVED_REELS)
    for video in videos:
        reels.add(reel := _reel(video.key, taken=reels))
        cuts = FrameClock.smpte(video.sidecar.video).frames(video.sidecar.shots)
        for view, (start, end) in zip(video.shots, cuts, strict=True):
            points = " ".join(map(clock.timecode, (start, end, record, record + end - start)))
            record += end - start
            yield f"{next(numbers):0{digits}}  {reel:{REEL_CHARACTERS}} V     C        {points}"
            yield f"* FROM CLIP NAME: {file_name(video.key)}"
            yield f"* FROM CLIP: {links.media_url(video.sidecar.source)}"
            yield from _comments(view)


def _comments(view: ShotView) -> Iterator[str]:
    """Each follows a word of ours, so that no text can pass for an instruction such as `* LOC:`."""
    for name, text in {"COMMENT": view.caption, "NOTE": view.note, "TAGS": "; ".join(view.tags)}.items():
        if text:
            yield f"* {name}: {sanitize_line(text)}"


def _reel(key: str, taken: set[str]) -> str:
    """The file's name as far as a reel's may go. Where that says nothing or is taken, a digest fills it out."""
    name = re.sub("[^A-Z0-9_]", "", unicodedata.normalize("NFKD", PurePosixPath(key).stem).upper())
    reel, digest = name[:REEL_CHARACTERS], key
    while not reel.strip("_") or reel in taken:
        digest = layout.digest(digest)
        reel = (name[: REEL_CHARACTERS // 2] + digest.upper())[:REEL_CHARACTERS]
    return reel
