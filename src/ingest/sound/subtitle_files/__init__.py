"""Read a subtitle file as a video's transcript lines."""

from dataclasses import dataclass

from ingest.errors import UnreadableSubtitles
from ingest.sound.cues import cues_to_lines, is_camera_log
from ingest.sound.subtitle_files.stl import is_stl, read_stl
from ingest.sound.subtitle_files.text import read_text
from ingest.sound.subtitle_files.timing import VideoTiming, cues_in_video
from ingest.sound.transcript import Line

MAX_ROWS = 100  # of one subtitle


@dataclass(frozen=True)
class Subtitles:
    """What a file holds for one video."""

    lines: list[Line]  # at least one
    language: str | None
    warnings: list[str]


def read_subtitle_file(data: bytes, video: VideoTiming, language: str | None = None) -> Subtitles:
    """Read SubRip, WebVTT or EBU STL, whichever the data is. `language` wins over any that the file states.

    Raises `UnreadableSubtitles`.
    """
    parsed = read_stl(data) if is_stl(data) else read_text(data, language)
    if not parsed.cues:
        causes = ["it holds no subtitles in SubRip, WebVTT or EBU STL format", *parsed.warnings]
        raise UnreadableSubtitles("; ".join(causes))
    if any(len(cue.rows) > MAX_ROWS for cue in parsed.cues):
        raise UnreadableSubtitles(f"one of its subtitles has over {MAX_ROWS} lines")
    language = language or parsed.language
    cues, warnings = cues_in_video(parsed, video)
    lines = cues_to_lines(cues, language)
    if is_camera_log(lines):
        raise UnreadableSubtitles("it holds mostly numbers, like a camera's log, and no speech")
    return Subtitles(lines, language, parsed.warnings + warnings)
