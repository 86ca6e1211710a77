"""Find a video's facts, shots and keyframes in one forward pass, in bounded memory."""

import math
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from av.codec.hwaccel import HWAccel

from ingest.errors import UnreadableVideo
from ingest.keyframes.candidates import Candidate
from ingest.keyframes.writer import KeyframeWriter
from ingest.options import IngestOptions
from ingest.reading.reader import VideoReader, open_video
from ingest.results import IngestResult, Shot
from ingest.scanning import Scanner
from ingest.shots.assembly import EndedShot
from ingest.shots.detectors import make_detector
from ingest.shots.snow import SnowDetector


def ingest_video(
    path: Path,
    keyframe_dir: Path,
    options: IngestOptions = IngestOptions(),  # noqa: B008 (frozen)
    progress: Callable[[float], None] | None = None,
    device: HWAccel | None = None,
    on_shot: Callable[[Shot], None] | None = None,
) -> IngestResult:
    """Read `path`, writing keyframes into `keyframe_dir` and telling `progress` the seconds read so far.

    `progress` may be called from another thread, but never from two at once. `on_shot` gets each shot as soon as it
    is final, which with a `device` is at the end. Raises `UnreadableVideo` where the file is at fault. A damaged file
    gives what decodes, with warnings.
    """
    read_s, reporting = 0.0, threading.Lock()

    def report(time_s: float | None = None) -> None:
        """Report a position. With none, report the last plus an instant, as a standstill counts as a hang."""
        nonlocal read_s
        with reporting:
            read_s = math.nextafter(read_s, math.inf) if time_s is None else time_s
            if progress:
                progress(read_s)

    def announce(shot: Shot) -> None:
        if on_shot:
            with reporting:
                on_shot(shot)

    if device:  # a device's failure looks like damage, so software reads a damaged file again
        ingested = None
        with suppress(UnreadableVideo), open_video(path, options.skips_frames, device, report) as reader:
            ingested = _ingest(reader, keyframe_dir, options, report, on_shot=lambda _: None)
        if ingested and ingested.facts.complete:
            for shot in ingested.shots:
                announce(shot)
            return ingested
    with open_video(path, options.skips_frames, heartbeat=report) as reader:
        return _ingest(reader, keyframe_dir, options, report, announce)


def _ingest(
    reader: VideoReader,
    folder: Path,
    options: IngestOptions,
    progress: Callable[[float], None],
    on_shot: Callable[[Shot], None],
) -> IngestResult:
    detector = SnowDetector(make_detector(options.detector, float(reader.nominal_rate)))
    writer, shots = KeyframeWriter(folder, options.keyframe_long_side, detector.is_snow), []
    with closing(Scanner(reader, detector, options.keyframe_long_side).scan()) as scanned:
        for found in scanned:
            if isinstance(found, Candidate):
                writer.write(found)
            elif isinstance(found, EndedShot):
                shots.append(found.with_keyframes(*writer.end_shot()))
                on_shot(shots[-1])
            else:
                progress(found)
    return IngestResult(reader.facts, tuple(shots), tuple(reader.warnings))
