"""What skipping frames does to shots: the labelled clips at full size in archive formats, with and without it.

    python -m benchmarks.skipping ../shared/data/video/edited --media /tmp/speed

The last column scores each shot's motion against the labels in `attribute_labels.csv`.
"""

import argparse
import csv
import json
import tempfile
from bisect import bisect_right
from collections import Counter
from fractions import Fraction
from pathlib import Path
from unittest.mock import patch

from benchmarks.formats import FORMATS, encode
from ingest.options import IngestOptions
from ingest.reading.skipping import FrameSkipper
from ingest.results import Shot
from ingest.shots.boundary import DetectionCounts, match_boundaries
from ingest.video import ingest_video

TOLERANCE_S = 0.09
LABELS = Path(__file__).with_name("attribute_labels.csv")
SKIPPING_FORMATS = ["h264", "xdcam", "sd"]
MODES = {"Every frame": IngestOptions(every_frame=True), "Skipping": IngestOptions()}


def find_shots(video: Path, options: IngestOptions) -> tuple[tuple[Shot, ...], list[bool]]:
    """Return a video's shots, and for each frame whether it was skipped."""
    should_skip, skips = FrameSkipper.should_skip, []

    def counted(*arguments, **keywords):
        skips.append(should_skip(*arguments, **keywords))
        return skips[-1]

    with tempfile.TemporaryDirectory() as scratch, patch.object(FrameSkipper, "should_skip", counted):
        return ingest_video(video, Path(scratch), options).shots, skips


def labelled_motions(clip: dict) -> dict[int, str]:
    """Return the motion of each of a clip's labelled shots, by the number of a frame in it."""
    with LABELS.open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if Path(row["video"]).name == clip["file"] and row["motion"]]
    return {int(Fraction(row["time_s"]) * Fraction(clip["fps"])): row["motion"] for row in rows}


def report(name: str, clips: list[dict], folder: Path, media: Path) -> None:
    scores, counts = dict.fromkeys(MODES, DetectionCounts()), {mode: Counter() for mode in MODES}
    for clip in clips:
        video, rate = encode(folder / clip["file"], name, media), Fraction(clip["fps"])
        spans = [(cut_s, cut_s) for cut_s in clip["cuts_s"]] + [(g["start_s"], g["end_s"]) for g in clip["gradual"]]
        motions = labelled_motions(clip)
        for mode, options in MODES.items():
            shots, skips = find_shots(video, options)
            starts = [shot.start_frame for shot in shots[1:]]
            scores[mode] += match_boundaries([float(start / rate) for start in starts], spans, TOLERANCE_S)
            counts[mode].update(
                exact=len(set(starts) & set(clip["cut_frames"])),
                skipped=sum(skips),
                labelled=len(motions),
                right=sum(shots[bisect_right(starts, frame)].motion == motion for frame, motion in motions.items()),
            )
    cuts, frames = sum(len(clip["cut_frames"]) for clip in clips), sum(clip["frames"] for clip in clips)
    for (mode, score), count in zip(scores.items(), counts.values(), strict=True):
        cells = FORMATS[name].title, mode, f"{count['skipped'] / frames:.0%}", f"{score.f1:.3f}", score.false
        cells += score.missed, f"{count['exact']}/{cuts}", f"{count['right']}/{count['labelled']}"
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="clips and their manifest.json")
    parser.add_argument("--media", type=Path, help="a folder that keeps the encoded clips for the next run")
    parser.add_argument("--formats", nargs="+", choices=SKIPPING_FORMATS, default=SKIPPING_FORMATS)
    given = parser.parse_args()
    clips = json.loads((given.folder / "manifest.json").read_text(encoding="utf-8-sig"))["clips"]
    print("| Format | Decoding | Skipped | F1 | False | Missed | Exact cuts | Right motion |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as temporary:
        for name in given.formats:
            report(name, clips, given.folder, given.media or Path(temporary))


if __name__ == "__main__":
    main()
