"""What skipping frames does to shot F1: the labelled clips, encoded again by x264, with and without it.

    python benchmarks/skipping.py ../shared/data/video/edited

Small frames are skipped too here, so that the clips needn't be enlarged.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from ingest.options import IngestOptions
from ingest.reading import skipping
from ingest.shots.boundary import DetectionCounts, match_boundaries
from ingest.video import ingest_video

TOLERANCE_S = 0.09
ENCODING = "-an -fps_mode passthrough -vf scale=320:180 -c:v libx264 -threads 1 -preset veryfast -crf 20"
MODES = {"Every frame": IngestOptions(every_frame=True), "Skipping": IngestOptions()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="clips and their manifest.json")
    folder = parser.parse_args().folder
    clips = json.loads((folder / "manifest.json").read_text(encoding="utf-8-sig"))["clips"]
    skipping.MIN_PIXELS = 0
    scores, exact = dict.fromkeys(MODES, DetectionCounts()), dict.fromkeys(MODES, 0)
    for clip in clips:
        spans = [(cut_s, cut_s) for cut_s in clip["cuts_s"]] + [(g["start_s"], g["end_s"]) for g in clip["gradual"]]
        with tempfile.TemporaryDirectory() as scratch:
            video = Path(scratch, "clip.mp4")
            subprocess.run(["ffmpeg", "-v", "error", "-i", folder / clip["file"], *ENCODING.split(), video], check=True)
            for mode, options in MODES.items():
                shots = ingest_video(video, Path(scratch), options).shots[1:]
                scores[mode] += match_boundaries([shot.start_s for shot in shots], spans, TOLERANCE_S)
                exact[mode] += len({shot.start_frame for shot in shots} & set(clip["cut_frames"]))
    cuts = sum(len(clip["cut_frames"]) for clip in clips)
    print("| Decoding | F1 | False | Missed | Exact cuts |\n|---|---|---|---|---|")
    for mode, score in scores.items():
        print(f"| {mode} | {score.f1:.3f} | {score.false} | {score.missed} | {exact[mode]}/{cuts} |")


if __name__ == "__main__":
    main()
