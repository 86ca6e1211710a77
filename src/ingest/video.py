"""Find a video's facts, shots and keyframes in one forward pass, in bounded memory."""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from av.codec.hwaccel import HWAccel
from av.video.reformatter import VideoReformatter

from ingest.errors import UnreadableVideo
from ingest.keyframes.candidates import CandidateSelector
from ingest.keyframes.writer import KeyframeWriter
from ingest.motion.estimation import MotionFrame
from ingest.options import IngestOptions
from ingest.reading.reader import VideoReader, open_video
from ingest.results import IngestResult
from ingest.shots.assembly import ShotAssembler
from ingest.shots.boundary import Boundary
from ingest.shots.detectors import downscale, make_detector
from ingest.shots.snow import SnowDetector


def ingest_video(
    path: Path,
    keyframe_dir: Path,
    options: IngestOptions = IngestOptions(),  # noqa: B008 (frozen)
    progress: Callable[[float], None] | None = None,
    device: HWAccel | None = None,
) -> IngestResult:
    """Read `path`, writing keyframes into `keyframe_dir` and telling `progress` the seconds read so far.

    Raises `UnreadableVideo` where the file is at fault. A damaged file gives what decodes, with warnings.
    """
    read_s = 0.0

    def report(time_s: float | None = None) -> None:
        """Report a position. With none, report the last plus an instant, as a standstill counts as a hang."""
        nonlocal read_s
        read_s = math.nextafter(read_s, math.inf) if time_s is None else time_s
        if progress:
            progress(read_s)

    if device:  # a device's failure looks like damage, so software reads a damaged file again
        with suppress(UnreadableVideo), open_video(path, options.skips_frames, device, report) as reader:
            if (ingested := _ingest(reader, keyframe_dir, options, report)).facts.complete:
                return ingested
    with open_video(path, options.skips_frames, heartbeat=report) as reader:
        return _ingest(reader, keyframe_dir, options, report)


def _ingest(
    reader: VideoReader, folder: Path, options: IngestOptions, progress: Callable[[float], None]
) -> IngestResult:
    detector = SnowDetector(make_detector(options.detector, float(reader.nominal_rate)))
    assembler = ShotAssembler(KeyframeWriter(folder, options.keyframe_long_side, detector.is_snow))
    candidate_selector, scaler = CandidateSelector(), VideoReformatter()
    for frame in reader:
        if not frame.skipped:
            downscaled = downscale(frame.picture, frame.time_s, scaler)
            candidates = candidate_selector.push(frame, downscaled)
            assembler.add_motion_frame(MotionFrame.of(frame, downscaled))
        else:
            downscaled, candidates = downscaled._replace(time_s=frame.time_s, skipped=True), []
        boundaries = [_refine_cut(found, reader) for found in detector.push(downscaled)]
        assembler.times_s.append(frame.time_s)
        assembler.add(candidates, boundaries, detector.settled)
        progress(frame.time_s)
    facts, boundaries = reader.facts, [_refine_cut(found, reader) for found in detector.finish()]
    return IngestResult(
        facts, assembler.finish(candidate_selector.finish(), boundaries, facts.duration_s), tuple(reader.warnings)
    )


def _refine_cut(found: Boundary, reader: VideoReader) -> Boundary:
    """Move a cut one frame earlier if the skipped frame before it, once decoded, belongs to the new shot."""
    if found.gradual or not (pictures := reader.decode_skipped(found.first - 1)):
        return found
    scaler = VideoReformatter()
    before, skipped, after = (downscale(picture, 0, scaler).tiny.astype(np.int16) for picture in pictures)
    is_earlier = np.abs(skipped - before).sum() > np.abs(after - skipped).sum()
    return Boundary(found.first - 1, found.first - 1) if is_earlier else found
