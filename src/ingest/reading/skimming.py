"""Leaving uneventful frames undecoded. No other frame is predicted from them, so the rest decode exactly as ever.

A packet's size tells how much is new in it, so a transition shows before anything is decoded.
"""

import heapq
import math
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from av.container import InputContainer
from av.packet import Packet
from av.video.stream import VideoStream

LEAST_PIXELS = 960 * 720  # smaller frames cost little to decode
LEAST_RATE = 23  # frames a second, of which every other one is left
SURPRISE = 1.5  # times the largest of the recent packets
WATCHFUL_FRAMES = 4  # on either side of a surprise, all of which are decoded
UNEVENTFUL = 0.5  # of the largest of the recent packets
FARTHEST_FRAMES = 600  # from a keyframe, which is where a second look must start
_RECENT = 4  # packets: enough to hold the last P-frame


class Skimmer:
    """Takes the track's packets in stored order. Stamps are in the track's own ticks."""

    def __init__(self, length_bytes: int, step_ticks: float) -> None:
        self._length_bytes = length_bytes
        self.step = step_ticks
        self._sizes: deque[int] = deque(maxlen=_RECENT)
        self._decoded: deque[int] = deque(maxlen=4 * _RECENT)
        self._surprise = 0
        self._since_keyframe = 0
        self._latest = -math.inf
        self._restarted = False
        self._owed: list[int] = []

    def skips(self, packet: "Packet[Any]", allowed: bool) -> bool:
        stamp, largest = packet.pts, max(self._sizes, default=0)
        self._sizes.append(packet.size)
        if stamp is None or packet.is_discard:
            return False
        self._follow_clock(stamp, packet.is_keyframe)
        self._since_keyframe = 0 if packet.is_keyframe else self._since_keyframe + 1
        if packet.is_keyframe or packet.size > SURPRISE * largest:
            self._surprise = stamp
        calm = abs(stamp - self._surprise) > (WATCHFUL_FRAMES + 0.5) * self.step and packet.size <= UNEVENTFUL * largest
        can_be_sought = not self._restarted and self._since_keyframe <= FARTHEST_FRAMES
        if allowed and calm and can_be_sought and self._is_flanked(stamp) and self._is_spare(bytes(packet)):
            heapq.heappush(self._owed, stamp)
            return True
        self._decoded.append(stamp)
        return False

    def skipped_before(self, stamp: int | None) -> Iterator[int]:
        """The stamps, each given once, of the skipped frames that are shown before this one."""
        while self._owed and stamp is not None and self._owed[0] < stamp:
            yield heapq.heappop(self._owed)

    def _follow_clock(self, stamp: int, is_keyframe: bool) -> None:
        """The reader learns of a restart only from frames, which lag behind packets by one for each thread."""
        self._restarted |= is_keyframe and stamp <= self._latest
        self._latest = max(self._latest, stamp)

    def _is_flanked(self, stamp: int) -> bool:
        """The frames just before and after it are decoded, so it is no held picture and hides one cut at most."""
        return {-1, 1} <= {round((other - stamp) / self.step) for other in self._decoded}

    def _is_spare(self, data: bytes) -> bool:
        """Each NAL unit has nal_ref_idc 0 and looks sound (H.264, 7.4.1). What is damaged is left to the decoder."""
        at = 0
        while (start := at + self._length_bytes) < len(data):
            end = start + int.from_bytes(data[at:start])
            if data[start] >> 5 or end == start or data.find(b"\0\0\0", start, end) >= 0:
                return False
            at = end
        return at == len(data)


def skimmer_for(container: InputContainer, track: VideoStream, rate: Fraction) -> Skimmer | None:
    """Only where each packet has its own timestamp, and a skipped frame can be sought again."""
    header = track.codec_context.extradata or b""
    is_avc = track.codec_context.name == "h264" and len(header) > 4 and header[0] == 1  # ISO 14496-15's record
    indexed = container.format.name.split(",")[0] in ("mov", "matroska")
    pixels = track.codec_context.width * track.codec_context.height
    if is_avc and indexed and track.time_base and rate >= LEAST_RATE and pixels >= LEAST_PIXELS:
        return Skimmer((header[4] & 3) + 1, float(1 / (rate * track.time_base)))
    return None
