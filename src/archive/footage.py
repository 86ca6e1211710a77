"""Finds the video that each slide of a deck shows, and whether it is still the one that the shot was chosen from."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

from archive.annotated import AnnotatedVideo, read_video_if_readable
from archive.decks import Deck, Slide
from archive.errors import Forbidden, UnusableObject
from archive.identity import compare
from archive.library import Archive
from archive.parallel import in_parallel
from archive.timecode import FrameClock

State = Literal["same", "changed", "gone"]
ReadVideo = Callable[[str], AnnotatedVideo | None]

_WARNINGS = {
    "changed": "The video has changed since this shot was chosen, so it may show other footage.",
    "gone": "The video is no longer in the archive.",
}


@dataclass(frozen=True)
class Footage:
    """A slide with its video. `video` is None for a slide of text, and where no sidecar covers the slide's times."""

    slide: Slide
    video: AnnotatedVideo | None = None
    state: State = "same"

    @property
    def warning(self) -> str:
        return _WARNINGS.get(self.state, "")

    def frames(self, clock: FrameClock, handles_s: float = 0) -> tuple[int, int]:
        """Return the in and exclusive out points on the video's clock, with handles that stop at the video's ends."""
        start, end = clock.frame_at(self.slide.start_s), clock.frame_at(self.slide.end_s)
        if self.video is None:
            return start, max(end, start + 1)
        handle, limit = round(handles_s * clock.rate), clock.frame_at(self.video.sidecar.shots[-1].end_s)
        start = max(min(start - handle, limit - 1), clock.first_frame)
        return start, max(min(end + handle, limit), start + 1)


def find_footage(archive: Archive, deck: Deck, read: ReadVideo | None = None) -> list[Footage]:
    """Return each slide's footage. Each video is read once, by `read` if it is given, and compared with its file."""
    read = read or partial(read_video_if_readable, archive)

    def of_key(key: str) -> list[Footage]:
        slides = [slide for slide in deck.slides if slide.key == key]
        if (chosen := read(key)) is None:
            return [Footage(slide, None, "gone") for slide in slides]
        video, state = _follow(archive, chosen, read)
        return [_footage(slide, video, "changed" if slide.is_outdated(chosen.sidecar) else state) for slide in slides]

    keys = list(dict.fromkeys(slide.key for slide in deck.slides if slide.key))
    by_key = dict(zip(keys, map(iter, in_parallel(of_key, keys)), strict=True))
    return [next(by_key[slide.key]) if slide.key else Footage(slide) for slide in deck.slides]


def _footage(slide: Slide, video: AnnotatedVideo, state: State) -> Footage:
    is_covered = slide.start_s < video.sidecar.shots[-1].end_s
    return Footage(slide, video, state) if is_covered else Footage(slide, None, "changed")


def _follow(archive: Archive, video: AnnotatedVideo, read: ReadVideo) -> tuple[AnnotatedVideo, State]:
    """Return a video under the key that has its content now, and its state. It is the same unless that is disproved."""
    source = video.sidecar.source
    if archive.is_under_videos_root(source.key, source.uri):
        with suppress(Forbidden, UnusableObject):
            found = compare(archive, source)
            if found.moved_to and (moved := read(found.moved_to.key)):
                return moved, "same"
            # Until a sidecar has an identity, only the size can tell a touched file from another video.
            is_touched = source.identity is None and found.entry and found.entry.size == source.bytes
            return video, "same" if is_touched else found.state
    return video, "same"
