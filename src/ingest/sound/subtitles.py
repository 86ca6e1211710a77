"""A text subtitle track, read as a transcript."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import av
import langcodes
from av.packet import Packet
from av.stream import Disposition, Stream
from av.subtitles.stream import SubtitleStream
from av.subtitles.subtitle import AssSubtitle

from ingest.reading.container import open_media, tag
from ingest.sound.audio import ASIDES
from ingest.sound.timeline import seconds, timed_packets
from ingest.sound.transcript import LONGEST_LINE_S, Line

_LONGEST_S_A_LINE = 120  # on average
_NOT_THE_DIALOGUE = re.compile(r"(?<!non)(?<!non[- ])(?<!not )\b(forced|signs|commentary)\b", re.IGNORECASE)
_DRAWING = re.compile(r"\{[^}]*\\p[1-9][^}]*\}.*?(\{[^}]*\\p0[^}]*\}|$)")
_STYLE = re.compile(r"(?<!\\)\{[^}]*\}")
_SPACE = re.compile(r"\\[Nnh]")
_ESCAPE = re.compile(r"\\(?=[{}])|(?<=\\)\u2060")  # how FFmpeg protects a brace or backslash that is meant


@dataclass
class _Track:
    stream: SubtitleStream
    language: str | None
    lines: list[Line] = field(default_factory=list)
    faults: int = 0

    def add(self, packet: "Packet[Any]", offset_s: float, duration_s: float) -> None:
        try:
            events = self.stream.codec_context.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            self.faults += 1
            return
        text = " ".join(plain_text(event.ass) for event in events if isinstance(event, AssSubtitle)).strip()
        if text and (stamp_s := seconds(packet.pts, packet)) is not None:
            start_s = stamp_s + offset_s
            end_s = min(start_s + (seconds(packet.duration, packet) or LONGEST_LINE_S), duration_s)
            if end_s > max(start_s, 0):
                self._append(Line(max(start_s, 0), end_s, text, self.language))

    def _append(self, line: Line) -> None:
        """Outlines, karaoke and animation repeat a line in several events."""
        last = self.lines[-1] if self.lines else None
        if last and last.text == line.text and last.start_s <= line.start_s <= last.end_s + 0.01:
            self.lines[-1] = replace(last, end_s=max(last.end_s, line.end_s))
        else:
            self.lines.append(line)

    def holds_dialogue(self, duration_s: float) -> bool:
        """Not a few captions for signs, nor the position that drones and dashboard cameras log as subtitles."""
        text = "".join(line.text for line in self.lines)
        is_log = len(self.lines) >= 3 and 2 * sum(map(str.isdigit, text)) > sum(map(str.isalpha, text))
        return len(self.lines) > max(10 * self.faults, duration_s // _LONGEST_S_A_LINE) and not is_log


def read_subtitles(
    path: Path, duration_s: float, language: str | None, progress: Callable[[float], None]
) -> tuple[list[Line], list[str]]:
    """The lines of the best track, if any will do, and warnings. None is taken that isn't in `language`, if given."""
    with open_media(path) as container:
        found = [_Track(stream, _language(stream)) for stream in container.streams.subtitles if _may_serve(stream)]
        tracks = {track.stream.index: track for track in found if not language or _agree(track.language, language)}
        if not tracks:
            return [], []
        for packet, offset_s in timed_packets(container, tracks):
            tracks[packet.stream_index].add(packet, offset_s, duration_s)
            progress((seconds(packet.pts, packet) or 0) + offset_s)
        spoken = language or next((_language(stream) for stream in container.streams.audio), None)
        best = _best([track for track in tracks.values() if track.holds_dialogue(duration_s)], spoken)
    faults = best.faults if best else sum(track.faults for track in tracks.values())
    warnings = [f"{faults} of the subtitles could not be read: they are damaged, or not UTF-8"] if faults else []
    return best.lines if best else [], warnings


def plain_text(event: bytes) -> str:
    """FFmpeg turns every text format into ASS events, whose ninth field is the text."""
    text = event.decode(errors="replace").split(",", 8)[-1]
    text = _SPACE.sub(" ", _STYLE.sub("", _DRAWING.sub("", text)))
    return " ".join(_ESCAPE.sub("", text).split())


def _may_serve(stream: SubtitleStream) -> bool:
    if stream.codec_context is None or not stream.codec_context.codec.text_sub:
        return False
    names = f"{tag('title', stream)} {tag('name', stream)} {tag('handler_name', stream)}"
    return not stream.disposition & (Disposition.forced | ASIDES) and not _NOT_THE_DIALOGUE.search(names)


def _best(tracks: list[_Track], spoken: str | None) -> _Track | None:
    """A forced track isn't always marked so, but it is far shorter than a full one."""
    most = max((len(track.lines) for track in tracks), default=0)
    full = [track for track in tracks if len(track.lines) >= most / 3]

    def merit(track: _Track) -> tuple[bool, bool]:
        is_spoken = bool(spoken and track.language and _agree(track.language, spoken))
        return is_spoken, bool(track.stream.disposition & Disposition.default)

    return max(full, key=merit, default=None)


def _language(stream: Stream) -> str | None:
    """Containers hold ISO 639-2 codes, such as ger or deu for de."""
    code = tag("language", stream) or "und"
    return langcodes.standardize_tag(code) if langcodes.tag_is_valid(code) and code not in ("und", "mul") else None


def _agree(stated: str | None, wanted: str) -> bool:
    return stated is None or stated.partition("-")[0] == wanted.partition("-")[0]
