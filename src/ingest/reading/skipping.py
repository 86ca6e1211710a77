"""Choose H.264 frames to leave undecoded, for speed.

No frame is predicted from a skipped one, so the rest decode exactly. A packet's size tells how much in it is new,
so a transition shows before anything is decoded.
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

MIN_PIXELS = 960 * 720  # smaller frames cost little to decode
MIN_FRAME_RATE = 23  # frames a second, as up to half of them are skipped
PACKET_SPIKE_RATIO = 1.5  # times the largest of the recent packets
SPIKE_MARGIN_FRAMES = 4  # on either side of a spike or keyframe, all of which are decoded
MAX_SKIPPED_SIZE_RATIO = 0.5  # of the largest of the recent packets
MAX_KEYFRAME_DISTANCE = 600  # from a keyframe, where decoding a skipped frame must start
_RECENT_PACKETS = 4  # packets: enough to hold the last P-frame


class FrameSkipper:
    """Decides for each packet, in stored order, whether to skip it. Timestamps are in the track's ticks."""

    def __init__(self, length_bytes: int, step_ticks: float) -> None:
        self._length_bytes = length_bytes
        self.step = step_ticks
        self._sizes: deque[int] = deque(maxlen=_RECENT_PACKETS)
        self._decoded: deque[int] = deque(maxlen=4 * _RECENT_PACKETS)
        self._spike_stamp = 0
        self._since_keyframe = 0
        self._latest = -math.inf
        self._restarted = False
        self._skipped_stamps: list[int] = []

    def should_skip(self, packet: "Packet[Any]", allowed: bool) -> bool:
        """Take the next packet, and return whether to skip it. Nothing is skipped unless `allowed`."""
        stamp, largest = packet.pts, max(self._sizes, default=0)
        self._sizes.append(packet.size)
        if stamp is None or packet.is_discard:
            return False
        self._detect_restart(stamp, packet.is_keyframe)
        self._since_keyframe = 0 if packet.is_keyframe else self._since_keyframe + 1
        if packet.is_keyframe or packet.size > PACKET_SPIKE_RATIO * largest:
            self._spike_stamp = stamp
        is_quiet = (
            abs(stamp - self._spike_stamp) > (SPIKE_MARGIN_FRAMES + 0.5) * self.step
            and packet.size <= MAX_SKIPPED_SIZE_RATIO * largest
        )
        can_be_sought = not self._restarted and self._since_keyframe <= MAX_KEYFRAME_DISTANCE
        if (
            allowed
            and is_quiet
            and can_be_sought
            and self._neighbours_are_decoded(stamp)
            and self._is_non_reference(bytes(packet))
        ):
            heapq.heappush(self._skipped_stamps, stamp)
            return True
        self._decoded.append(stamp)
        return False

    def pop_skipped_before(self, stamp: int | None) -> Iterator[int]:
        """Yield, once each, the timestamps of the skipped frames that are shown before this one."""
        while self._skipped_stamps and stamp is not None and self._skipped_stamps[0] < stamp:
            yield heapq.heappop(self._skipped_stamps)

    def _detect_restart(self, stamp: int, is_keyframe: bool) -> None:
        """Note timestamps that start again. The reader sees that only later, as frames lag behind packets."""
        self._restarted |= is_keyframe and stamp <= self._latest
        self._latest = max(self._latest, stamp)

    def _neighbours_are_decoded(self, stamp: int) -> bool:
        """Whether the frames one step before and after are decoded, so that a skip hides one cut at most."""
        return {-1, 1} <= {round((other - stamp) / self.step) for other in self._decoded}

    def _is_non_reference(self, data: bytes) -> bool:
        """Whether every NAL unit is well formed and has nal_ref_idc 0 (H.264, 7.4.1)."""
        at = 0
        while (start := at + self._length_bytes) < len(data):
            end = start + int.from_bytes(data[at:start])
            if data[start] >> 5 or end == start or data.find(b"\0\0\0", start, end) >= 0:
                return False
            at = end
        return at == len(data)


def make_frame_skipper(container: InputContainer, track: VideoStream, rate: Fraction) -> FrameSkipper | None:
    """Return a skipper for HD H.264 in a wrapper with timestamps and seeking, and otherwise None."""
    header = track.codec_context.extradata or b""
    is_avc = track.codec_context.name == "h264" and len(header) > 4 and header[0] == 1  # ISO 14496-15's record
    indexed = container.format.name.split(",")[0] in ("mov", "matroska")
    pixels = track.codec_context.width * track.codec_context.height
    if is_avc and indexed and track.time_base and rate >= MIN_FRAME_RATE and pixels >= MIN_PIXELS:
        return FrameSkipper((header[4] & 3) + 1, float(1 / (rate * track.time_base)))
    return None
