"""One forward pass over a media file, in bounded memory: facts, shots and keyframes."""

from collections.abc import Callable
from pathlib import Path

from av.video.reformatter import VideoReformatter

from ingest.keyframes.candidates import Shortlist
from ingest.keyframes.writer import KeyframeWriter
from ingest.options import IngestOptions
from ingest.reading.reader import open_video
from ingest.results import Ingested
from ingest.shots.assembly import Assembler
from ingest.shots.detectors import make_detector, shrink


def ingest_video(
    path: Path,
    keyframe_dir: Path,
    options: IngestOptions = IngestOptions(),  # noqa: B008 (frozen)
    progress: Callable[[float], None] | None = None,
) -> Ingested:
    """Read `path` once, writing keyframes into `keyframe_dir` and telling `progress` the seconds read so far.

    Raises `UnreadableVideo` where the file is at fault. A damaged file gives what decodes, with warnings.
    """
    with open_video(path) as reader:
        detector = make_detector(options.detector, float(reader.nominal_rate))
        assembler = Assembler(KeyframeWriter(keyframe_dir, options.keyframe_long_side))
        shortlist, scaler = Shortlist(), VideoReformatter()
        for frame in reader:
            glimpse = shrink(frame, scaler)
            boundaries = detector.push(glimpse)
            assembler.times_s.append(frame.time_s)
            assembler.add(shortlist.push(frame, glimpse), boundaries, detector.settled)
            if progress:
                progress(frame.time_s)
        facts = reader.facts
        shots = assembler.finish(shortlist.finish(), detector.finish(), facts.duration_s)
        return Ingested(facts, shots, tuple(reader.warnings))
