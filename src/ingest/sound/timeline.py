"""Read audio or subtitle packets, each with the offset that puts its timestamp on the picture's clock."""

from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, cast

import av
from av.container import InputContainer
from av.format import Flags
from av.packet import Packet
from av.stream import Discard

from ingest.reading.clock import Clock
from ingest.reading.container import choose_video, demux

MAX_INTERLEAVE_S = 3.0  # how far apart in a file the tracks may meet one jump of its clock
_MAX_WAITING_PACKETS = 4096
_INDEXED_FORMATS = {"avi", "mov", "mxf"}  # their times come from tables or counts, so never jump


def timed_packets(container: InputContainer, tracks: Collection[int]) -> "Iterator[tuple[Packet[Any], float]]":
    """Yield the packets of these tracks in file order, with the seconds to add to each one's timestamps."""
    picture = _PictureClock(container)
    for stream in container.streams:
        if picture.is_indexed and stream.index not in {*tracks, picture.track.index}:
            stream.discard = Discard.all
    waiting: deque[tuple[Packet[Any], float, int]] = deque(maxlen=_MAX_WAITING_PACKETS + 1)
    for packet in demux(container):
        if not packet.size:
            continue
        if packet.stream_index == picture.track.index:
            picture.add_video_packet(packet)
        else:
            picture.add_other_packet(packet)
        if packet.stream_index in tracks:
            waiting.append((packet, picture.clock.end_s, len(picture.clock.jumps_s)))
        while waiting and picture.has_origin:
            if len(waiting) < _MAX_WAITING_PACKETS and not picture.has_passed(waiting[0][1]):
                break
            yield waiting[0][0], picture.offset_s(*waiting.popleft())
    picture.add_video_packet(None)
    for entry in waiting:
        yield entry[0], picture.offset_s(*entry)


def ticks_to_seconds(ticks: int | None, packet: "Packet[Any]") -> float | None:
    """Convert a time in the packet's time base to seconds."""
    unit = packet.time_base
    return None if ticks is None or not unit else ticks * unit.numerator / unit.denominator


class _PictureClock:
    """Follows the reader's clock from packets alone. Only the first frame is decoded, to learn where zero is."""

    def __init__(self, container: InputContainer) -> None:
        self.track = choose_video(container)
        self._format = container.format.name.split(",")[0]
        self.is_indexed = self._format in _INDEXED_FORMATS
        is_stream = bool(container.format.flags & cast(int, Flags.ts_discont.value)) and self._format != "ogg"
        self.clock = Clock(1 / float(self.track.guessed_rate or 25), may_jump=is_stream)
        self._origin_s: float | None = None
        self._shifts_s = [0.0]  # what the jumps so far have added up to, after each of them
        self._last: Packet[Any] | None = None

    @property
    def has_origin(self) -> bool:
        return self._origin_s is not None

    def add_video_packet(self, packet: "Packet[Any] | None") -> None:
        """Advance the clock. None ends the track."""
        if self._origin_s is None:
            self._find_origin(packet)
        if self.is_indexed:
            return
        last, self._last = self._last, packet
        if last is not None:
            before_s = self.clock.offset_s
            next_s = None if packet is None else ticks_to_seconds(packet.dts, packet)
            self.clock.place(ticks_to_seconds(last.dts, last), next_s, ticks_to_seconds(last.duration, last))
            if len(self.clock.jumps_s) == len(self._shifts_s):
                self._shifts_s.append(self._shifts_s[-1] + (self.clock.offset_s or 0) - (before_s or 0))

    def add_other_packet(self, packet: "Packet[Any]") -> None:
        if (stamp_s := ticks_to_seconds(packet.pts, packet)) is not None:
            self.clock.cover(stamp_s)

    def has_passed(self, time_s: float) -> bool:
        """Whether every jump that could affect a packet read at `time_s` is known."""
        return self.is_indexed or self.clock.end_s > time_s + MAX_INTERLEAVE_S

    def offset_s(self, packet: "Packet[Any]", read_at_s: float, jumps: int) -> float:
        """Return the seconds to add to the timestamps of a packet that was read at `read_at_s`, after `jumps` jumps.

        Near a jump, a packet belongs to the side that puts it closest to the picture stored beside it.
        """
        sides = {jumps}
        for jump in range(max(jumps - 1, 0), min(jumps + 1, len(self.clock.jumps_s))):
            if abs(self.clock.jumps_s[jump] - read_at_s) <= MAX_INTERLEAVE_S:
                sides |= {jump, jump + 1}
        stamp_s = ticks_to_seconds(packet.pts, packet) or 0
        offsets_s = (self._shifts_s[side] - (self._origin_s or 0) for side in sides)
        return min(offsets_s, key=lambda offset_s: abs(stamp_s + offset_s - read_at_s))

    def _find_origin(self, packet: "Packet[Any] | None") -> None:
        with suppress(av.FFmpegError):  # a recording of a broadcast begins between keyframes
            for frame in self.track.codec_context.decode(packet)[:1]:
                ticks = frame.dts if self._format == "avi" else frame.best_effort_timestamp
                self._origin_s = float((ticks or 0) * (self.track.time_base or 0))
                if self.is_indexed:
                    self.track.discard = Discard.all  # most of the file's bytes then stay unread
