"""A frame that the main pass left undecoded, with the packets from which it can still be decoded."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import av
from av.packet import Packet
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame

from ingest.reading.container import DECODER_OPTIONS


class DecoderSetup(NamedTuple):
    """What a second decoder needs to know of a track."""

    codec: str
    header: bytes | None
    reorder_depth: int

    def create(self) -> VideoCodecContext:
        decoder = av.CodecContext.create(self.codec, "r")
        assert isinstance(decoder, VideoCodecContext)
        decoder.extradata, decoder.reorder_depth = self.header, self.reorder_depth
        decoder.thread_type, decoder.options = "FRAME", dict(DECODER_OPTIONS)
        return decoder


@dataclass(frozen=True, slots=True)
class SkippedFrame:
    """Times are in the track's ticks."""

    stamp: int
    duration: int | None
    step: float  # from one frame to the next
    packets: "tuple[Packet[Any], ...]"  # from a keyframe to its own, which is stored after both its neighbours'
    setup: DecoderSetup

    def decode(self) -> tuple[list[VideoFrame], int]:
        """Return the frame between its neighbours, or [] on damage, and how many frames had to be decoded."""
        frames, count = [], 0
        try:
            for frame in self._decode_packets():
                count += 1
                if frame.pts is not None and self._is_near(frame.pts):
                    frames.append(frame)
        except (MemoryError, BlockingIOError):
            raise
        except av.FFmpegError:
            return [], count
        return frames if len(frames) == 3 and frames[1].pts == self.stamp else [], count

    def _decode_packets(self) -> Iterator[VideoFrame]:
        decoder = self.setup.create()
        for packet in self.packets:
            decoder.skip_frame = "DEFAULT" if packet.pts is not None and self._is_near(packet.pts) else "NONREF"
            yield from decoder.decode(packet)
        yield from decoder.decode(None)

    def _is_near(self, stamp: int) -> bool:
        return abs(stamp - self.stamp) < 1.5 * self.step
