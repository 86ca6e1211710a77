"""Decode and shrink frames on a thread of their own, while the caller analyses earlier ones."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

from ingest.downscaled import DownscaledFrame
from ingest.keyframes.candidates import Candidate, CandidateSelector
from ingest.motion.estimation import MotionFrame
from ingest.reading.colour import Scalers
from ingest.reading.reader import VideoReader
from ingest.reading.skipped_frame import SkippedFrame
from ingest.shots.detectors import downscale

# A batch holds one frame at full size. Enough are read ahead to last while a shot is closed and its keyframes saved.
MAX_PIXELS_AHEAD = 32_000_000
MIN_BATCHES_AHEAD, MAX_BATCHES_AHEAD = 2, 48
MAX_BATCH_FRAMES = 32


class ShrunkFrame(NamedTuple):
    """What analysis needs of a frame. Only keyframe candidates are kept at full size."""

    downscaled: DownscaledFrame
    motion: MotionFrame | None  # None if it was skipped
    skipped: SkippedFrame | None
    candidates: list[Candidate]  # from the frames before it


def read_ahead(
    reader: VideoReader, selector: CandidateSelector, may_skip: Callable[[], bool]
) -> Generator[ShrunkFrame, None, None]:
    """Yield a video's frames. Close this before the reader, and use `reader` and `selector` only after its end.

    `may_skip` is asked on the caller's thread, a fixed number of batches early, so timing never affects a result.
    """
    frames = _shrink(reader, selector)

    def read_batch(skipping: bool) -> list[ShrunkFrame]:
        reader.may_skip, batch = skipping, []
        for frame in islice(frames, MAX_BATCH_FRAMES):
            batch.append(frame)
            if frame.candidates:
                break
        return batch

    ahead = min(max(MAX_PIXELS_AHEAD // max(reader.frame_pixels, 1), MIN_BATCHES_AHEAD), MAX_BATCHES_AHEAD)
    thread = ThreadPoolExecutor(1, "decoder")
    try:
        batches = deque(thread.submit(read_batch, may_skip()) for _ in range(ahead))
        while batch := batches.popleft().result():
            batches.append(thread.submit(read_batch, may_skip()))
            yield from batch
    finally:
        thread.shutdown(cancel_futures=True)


def _shrink(reader: VideoReader, selector: CandidateSelector) -> Iterator[ShrunkFrame]:
    scalers = Scalers()
    for frame in reader:
        if not frame.skipped:
            downscaled = downscale(frame.picture, frame.time_s, scalers)
            yield ShrunkFrame(downscaled, MotionFrame.of(frame, downscaled), None, selector.push(frame, downscaled))
        else:
            yield ShrunkFrame(downscaled._replace(time_s=frame.time_s, skipped=True), None, frame.skipped, [])
