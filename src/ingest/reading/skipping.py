"""Choose H.264 and MPEG-2 frames to leave undecoded, for speed.

No frame is predicted from a skipped one, so the rest decode exactly. A packet's size tells how much in it is new,
so a transition shows before anything is decoded.
"""

import math
import re
from bisect import insort
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, Protocol

from av.container import InputContainer
from av.packet import Packet
from av.video.stream import VideoStream

from ingest.reading.skipped_frame import DecoderSetup, SkippedFrame

MIN_PIXELS = {"h264": 960 * 720, "mpeg2video": 704 * 480}  # smaller frames cost little to decode
MIN_FRAME_RATE = 23  # frames a second, as up to half of them are skipped
PACKET_SPIKE_RATIO = 1.5  # times the largest of the recent packets
SPIKE_MARGIN_FRAMES = 4  # on either side of a spike or keyframe, all of which are decoded
MAX_SKIPPED_SIZE_RATIO = 0.5  # of the largest of the recent packets in H.264, and of the last keyframe in MPEG-2
# From a keyframe, where decoding a skipped frame must start. The packets since then are kept in memory.
MAX_KEYFRAME_DISTANCE, MAX_KEYFRAME_DISTANCE_BYTES = 600, 32 << 20
_RECENT_PACKETS = 4  # packets: enough to hold the last P-frame
_MPEG2_START_CODE = re.compile(rb"\0\0(?:\0*+\x01(.)|\0++)", re.DOTALL)  # or a run of zeros with no code after it
_MPEG2_B_PICTURE = 3


class SkippingRule(Protocol):
    """Tells which of a codec's frames could be skipped."""

    def see(self, packet: "Packet[Any]") -> None:
        """Take the next packet, in stored order."""

    def permits(self, packet: "Packet[Any]") -> bool:
        """Whether the packet just seen is well formed, holds little that is new, and is no other's reference."""


class H264Rule:
    """Permits small frames that are far from any large one. Encoders begin a shot with a keyframe or a large frame."""

    def __init__(self, length_bytes: int, step: float) -> None:
        self._length_bytes, self._step = length_bytes, step
        self._sizes: deque[int] = deque(maxlen=_RECENT_PACKETS)
        self._largest = self._spike_stamp = 0

    def see(self, packet: "Packet[Any]") -> None:
        self._largest = max(self._sizes, default=0)
        self._sizes.append(packet.size)
        is_spike = packet.is_keyframe or packet.size > PACKET_SPIKE_RATIO * self._largest
        if is_spike and packet.pts is not None and not packet.is_discard:
            self._spike_stamp = packet.pts

    def permits(self, packet: "Packet[Any]") -> bool:
        return (
            abs((packet.pts or 0) - self._spike_stamp) > (SPIKE_MARGIN_FRAMES + 0.5) * self._step
            and packet.size <= MAX_SKIPPED_SIZE_RATIO * self._largest
            and self._is_non_reference(bytes(packet))
        )

    def _is_non_reference(self, data: bytes) -> bool:
        """Whether every NAL unit is well formed and has nal_ref_idc 0 (H.264, 7.4.1)."""
        at = 0
        while (start := at + self._length_bytes) < len(data):
            end = start + int.from_bytes(data[at:start])
            if data[start] >> 5 or end == start or data.find(b"\0\0\0", start, end) >= 0:
                return False
            at = end
        return at == len(data)


class Mpeg2Rule:
    """Permits B-pictures that are much smaller than a keyframe, and so mostly predicted from their neighbours.

    Keyframes come twice a second whatever is shown, and a constant bit rate evens out sizes, so spikes say little.
    """

    def __init__(self, height: int) -> None:
        # Rows of macroblocks, which are counted in pairs in an interlaced sequence.
        self._row_counts = {math.ceil(height / 16), 2 * math.ceil(height / 32)}
        self._keyframe_size = 0

    def see(self, packet: "Packet[Any]") -> None:
        if packet.is_keyframe:
            self._keyframe_size = packet.size

    def permits(self, packet: "Packet[Any]") -> bool:
        data = bytes(packet).rstrip(b"\0")  # a constant bit rate is kept up with zeros
        return len(data) <= MAX_SKIPPED_SIZE_RATIO * self._keyframe_size and self._is_whole_b_picture(data)

    def _is_whole_b_picture(self, data: bytes) -> bool:
        """Whether this is one B-picture with a slice in every row (H.262, 6.2.3 and 6.2.4). Field pictures are not."""
        header = data[:8].lstrip(b"\0")
        if len(header) < 4 or header[:2] != b"\1\0" or header[3] >> 3 & 7 != _MPEG2_B_PICTURE:
            return False
        codes = _MPEG2_START_CODE.findall(data)[1:]
        rows = b"".join(codes).lstrip(b"\xb2\xb5")  # user data and extensions come before the slices
        whole = (set(range(1, count + 1)) for count in self._row_counts)
        return all(codes) and list(rows) == sorted(rows) and set(rows) in whole


