"""Decode a video on one thread, and find its boundaries and keyframe candidates on another."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import count, repeat
from typing import NamedTuple

from ingest.keyframes.candidates import Candidate, CandidateSelector
from ingest.motion.estimation import MotionFrame
from ingest.read_ahead import read_ahead, take_batch
from ingest.reading.colour import Scalers
from ingest.reading.reader import Frame, VideoReader
from ingest.shots.boundary import Boundary, Detector
from ingest.shots.detectors import downscale
from ingest.shots.refinement import CutRefiner


class ScannedFrame(NamedTuple):
    """A frame, and what became known with it of earlier ones. Only keyframe candidates are kept at full size."""

    time_s: float
    motion: MotionFrame | None  # None if it was skipped
    candidates: list[Candidate]
    boundaries: list[Boundary]
    settled: int  # no boundary is still to come before this frame


class Scanner:
    """Makes one pass over a video. Use the reader, and `finish`, only after the pass has ended."""

    def __init__(self, reader: VideoReader, detector: Detector) -> None:
        self._reader, self._detector = reader, detector
        self._selector, self._refiner = CandidateSelector(), CutRefiner()

    def frames(self) -> Generator[ScannedFrame, None, None]:
        """Yield the frames in order. Close this before the reader."""
        decode = partial(self._decode_batch, iter(self._reader))
        decodes = (partial(decode, self._refiner.is_affordable()) for _ in count())
        with closing(read_ahead(decodes, "decoder")) as decoded:
            yield from read_ahead(repeat(partial(take_batch, self._scan(decoded), _candidate_pixels)), "scanner")

    def finish(self) -> tuple[list[Candidate], list[Boundary]]:
        """Return the last candidates and boundaries."""
        return self._selector.finish(), [self._refiner.refine(found) for found in self._detector.finish()]

    def _decode_batch(self, frames: Iterator[Frame], may_skip: bool) -> list[Frame]:
        self._reader.may_skip = may_skip
        return take_batch(frames, _decoded_pixels)

    def _scan(self, frames: Iterable[Frame]) -> Iterator[ScannedFrame]:
        scalers = Scalers()
        for frame in frames:
            if not frame.skipped:
                downscaled = downscale(frame.picture, frame.time_s, scalers)
                motion, candidates = MotionFrame.of(frame, downscaled), self._selector.push(frame, downscaled)
            else:
                downscaled, motion, candidates = downscaled._replace(time_s=frame.time_s, skipped=True), None, []
            boundaries = [self._refiner.refine(found) for found in self._detector.push(downscaled)]
            settled = self._detector.settled
            self._refiner.push(frame.skipped, settled)
            yield ScannedFrame(frame.time_s, motion, candidates, boundaries, settled)


def _decoded_pixels(frame: Frame) -> int:
    return 0 if frame.skipped else frame.picture.decoded.width * frame.picture.decoded.height


def _candidate_pixels(frame: ScannedFrame) -> int:
    return sum(candidate.held_pixels for candidate in frame.candidates)
