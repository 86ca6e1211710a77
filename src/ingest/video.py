"""One forward pass over a media file, in bounded memory: facts, shots and keyframes."""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from av.codec.hwaccel import HWAccel
from av.video.reformatter import VideoReformatter

from ingest.errors import UnreadableVideo
from ingest.keyframes.candidates import Shortlist
from ingest.keyframes.writer import KeyframeWriter
from ingest.options import IngestOptions
from ingest.reading.reader import Reader, open_video
from ingest.results import Ingested
from ingest.shots.assembly import Assembler
from ingest.shots.boundary import Boundary
from ingest.shots.detectors import make_detector, shrink
from ingest.shots.snow import SnowDetector


def ingest_video(
    path: Path,
    keyframe_dir: Path,
    options: IngestOptions = IngestOptions(),  # noqa: B008 (frozen)
    progress: Callable[[float], None] | None = None,
    device: HWAccel | None = None,
) -> Ingested:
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

    if device:  # its failures look like damage, so software has the last word on any file that isn't sound
        with suppress(UnreadableVideo), open_video(path, options.skims, device, report) as reader:
            if (ingested := _ingest(reader, keyframe_dir, options, report)).facts.complete:
                return ingested
    with open_video(path, options.skims, heartbeat=report) as reader:
        return _ingest(reader, keyframe_dir, options, report)


def _ingest(reader: Reader, folder: Path, options: IngestOptions, progress: Callable[[float], None]) -> Ingested:
    detector = SnowDetector(make_detector(options.detector, float(reader.nominal_rate)))
    assembler = Assembler(KeyframeWriter(folder, options.keyframe_long_side, detector.is_snow))
    shortlist, scaler = Shortlist(), VideoReformatter()
    for frame in reader:
        if not frame.skipped:
            glimpse = shrink(frame.picture, frame.time_s, scaler)
            candidates = shortlist.push(frame, glimpse)
        else:
            glimpse, candidates = glimpse._replace(time_s=frame.time_s, skipped=True), []
        boundaries = [_exact(found, reader) for found in detector.push(glimpse)]
        assembler.times_s.append(frame.time_s)
        assembler.add(candidates, boundaries, detector.settled)
        progress(frame.time_s)
    facts, boundaries = reader.facts, [_exact(found, reader) for found in detector.finish()]
    return Ingested(facts, assembler.finish(shortlist.finish(), boundaries, facts.duration_s), tuple(reader.warnings))


def _exact(found: Boundary, reader: Reader) -> Boundary:
    """A cut found just after a skipped frame may really lie before it, so that frame is decoded after all."""
    if found.gradual or not (pictures := reader.look_again(found.first - 1)):
        return found
    scaler = VideoReformatter()
    before, skipped, after = (shrink(picture, 0, scaler).tiny.astype(np.int16) for picture in pictures)
    is_earlier = np.abs(skipped - before).sum() > np.abs(after - skipped).sum()
    return Boundary(found.first - 1, found.first - 1) if is_earlier else found
