"""Read SubRip and WebVTT, which differ so little that people save each under the other's name.

pysubs2 takes every line after a cue's times for its text, so WebVTT's comments and identifiers are removed first.
"""

import html
import re

import chardet
import pysubs2

from ingest.errors import UnreadableSubtitles
from ingest.sound.cues import Cue
from ingest.sound.subtitle_files.timing import ParsedFile

UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
WESTERN = "cp1252"
# What subtitles in other languages were saved in before Unicode. Detection alone often errs on a short file.
CODE_PAGES = {
    "cp1250": "bs cs hr hu pl ro sk sl sq sr",
    "iso8859-2": "bs cs hr hu pl ro sk sl sr",
    "cp1251": "be bg mk ru sr uk",
    "cp1253": "el",
    "cp1254": "az tr",
    "cp1255": "he",
    "cp1256": "ar fa ur",
    "cp1257": "et lt lv",
    "cp874": "th",
    "cp932": "ja",
    "cp949": "ko",
    "gb18030": "zh",
    "big5hkscs": "zh",
}
MAX_ROW_CHARACTERS = 5000

_TIME = r"(?:(\d{1,2}):)?(\d{1,2}):(\d{1,2})(?:[.,](\d{1,3})\d*)?"
_TIMES = re.compile(rf"{_TIME}\s*(?:-+\s?>|[–—]>|→)\s*{_TIME}(?!\S)")
_MEANT_AS_TIMES = re.compile(r"\S{0,12}\d:\d\S{0,12} *-+>")
_NO_TIME = "00:00:00,000 --> 00:00:00,000"
_WEBVTT_COMMENT = re.compile(r"(?<=\n\n)(?:NOTE|STYLE|REGION)(?!\S).*(?:\n(?!.*-->).+)*")
_CUE_START = r"(?=[\d:,]{12} -->)"
_CUE_NAME = re.compile(rf"(?:^\d+\n|(?<=\n\n)\d+\n\n|(?<=\n\n)(?!{_CUE_START}).+\n){_CUE_START}", re.MULTILINE)
_TAG = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x1a]|<rt>[^<\n]*|</?[a-zA-Z][^<>\n]*>|<[\d:.]+>|\{(?:\\|[yY]:)[^{}\n]*\}")


def read_text(data: bytes, language: str | None) -> ParsedFile:
    """Return the cues, without markup. Raises `UnreadableSubtitles`."""
    pages = _code_pages(language)
    found = chardet.detect(data, include_encodings=UNICODE + pages, no_match_encoding=pages[0], max_bytes=len(data) + 1)
    encoding = found["encoding"]
    if encoding is None:
        raise UnreadableSubtitles("it is neither text nor EBU STL")
    rows = [row.strip() for row in re.split(r"\r{0,2}\n|\r", data.decode(encoding, "replace").replace("\ufeff", ""))]
    if max(map(len, rows)) > MAX_ROW_CHARACTERS:
        raise UnreadableSubtitles(f"it has a line of over {MAX_ROW_CHARACTERS:,} characters")
    rows = [_with_regular_times(row) for row in rows]
    text = "\n".join(rows)
    events = pysubs2.SSAFile.from_string(_as_subrip(text), "srt", keep_html_tags=True)
    cues = [Cue(event.start / 1000, event.end / 1000, _plain_rows(event.text)) for event in events]
    warnings = []
    if encoding.lower() not in UNICODE:
        warnings.append(f"it isn't UTF-8, and was read as {encoding}; if letters are wrong, save it as UTF-8")
    if damaged := [number for number, row in enumerate(rows, start=1) if row == _NO_TIME]:
        others = f" and {len(damaged) - 1:,} more" if damaged[1:] else ""
        warnings.append(f"the times in line {damaged[0]}{others} are damaged, so their text is left out")
    stated = re.match(r"WEBVTT.*(?:\n.+)*?\nLanguage: *([a-z]{2,3}(?:-\w+)?)\s", text[:1000])
    shown = [cue for cue in cues if cue.rows and cue.end_s > cue.start_s]
    return ParsedFile(shown, warnings, stated[1] if stated else None)


def _code_pages(language: str | None) -> list[str]:
    if language is None:
        return [WESTERN, *CODE_PAGES]
    return [page for page, codes in CODE_PAGES.items() if language.partition("-")[0] in codes.split()] or [WESTERN]


def _with_regular_times(row: str) -> str:
    """Spell a cue's times in full. Damaged ones become `_NO_TIME`, or their text would join the cue before."""
    if match := _TIMES.match(row):
        start, end = ("{:0>2}:{:0>2}:{:0>2},{:0<3}".format(*match.groups("")[at : at + 4]) for at in (0, 4))
        return f"{start} --> {end}" if start <= end else _NO_TIME
    return _NO_TIME if _MEANT_AS_TIMES.match(row) else row


def _as_subrip(text: str) -> str:
    """Remove comments and markup. Each cue is then followed by a number, since pysubs2 drops one that ends a cue."""
    if text.lstrip().startswith("WEBVTT"):
        text = _WEBVTT_COMMENT.sub("", text)
    text = _TAG.sub("", re.sub(r"(?i)<br ?/?>", " ", _CUE_NAME.sub("", text)))
    return re.sub(rf"\n{_CUE_START}|\Z", "\n\n0\n", re.sub(r"\n\s+", "\n", text))


def _plain_rows(text: str) -> list[str]:
    text = re.sub(r"&#?\w{1,30};", lambda entity: html.unescape(entity[0]), text.replace("\\h", " "))
    return [row for part in text.split("\\N") if (row := " ".join(part.split()))]