class FrameSkipper:
    """Decides for each packet, in stored order, whether to skip it. Timestamps are in the track's ticks."""

    def __init__(self, rule: SkippingRule, step: float, setup: DecoderSetup, skips_interlaced: bool) -> None:
        self.skips_interlaced = skips_interlaced  # only where the rule can tell a frame from a field
        self._rule, self._step, self._setup = rule, step, setup
        self._decoded: deque[int] = deque(maxlen=4 * _RECENT_PACKETS)
        # The packets decoded since the last keyframe, and since the one before it. Empty once there are too many.
        self._group: list[Packet[Any]] = []
        self._previous_group: list[Packet[Any]] = []
        self._since_keyframe = self._bytes_since_keyframe = 0
        self._latest = -math.inf
        self._restarted = False
        self._skipped: list[SkippedFrame] = []

    def should_skip(self, packet: "Packet[Any]", allowed: bool) -> bool:
        """Take the next packet, and return whether to skip it. Nothing is skipped unless `allowed`."""
        self._rule.see(packet)
        self._follow_groups(packet)
        if (stamp := packet.pts) is not None and not packet.is_discard:
            self._detect_restart(stamp, packet.is_keyframe)
            can_skip = allowed and not self._restarted and not packet.is_corrupt and self._neighbours_are_decoded(stamp)
            if can_skip and (earlier := self._packets_needed(stamp)) and self._rule.permits(packet):
                skipped = SkippedFrame(stamp, packet.duration, self._step, (*earlier, packet), self._setup)
                insort(self._skipped, skipped, key=lambda frame: frame.stamp)
                return True
            self._decoded.append(stamp)
        if self._group or packet.is_keyframe:
            self._group.append(packet)
        return False

    def pop_skipped_before(self, stamp: int | None) -> Iterator[SkippedFrame]:
        """Yield, once each, the skipped frames that are shown before this timestamp."""
        while self._skipped and stamp is not None and self._skipped[0].stamp < stamp:
            yield self._skipped.pop(0)

    def _follow_groups(self, packet: "Packet[Any]") -> None:
        if packet.is_keyframe:
            self._previous_group, self._group = self._group, []
            self._since_keyframe = self._bytes_since_keyframe = 0
            return
        self._since_keyframe += 1
        self._bytes_since_keyframe += packet.size
        if self._since_keyframe > MAX_KEYFRAME_DISTANCE or self._bytes_since_keyframe > MAX_KEYFRAME_DISTANCE_BYTES:
            self._group = []

    def _packets_needed(self, stamp: int) -> "list[Packet[Any]]":
        """Return the packets from which this frame's neighbours decode, or [] if they weren't kept."""
        if not self._group:
            return []
        keyframe_stamp = self._group[0].pts
        if keyframe_stamp is not None and stamp > keyframe_stamp:
            return self._group
        return self._previous_group and self._previous_group + self._group  # an open group leans on the one before

    def _detect_restart(self, stamp: int, is_keyframe: bool) -> None:
        """Note timestamps that start again. The reader sees that only later, as frames lag behind packets."""
        self._restarted |= is_keyframe and stamp <= self._latest
        self._latest = max(self._latest, stamp)

    def _neighbours_are_decoded(self, stamp: int) -> bool:
        """Whether the frames one step before and after are decoded, so that a skip hides one cut at most."""
        return {-1, 1} <= {round((other - stamp) / self._step) for other in self._decoded}


def make_frame_skipper(container: InputContainer, track: VideoStream, rate: Fraction) -> FrameSkipper | None:
    """Return a skipper for HD H.264 or for MPEG-2, in a wrapper that says when frames are shown, and otherwise None."""
    decoder, wrapper = track.codec_context, container.format.name.split(",")[0]
    is_large = decoder.width * decoder.height >= MIN_PIXELS.get(decoder.name, math.inf)
    if not (is_large and track.time_base and rate >= MIN_FRAME_RATE):
        return None
    header, step = decoder.extradata or b"", float(1 / (rate * track.time_base))
    setup = DecoderSetup(decoder.name, header, decoder.reorder_depth)
    if decoder.name == "mpeg2video" and wrapper in ("matroska", "mov", "mpeg", "mpegts", "mxf"):
        return FrameSkipper(Mpeg2Rule(decoder.height), step, setup, skips_interlaced=True)
    is_avc = decoder.name == "h264" and len(header) > 4 and header[0] == 1  # ISO 14496-15's record
    if is_avc and wrapper in ("matroska", "mov"):
        return FrameSkipper(H264Rule((header[4] & 3) + 1, step), step, setup, skips_interlaced=False)
    return None
