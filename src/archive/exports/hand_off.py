"""What the formats that take a deck to an editing suite share: handles, the suite's mount and the sequence's clock."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath, PureWindowsPath
from urllib.parse import quote

from archive.decks import Deck
from archive.documents import sanitize_line, sanitize_text
from archive.errors import InvalidInput
from archive.exports.base import Links, file_name, video_urls_under
from archive.footage import Footage, ReadVideo, find_footage
from archive.library import Archive
from archive.timecode import FALLBACK_RATE, FrameClock

TEXT_SLIDE_S = 5


@dataclass(frozen=True)
class HandOff:
    """A deck on its way to an editing suite."""

    title: str
    footage: list[Footage]
    links: Links
    handles_s: float = 0

    @classmethod
    def of(
        cls, archive: Archive, deck: Deck, handles_s: float = 0, media_root: str = "", read: ReadVideo | None = None
    ) -> "HandOff":
        """Raises `InvalidInput` for a `media_root` that is no absolute folder."""
        urls = video_urls_under(folder_url(media_root), archive) if media_root.strip() else None
        return cls(sanitize_line(deck.title), find_footage(archive, deck, read), Links(archive, urls), handles_s)


def folder_url(folder: str) -> str:
    """Return the URL of a POSIX, Windows or UNC folder, whatever this machine runs. A URL stays one."""
    folder = sanitize_text(folder).strip('"')  # Windows copies a path in quotes
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+://+[^/]", folder):
        return quote(folder, safe="%:/@[]")
    if re.match(r"[A-Za-z]:([\\/]|$)|[\\/]{2}[^\\/?.][^\\/]*[\\/][^\\/]", folder):
        path = quote(PureWindowsPath(f"{folder}\\").as_posix(), safe="/:$")
        return f"file:{path}" if path.startswith("//") else f"file:///{path}"
    if re.match("/(?!/)", folder):
        return "file://localhost" if folder == "/" else f"file://{quote(PurePosixPath(folder).as_posix())}"
    raise InvalidInput(r"The media folder must be a whole path, such as /Volumes/Archive, Z:\Archive or \\nas\archive.")


def sequence_clock(footage: list[Footage]) -> FrameClock:
    """Return the clock of a sequence: that of its fastest video, so that every video's frames have a place on it."""
    clocks = [FrameClock.smpte(each.video.sidecar.video) for each in footage if each.video]
    fastest = max(clocks, key=lambda clock: clock.rate, default=FrameClock(FALLBACK_RATE))
    return FrameClock(fastest.rate, fastest.drop_frame)


def clip_name(footage: Footage) -> str:
    name = sanitize_line(footage.slide.heading) or file_name(footage.slide.key or "")
    return f"{name} (video changed)" if footage.state == "changed" else name
