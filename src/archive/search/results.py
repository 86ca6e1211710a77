"""The results that an index returns."""

from pydantic import BaseModel


class Match(BaseModel):
    """One reason for a hit."""

    field: str
    """caption, correction, note, tags, speech, screen_text, concepts, labels, title, description, file_name or
    picture."""
    text: str
    spans: list[tuple[int, int]]
    """The parts of the text that matched, in code points, with exclusive ends."""


class Copy(BaseModel):
    """The same footage as a hit, in another video."""

    id: str
    key: str
    start_s: float
    end_s: float
    timecode: str = ""
    title: str = ""


class Hit(BaseModel):
    """A shot that a search found."""

    id: str
    key: str
    start_s: float
    end_s: float
    score: float
    caption: str
    image: str
    """The poster's path below the annotations root."""
    matches: list[Match]
    colour: str | None = None
    motion: str | None = None
    size: str | None = None
    copies: list[Copy] = []
    timecode: str = ""
    """The source timecode of the shot's first frame."""
    end_timecode: str = ""
    """That of the frame after its last."""
    title: str = ""
    """The video's title in the catalogue, or else in its file."""
    caption_unsure: bool = False
    labels: list[str] = []
    """From plugins."""


class ReviewHit(Hit):
    """A shot whose caption may be wrong. `doubt` is its uncertainty, from 0 to 1."""

    doubt: float
    reasons: list[str]
    cursor: str
    """Give it as `after` for the hits that follow this one."""


class VideoSummary(BaseModel):
    """What a list of videos shows of each."""

    duration_s: float
    shots: int
    poster: str
    title: str | None
    warnings: list[str]


class ValueCount(BaseModel):
    """One value of a field, and how many of a query's shots have it. Each copy of a shot counts."""

    value: str
    shots: int


class FieldValues(BaseModel):
    """A field's values, the commonest first. `field=value` is the filter for each."""

    field: str
    values: list[ValueCount]


class IndexCounts(BaseModel):
    """The size of an index."""

    videos: int
    shots: int
    duration_s: float


class IndexFailure(BaseModel):
    """A video that an update left out, or indexed only in part."""

    key: str
    reason: str


class IndexReport(BaseModel):
    """The numbers of videos that an update indexed, removed and left unchanged."""

    indexed: int = 0
    removed: int = 0
    unchanged: int = 0
    failed: list[IndexFailure] = []
    """Left out, or indexed only in part. Each update tries them again."""
