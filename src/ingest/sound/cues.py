"""Turn subtitle cues into transcript lines, without their markup and without the text that they repeat."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ingest.sound.transcript import Line

_MAX_CONTINUATION_GAP_S = 0.1

_DRAWING = re.compile(r"\{[^}]*\\p[1-9][^}]*\}.*?(\{[^}]*\\p0[^}]*\}|$)")
_STYLE = re.compile(r"(?<!\\)\{[^}]*\}")
_ROW_BREAK = re.compile(r"\\[Nn]")
_ESCAPE = re.compile(r"\\(?=[{}])|(?<=\\)\u2060")  # how FFmpeg protects a literal brace or backslash


@dataclass
class Cue:
    """Rows of text that are on screen together."""

    start_s: float
    end_s: float
    rows: list[str]


def plain_rows(event: bytes) -> list[str]:
    """Return the rows of an ASS event without markup. FFmpeg decodes every text format to such events."""
    text = event.decode(errors="replace").split(",", 8)[-1]
    text = _STYLE.sub("", _DRAWING.sub("", text)).replace("\\h", " ")
    rows = (" ".join(_ESCAPE.sub("", row).split()) for row in _ROW_BREAK.split(text))
    return [row for row in rows if row]


def cues_to_lines(cues: Iterable[Cue], language: str | None) -> list[Line]:
    """Return a line for each cue's new text.

    Rolling captions repeat the rows above the new one, live ones grow word by word, and karaoke repeats whole cues.
    """
    lines: list[Line] = []
    previous: Cue | None = None
    has_rolled = False  # then a row also stays on screen over a pause
    for cue in cues:
        text = " ".join(cue.rows)
        kept_rows, new_text = _split_repeated(previous.rows, text) if previous else (0, text)
        follows = previous is not None and previous.start_s <= cue.start_s <= previous.end_s + _MAX_CONTINUATION_GAP_S
        rolls = bool(previous and kept_rows and new_text and cue.rows[:kept_rows] == previous.rows[-kept_rows:])
        if rolls and (follows or has_rolled):
            has_rolled = True
            lines.append(Line(cue.start_s, cue.end_s, new_text, language))
        elif kept_rows and follows:
            last = lines[-1]
            lines[-1] = replace(last, end_s=max(last.end_s, cue.end_s), text=f"{last.text} {new_text}".strip())
        else:
            lines.append(Line(cue.start_s, cue.end_s, text, language))
        previous = cue
    return lines


def is_camera_log(lines: list[Line]) -> bool:
    """Whether the lines are mostly digits, like the positions and settings that drones log as subtitles."""
    text = "".join(line.text for line in lines)
    return len(lines) >= 3 and 2 * sum(map(str.isdigit, text)) > sum(map(str.isalpha, text))


def _split_repeated(previous_rows: list[str], text: str) -> tuple[int, str]:
    """Return how many of the previous cue's last rows `text` begins with, and the text after them."""
    for count in range(len(previous_rows), 0, -1):
        repeated = " ".join(previous_rows[-count:])
        if f"{text} ".startswith(f"{repeated} "):
            return count, text[len(repeated) :].strip()
    return 0, text
