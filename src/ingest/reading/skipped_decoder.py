"""Decode a frame that the main pass skipped, by seeking with a second decoder."""

from collections import deque
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import av
from av.container import InputContainer
from av.video.frame import VideoFrame

from ingest.reading.container import choose_video, open_media

_REORDERED_FRAMES = 4  # a frame shown this far before a keyframe may be stored after it


class SkippedFrameDecoder:
    """Opens the file again on first use, and leaves its closing to `exits`."""

    def __init__(self, path: Path, exits: ExitStack) -> None:
        self.decoded = 0  # frames so far
        self._path = path
        self._exits = exits

    def decode_around(self, stamp: int, step: float) -> list[VideoFrame]:
        """Return the frame at `stamp` between its neighbours, or [] on damage. `step` is a frame's ticks."""
        try:
            frames = self._decode_past(stamp, step)
        except (MemoryError, BlockingIOError):
            raise
        except av.FFmpegError:
            return []
        return frames if len(frames) == 3 and frames[1].pts == stamp else []

    @cached_property
    def _container(self) -> InputContainer:
        container = self._exits.enter_context(open_media(self._path))
        choose_video(container).codec_context.thread_type = "AUTO"
        return container

    def _decode_past(self, stamp: int, step: float) -> list[VideoFrame]:
        track, last = choose_video(self._container), deque[VideoFrame](maxlen=3)
        self._container.seek(stamp - round(_REORDERED_FRAMES * step), stream=track)
        for packet in self._container.demux(track):
            wanted = packet.pts is None or abs(packet.pts - stamp) < 1.5 * step
            track.codec_context.skip_frame = "DEFAULT" if wanted else "NONREF"
            for frame in track.decode(packet):
                self.decoded += 1
                last.append(frame)
                if frame.pts is None or frame.pts > stamp:
                    return list(last)
        return []
