"""Read a file's text subtitle and closed caption tracks as transcript lines."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from av.packet import Packet
from av.stream import Disposition
from av.subtitles.stream import SubtitleStream
from av.subtitles.subtitle import AssSubtitle

from ingest.reading.container import open_media, tag
from ingest.sound.audio import COMMENTARY_DISPOSITIONS, language_tag
from ingest.sound.cea608 import Cea608Decoder
from ingest.sound.cues import Cue, cues_to_lines, is_camera_log, plain_rows
from ingest.sound.timeline import ticks_to_seconds, timed_packets
from ingest.sound.transcript import MAX_LINE_S, Line

_MAX_MEAN_LINE_INTERVAL_S = 120
_NON_DIALOGUE_TITLE = re.compile(r"(?<!non)(?<!non[- ])(?<!not )\b(forced|signs|commentary)\b", re.IGNORECASE)


@dataclass(frozen=True)
class SubtitleTrack:
    """A text track that may hold the dialogue."""

    lines: list[Line]
    language: str | None  # as tagged
    is_default: bool


def read_subtitles(
    path: Path, duration_s: float, heartbeat: Callable[[], None]
) -> tuple[list[SubtitleTrack], list[str]]:
    """Return the tracks that may hold the dialogue, in whatever language, and warnings about damaged cues."""
    with open_media(path, late_streams=True, heartbeat=heartbeat) as container:
        decoders = {stream.index: _TrackDecoder(stream) for stream in container.streams.subtitles if _is_usable(stream)}
        if not decoders:
            return [], []
        for packet, offset_s in timed_packets(container, decoders):
            if (stamp_s := ticks_to_seconds(packet.pts, packet)) is not None:
                decoders[packet.stream_index].decode(packet, stamp_s + offset_s)
            heartbeat()
        decoded = [(decoder.finish(duration_s), decoder.error_count) for decoder in decoders.values()]
    usable = [(track, errors) for track, errors in decoded if _holds_dialogue(track.lines, errors, duration_s)]
    error_count = sum(errors for _, errors in usable or decoded)
    warning = f"{error_count} of the subtitles could not be read: they are damaged, or not UTF-8"
    return [track for track, _ in usable], [warning] if error_count else []


class _TrackDecoder:
    """Collects the cues of one track."""

    def __init__(self, stream: SubtitleStream) -> None:
        self.error_count = 0
        self._stream = stream
        codec = stream.codec_context
        self._cea608 = Cea608Decoder(codec) if codec.name == "cc_dec" else None
        self._cues = self._cea608.cues if self._cea608 else []
        self._end_s = 0.0

    def decode(self, packet: "Packet[Any]", start_s: float) -> None:
        length_s = ticks_to_seconds(packet.duration, packet)
        self._end_s = start_s + (length_s or 0)
        try:
            if self._cea608:
                self._cea608.decode(bytes(packet), start_s)
                return
            events = self._stream.codec_context.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            self.error_count += 1
            return
        if rows := [row for event in events if isinstance(event, AssSubtitle) for row in plain_rows(event.ass)]:
            self._cues.append(Cue(start_s, start_s + (length_s or MAX_LINE_S), rows))

    def finish(self, duration_s: float) -> SubtitleTrack:
        """Return the track, cut to the video's length."""
        if self._cea608:
            self._cea608.finish(self._end_s)
        cues = (Cue(max(cue.start_s, 0), min(cue.end_s, duration_s), cue.rows) for cue in self._cues)
        language = language_tag(self._stream)
        lines = cues_to_lines((cue for cue in cues if cue.end_s > cue.start_s), language)
        return SubtitleTrack(lines, language, bool(self._stream.disposition & Disposition.default))


def _is_usable(stream: SubtitleStream) -> bool:
    """Whether a stream is text, and isn't marked or titled as forced, signs or commentary."""
    if stream.codec_context is None or not stream.codec_context.codec.text_sub:
        return False
    titles = f"{tag('title', stream)} {tag('name', stream)} {tag('handler_name', stream)}"
    is_marked = stream.disposition & (Disposition.forced | COMMENTARY_DISPOSITIONS)
    return not is_marked and not _NON_DIALOGUE_TITLE.search(titles)


def _holds_dialogue(lines: list[Line], error_count: int, duration_s: float) -> bool:
    """False for a badly damaged track, a few captions for signs, and the positions that drones log as subtitles."""
    return len(lines) > max(10 * error_count, duration_s // _MAX_MEAN_LINE_INTERVAL_S) and not is_camera_log(lines)
