"""What an index answers."""

from pydantic import BaseModel


class Match(BaseModel):
    """One reason for a hit."""

    field: str
    """caption, correction, note, tags, speech, screen_text, concepts or picture."""
    text: str
    spans: list[tuple[int, int]]
    """The parts of the text that matched, in code points, with exclusive ends."""


class Hit(BaseModel):
    id: str
    key: str
    start_s: float
    end_s: float
    score: float
    caption: str
    image: str
    """The poster's path below the annotations root."""
    matches: list[Match]


class DoubtfulHit(Hit):
    doubt: float
    reasons: list[str]


class VideoSummary(BaseModel):
    duration_s: float
    shots: int
    poster: str
    title: str | None
    warnings: list[str]


class Counts(BaseModel):
    videos: int
    shots: int
    duration_s: float


class Problem(BaseModel):
    key: str
    reason: str


class Report(BaseModel):
    """What an update did, in videos."""

    indexed: int = 0
    removed: int = 0
    unchanged: int = 0
    failed: list[Problem] = []
    """Left out, or indexed only in part. Each update tries them again."""
