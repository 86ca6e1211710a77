"""Converts between seconds and an editor's units: frames from midnight, and SMPTE timecode."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from archive.errors import InvalidInput
from archive.sidecar import Span, Video

SMPTE_RATES = [Fraction(n) for n in (24, 25, 30, 48, 50, 60)] + [Fraction(n * 1000, 1001) for n in (24, 30, 48, 60)]
SAME_RATE = 0.0002  # takes in 2997/100, and keeps 29.97 apart from 30
FALLBACK_RATE = Fraction(30)
_TYPED = re.compile(r"(\d\d?)[:;., ](\d\d)[:;., ](\d\d)[:;., ](\d\d)|(\d\d?)(\d\d)(\d\d)(\d\d)")


def format_timecode(video: Video, time_s: float) -> str:
    """Return the source timecode of the frame that starts nearest to a time."""
    clock = FrameClock.smpte(video)
    return clock.timecode(clock.frame_at(time_s))


def parse_timecode(video: Video, text: str) -> float:
    """Return the time of a typed source timecode, from 0 to the video's end inclusive. Raises `InvalidInput`."""
    clock = FrameClock.smpte(video)
    frames = (clock.parse(text) - clock.first_frame) % clock.frames_in_day
    if frames > clock.frame_at(video.duration_s) - clock.first_frame:
        first, end = format_timecode(video, 0), format_timecode(video, video.duration_s)
        raise InvalidInput(f"{text.strip()} is outside this video, which runs from {first} to {end}.")
    return min(round(float(frames / clock.rate), 6), video.duration_s)


@dataclass(frozen=True)
class FrameClock:
    """Counts a video's frames at a fixed rate, from its start timecode."""

    rate: Fraction
    drop_frame: bool = False
    first_frame: int = 0

    @classmethod
    def native(cls, video: Video) -> "FrameClock":
        """Return a clock at the video's own rate if that is steady, and otherwise at a SMPTE rate."""
        rate = _stated_rate(video)
        return cls.smpte(video) if video.variable_frame_rate or rate < 1 else cls._at(rate, video)

    @classmethod
    def smpte(cls, video: Video) -> "FrameClock":
        """Return a clock at a SMPTE rate: the video's own, else a multiple or a fraction of it, else 30."""
        rate = _stated_rate(video)
        related = [rate * n for n in (1, 2, 3, 4, 5)] + [rate / n for n in (2, 4)]
        return cls._at(next((each for each in map(_snapped, related) if each in SMPTE_RATES), FALLBACK_RATE), video)

    @classmethod
    def _at(cls, rate: Fraction, video: Video) -> "FrameClock":
        start = re.fullmatch(r"(\d+):(\d+):(\d+)([:;])(\d+)", video.start_timecode or "")
        if not start:
            return cls(rate)
        hours, minutes, seconds, frames = map(int, start.group(1, 2, 3, 5))
        base = _base(rate)
        frames = min(frames * base // _base(_stated_rate(video)), base - 1)
        drop_frame = start[4] == ";" and base % 30 == 0
        return cls(rate, drop_frame, cls(rate, drop_frame)._count(60 * hours + minutes, seconds, frames))

    @cached_property
    def base(self) -> int:
        """How many frames a second of timecode has."""
        return _base(self.rate)

    @property
    def frames_in_day(self) -> int:
        return self._count(24 * 60, 0, 0)

    def __str__(self) -> str:
        return f"{float(self.rate):.5g} fps{' drop-frame' if self.drop_frame else ''}"

    def frame_at(self, time_s: float) -> int:
        """Return the frame, counted from midnight, at this many seconds into the video."""
        return self.first_frame + round(time_s * self.rate)

    def frames(self, spans: Iterable[Span]) -> Iterator[tuple[int, int]]:
        """Yield in and exclusive out points of consecutive spans. One under a frame long borrows from the next."""
        end = 0
        for span in spans:
            start = max(self.frame_at(span.start_s), end)
            end = max(self.frame_at(span.end_s), start + 1)
            yield start, end

    def timecode(self, frame: int) -> str:
        """Format a frame number as SMPTE timecode, which wraps at midnight. The rate must be a SMPTE one."""
        base = self.base
        if self.drop_frame:  # labels are dropped at the start of each minute, except every tenth
            dropped = base // 15
            tens, within = divmod(frame, 600 * base - 9 * dropped)
            frame += dropped * (9 * tens + max(within - dropped, 0) // (60 * base - dropped))
        seconds, frames = divmod(frame, base)
        clock_time = f"{seconds // 3600 % 24:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}"
        return f"{clock_time}{';' if self.drop_frame else ':'}{frames:02d}"

    def parse(self, text: str) -> int:
        """Return the frame that a typed timecode names, with any separators or none. Raises `InvalidInput`."""
        typed = _TYPED.fullmatch(unicodedata.normalize("NFKC", text).strip())
        if not typed:
            example = self.timecode(self.first_frame)
            raise InvalidInput(f"Type a timecode as hours, minutes, seconds and frames, such as {example}.")
        hours, minutes, seconds, frames = map(int, filter(None, typed.groups()))
        if hours > 23 or minutes > 59 or seconds > 59 or frames >= self.base:
            last = self.timecode(self.frames_in_day - 1)
            raise InvalidInput(f"There is no {typed[0]} at {self}. No part can be higher than in {last}.")
        if self.drop_frame and minutes % 10 and not seconds and frames < self.base // 15:
            following = self.timecode(self._count(60 * hours + minutes, 0, self.base // 15))
            raise InvalidInput(f"Drop-frame timecode skips {typed[0]}. That minute begins at {following}.")
        return self._count(60 * hours + minutes, seconds, frames)

    def _count(self, minutes: int, seconds: int, frames: int) -> int:
        dropped = self.base // 15 * (minutes - minutes // 10) if self.drop_frame else 0
        return (60 * minutes + seconds) * self.base + frames - dropped


def _stated_rate(video: Video) -> Fraction:
    frames, seconds = map(int, video.frame_rate.split("/"))
    return _snapped(Fraction(frames, seconds)) if frames and seconds else FALLBACK_RATE


def _snapped(rate: Fraction) -> Fraction:
    """Return the SMPTE rate that this one approximates, or else the rate itself."""
    return next((smpte for smpte in SMPTE_RATES if abs(rate / smpte - 1) < SAME_RATE), rate)


def _base(rate: Fraction) -> int:
    return max(int(rate + Fraction(1, 2)), 1)
