"""Correct an AVI file's frame times from its index.

AVI has no timestamps. FFmpeg counts chunks, so every time after a damaged stretch would come too early.
"""

from typing import Any

from av.packet import Packet
from av.video.stream import VideoStream

_CHUNK_HEADER_BYTES = 8  # bytes


class AviIndex:
    """Follows the file's index, where it has one, to count the frames lost so far."""

    def __init__(self, track: VideoStream) -> None:
        self._entries = track.index_entries
        self._next = 0
        self._lost = 0

    def restamp(self, packet: "Packet[Any]") -> bool:
        """Add the lost frames to the packet's `dts`, and return whether any were lost just before it."""
        if packet.pos is None or packet.dts is None:
            return False
        known = self._lost
        while self._next < len(self._entries) and (entry := self._entries[self._next]).pos < packet.pos:
            self._next += 1
            if entry.pos + _CHUNK_HEADER_BYTES == packet.pos:
                self._lost = max(self._lost, entry.timestamp - packet.dts)
        packet.dts += self._lost
        return self._lost > known
