"""Put a subtitle file's cues on its video's clock. Broadcast files count from a timecode, often 10:00:00:00."""

import re
from dataclasses import dataclass
from fractions import Fraction

from ingest.errors import UnreadableSubtitles
from ingest.sound.cues import Cue

HOUR_S = 3600
DAY_S = 24 * HOUR_S
MIN_SHARE_OF_BEST = 2 / 3  # of the cues that the best origin puts in the video, for a likelier origin to win
NTSC_SLOWDOWN = 1.001


@dataclass(frozen=True)
class VideoTiming:
    """The facts of a video that subtitles' times depend on."""

    duration_s: float
    frame_rate: Fraction = Fraction(25)
    start_timecode: str | None = None

    @property
    def start_s(self) -> float | None:
        """The first frame's timecode in seconds, read like a clock."""
        if not self.start_timecode:
            return None
        hours, minutes, seconds, frames = map(int, re.findall(r"\d+", self.start_timecode))
        return hours * HOUR_S + minutes * 60 + seconds + frames / max(round(self.frame_rate), 1)

    @property
    def timecode_second_s(self) -> float:
        """How long a second of timecode lasts. At 23.976 and 29.97 fps only drop-frame timecode keeps up with time."""
        is_ntsc = abs(self.frame_rate * NTSC_SLOWDOWN - round(self.frame_rate)) < 0.005
        may_drop = round(self.frame_rate) % 30 == 0 and ";" in (self.start_timecode or ";")
        return NTSC_SLOWDOWN if is_ntsc and not may_drop else 1


@dataclass(frozen=True)
class ParsedFile:
    """A file's cues, at the times that it states."""

    cues: list[Cue]
    warnings: list[str]
    language: str | None = None
    timecode_rate: int | None = None  # frames a second, where the times are timecodes
    programme_start_s: float = 0


def cues_in_video(parsed: ParsedFile, video: VideoTiming) -> tuple[list[Cue], list[str]]:
    """Return the cues within the video, in order, and warnings. Raises `UnreadableSubtitles` if there are none."""
    if parsed.timecode_rate:
        origins = [video.start_s, parsed.programme_start_s, 0]
        scale = video.timecode_second_s if round(video.frame_rate) % parsed.timecode_rate == 0 else 1
    else:
        origins, scale = [0, video.start_s], 1
    placed = [_shifted(parsed.cues, origin, scale) for origin in origins if origin is not None]
    counts = [sum(cue.start_s < video.duration_s for cue in cues) for cues in placed]
    warnings = []
    if max(counts):
        cues = next(cues for cues, count in zip(placed, counts, strict=True) if count > MIN_SHARE_OF_BEST * max(counts))
    else:
        first_s = min(cue.start_s for cue in parsed.cues)
        hour_s = first_s - first_s % HOUR_S
        if first_s - hour_s >= video.duration_s:
            raise UnreadableSubtitles(f"it begins at {_clock(first_s)}, and the video lasts {_clock(video.duration_s)}")
        cues = _shifted(parsed.cues, hour_s, scale)
        warnings.append(f"it begins at {_clock(first_s)}, so the video is taken to start at {_clock(hour_s)}")
    inside = [
        Cue(cue.start_s, min(cue.end_s, video.duration_s), cue.rows) for cue in cues if cue.start_s < video.duration_s
    ]
    if len(inside) < len(cues):
        warnings.append(f"{len(cues) - len(inside):,} of its {len(cues):,} subtitles come after the video's end")
    return inside, warnings


def _shifted(cues: list[Cue], origin_s: float, scale: float) -> list[Cue]:
    """Count the cues' times from an origin, also past midnight, and drop those that end before it."""
    shifted = []
    for cue in cues:
        start_s = cue.start_s - origin_s + (DAY_S if origin_s - cue.start_s > DAY_S * 3 / 4 else 0)
        if (end_s := start_s + cue.end_s - cue.start_s) > 0:
            shifted.append(Cue(max(start_s, 0) * scale, end_s * scale, cue.rows))
    return sorted(shifted, key=lambda cue: cue.start_s)


def _clock(seconds: float) -> str:
    return f"{int(seconds // HOUR_S):02}:{int(seconds // 60 % 60):02}:{int(seconds % 60):02}"
