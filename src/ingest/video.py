"""One forward pass over a media file."""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import av
from scenedetect import ContentDetector, FrameTimecode

from ingest.errors import UnreadableVideo
from ingest.options import IngestOptions
from ingest.results import WHOLE_FRAME, Ingested, Keyframe, Shot, VideoFacts


def ingest_video(
    path: Path,
    keyframe_dir: Path,
    options: IngestOptions = IngestOptions(),  # noqa: B008 (frozen)
    progress: Callable[[float], None] | None = None,
) -> Ingested:
    """Read `path` once, writing keyframes into `keyframe_dir` and telling `progress` the seconds read so far."""
    keyframe_dir.mkdir(parents=True, exist_ok=True)
    detector = ContentDetector(min_scene_len=1)
    keyframes: list[Keyframe] = []
    try:
        with path.open("rb") as file, av.open(file, "r", metadata_errors="replace") as container:
            streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
            if not streams:
                raise UnreadableVideo("the file has no video track")
            rate = streams[0].guessed_rate or Fraction(25)
            origin_s = None
            for index, frame in enumerate(container.decode(streams[0])):
                origin_s = frame.time if origin_s is None else origin_s
                time_s = frame.time - origin_s
                small = frame.to_ndarray(width=64, height=36, format="bgr24")
                if detector.process_frame(FrameTimecode(index, float(rate)), small) or index == 0:
                    image = frame.to_image()
                    image.thumbnail((options.keyframe_long_side, options.keyframe_long_side))
                    image.save(target := keyframe_dir / f"{index:08d}.jpg", quality=88)
                    keyframes.append(Keyframe(time_s, index, target, WHOLE_FRAME, blank=False))
                if progress:
                    progress(time_s)
    except (av.InvalidDataError, EOFError) as error:
        raise UnreadableVideo("the file is not in a known media format") from error
    if not keyframes:
        raise UnreadableVideo("no frame of the video could be decoded")
    duration_s = time_s + float(1 / rate)
    ends = [(k.time_s, k.frame) for k in keyframes[1:]] + [(duration_s, index + 1)]
    shots = tuple(
        Shot(k.time_s, end_s, k.frame, end, "cut" if k.frame else "start", None, "picture", (k,))
        for k, (end_s, end) in zip(keyframes, ends, strict=True)
    )
    facts = VideoFacts(
        duration_s, index + 1, f"{rate.numerator}/{rate.denominator}", frame.width, frame.height, None, True
    )
    return Ingested(facts, shots, ())
