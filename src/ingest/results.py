"""What ingest returns. Times are seconds from the first frame shown, ends are exclusive, sizes are as displayed."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Box = tuple[float, float, float, float]  # x, y, width, height, in 0–1 of the displayed frame
Transition = Literal["start", "cut", "gradual"]
ShotKind = Literal["picture", "black", "bars", "snow"]
Motion = Literal["static", "pan", "tilt", "zoom"]
Colour = Literal["colour", "monochrome"]


@dataclass(frozen=True, slots=True)
class Keyframe:
    """A frame that represents a shot, saved as an image."""

    time_s: float
    frame: int
    path: Path  # a JPEG of the whole displayed frame
    picture_box: Box  # the part inside any black bars
    blank: bool  # one flat colour, colour bars or snow: nothing to describe
    colour: Colour | None = None  # inside the bars; None if blank


@dataclass(frozen=True, slots=True)
class Signature:
    """How a shot's picture changes over time, inside any black bars."""

    png: bytes = field(repr=False)  # square grey samples, one below another
    step_s: float  # each sample is the mean of this much time


@dataclass(frozen=True, slots=True)
class Shot:
    """A stretch of video between two transitions."""

    start_s: float
    end_s: float
    start_frame: int
    end_frame: int
    transition: Transition  # how the shot begins
    transition_span_s: tuple[float, float] | None  # a gradual transition's extent; `start_s` is its midpoint
    kind: ShotKind
    keyframes: tuple[Keyframe, ...]  # at least one, in order of time
    motion: Motion | None = None  # the camera's main movement; None where it can't be told
    colour: Colour | None = None  # None for a blank shot
    signature: Signature | None = None  # None for a blank or very short shot


@dataclass(frozen=True, slots=True)
class VideoFacts:
    """A video's technical properties, as measured while it was read."""

    duration_s: float  # measured, not the header's claim
    frame_count: int
    frame_rate: str  # such as "30000/1001"
    width: int
    height: int
    start_timecode: str | None  # "10:00:00:00", or "10:00:00;00" where it is drop-frame
    complete: bool  # false where the file ends early or is damaged; the warnings say how
    container: str = ""
    codec: str = ""
    variable_frame_rate: bool = False
    rotation_deg: int = 0  # clockwise turn from stored to displayed, after any mirroring
    mirrored: bool = False
    interlaced: bool = False
    hdr: Literal["pq", "hlg"] | None = None
    audio_tracks: int = 0
    subtitle_tracks: int = 0
    title: str | None = None


@dataclass(frozen=True, slots=True)
class IngestResult:
    """Everything that one pass over a video found."""

    facts: VideoFacts
    shots: tuple[Shot, ...]  # they tile the video
    warnings: tuple[str, ...]
