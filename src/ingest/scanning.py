"""Decode a video on one thread, and find its shots and choose their keyframes on another.

All the small operations on each frame share one thread. On two they would mostly wait for the interpreter's lock.
"""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import count, repeat

from ingest.keyframes.candidates import Candidate, CandidateSelector
from ingest.motion.estimation import MotionFrame
from ingest.read_ahead import read_ahead, take_batch
from ingest.reading.colour import Scalers
from ingest.reading.reader import Frame, VideoReader
from ingest.shots.assembly import EndedShot, ShotAssembler
from ingest.shots.boundary import Detector
from ingest.shots.detectors import downscale
from ingest.shots.refinement import CutRefiner

Scanned = float | Candidate | EndedShot  # a frame's time, a chosen keyframe, or the shot of the last keyframes


class Scanner:
    """Makes one pass over a video. Use the reader only after the pass has ended."""

    def __init__(self, reader: VideoReader, detector: Detector, keyframe_long_side: int) -> None:
        self._reader, self._detector = reader, detector
        self._assembler, self._refiner = ShotAssembler(keyframe_long_side), CutRefiner()

    def scan(self) -> Generator[Scanned, None, None]:
        """Yield what is found, in order. Close this before the reader."""
        decode = partial(self._decode_batch, iter(self._reader))
        decodes = (partial(decode, self._refiner.is_affordable()) for _ in count())
        with closing(read_ahead(decodes, "decoder")) as decoded:
            yield from read_ahead(repeat(partial(take_batch, self._analyse(decoded), _keyframe_pixels)), "scanner")

    def _decode_batch(self, frames: Iterator[Frame], may_skip: bool) -> list[Frame]:
        self._reader.may_skip = may_skip
        return take_batch(frames, _decoded_pixels)

    def _analyse(self, frames: Iterable[Frame]) -> Iterator[Scanned]:
        detector, refiner, assembler = self._detector, self._refiner, self._assembler
        scalers, selector = Scalers(), CandidateSelector()
        for frame in frames:
            if not frame.skipped:
                downscaled = downscale(frame.picture, frame.time_s, scalers)
                assembler.add_motion_frame(MotionFrame.of(frame, downscaled))
                candidates = selector.push(frame, downscaled)
            else:
                downscaled, candidates = downscaled._replace(time_s=frame.time_s, skipped=True), []
            boundaries = [refiner.refine(found) for found in detector.push(downscaled)]
            settled = detector.settled
            refiner.push(frame.skipped, settled)
            assembler.times_s.append(frame.time_s)
            yield from assembler.add(candidates, boundaries, settled)
            yield frame.time_s
        boundaries = [refiner.refine(found) for found in detector.finish()]
        yield from assembler.finish(selector.finish(), boundaries, self._reader.facts.duration_s)


def _decoded_pixels(frame: Frame) -> int:
    return 0 if frame.skipped else frame.picture.decoded.width * frame.picture.decoded.height


def _keyframe_pixels(found: Scanned) -> int:
    return found.held_pixels if isinstance(found, Candidate) else 0
