"""How well a still finds its shot, and how well copies of a shot are grouped, on excerpts of real clips.

    python -m benchmarks.search_pictures ../shared/data/video/archive FOLDER

Each shot of the clips gives an excerpt, a re-encoded copy, a trimmed copy and a broadcast with a logo, each as a video
of its own. A long shot also gives the seconds that follow, which look alike but are no copy. Videos and annotations are
kept in FOLDER. The thresholds were chosen on video/single and video/edited.
"""

import argparse
import io
import random
import subprocess
from itertools import combinations
from pathlib import Path

import av
from PIL import Image, ImageOps

import shotscribe
from shotscribe.api import ArchiveReader
from shotscribe.searching import IndexedArchive
from shotscribe.settings import Settings

EXCERPT_S = 2.4
MIN_SHOT_S = 1.6
TRIM_S = 0.4  # at each end
MAX_SHOTS_PER_CLIP = 4
LOGO_AND_BANNER = "drawbox=iw*0.85:ih*0.06:iw*0.1:ih*0.1:white:fill,drawbox=iw*0.1:ih*0.82:iw*0.5:ih*0.1:navy:fill"
# Each version's FFmpeg filter and quality. The broadcast is sped up by 4%, as film is for PAL television.
VERSIONS = {
    "original": ("scale=480:-2", 20),
    "reencoded": ("fps=25,scale=320:-2,pad=iw:ih+60:0:30", 30),
    "trimmed": ("scale=400:-2", 26),
    "broadcast": ("setpts=PTS*24/25,fps=25,scale=400:-2,eq=gamma=1.2:contrast=0.9," + LOGO_AND_BANNER, 26),
    "following": ("scale=480:-2", 20),
}


def annotate(videos: Path, annotations: Path, stages: str) -> list:
    results = list(shotscribe.annotate_all(videos, annotations=annotations, stages=stages))
    assert not any(result.error for result in results), [result.error for result in results]
    return [result.sidecar for result in results]


def write_excerpts(clips: Path, folder: Path) -> None:
    for sidecar in annotate(clips, folder / "clip-annotations", "shots"):
        shots = [shot for shot in sidecar.shots if shot.kind == "picture" and shot.end_s - shot.start_s >= MIN_SHOT_S]
        for number, shot in enumerate(shots[:MAX_SHOTS_PER_CLIP]):
            start_s, end_s = shot.start_s + 0.1, min(shot.start_s + 0.1 + EXCERPT_S, shot.end_s - 0.1)
            spans = dict.fromkeys(("original", "reencoded"), (start_s, end_s))
            spans["trimmed"] = (start_s + TRIM_S, end_s - TRIM_S)
            spans["broadcast"] = (start_s, start_s + (end_s - start_s) * 0.9)
            if end_s + EXCERPT_S < shot.end_s:
                spans["following"] = (end_s, end_s + EXCERPT_S)
            target = folder / "videos" / f"{Path(sidecar.source.key).stem}-{number}"
            if not target.exists():
                target.mkdir(parents=True)
                encode(clips / sidecar.source.key, spans, target)


def encode(clip: Path, spans: dict[str, tuple[float, float]], folder: Path) -> None:
    first_s = spans["original"][0]
    command = ["ffmpeg", "-v", "error", "-threads", "1", "-ss", first_s, "-t", 2 * EXCERPT_S, "-i", clip]
    for version, (start_s, end_s) in spans.items():
        filters, quality = VERSIONS[version]
        command += ["-ss", f"{start_s - first_s:.3f}", "-t", f"{end_s - start_s:.3f}", "-an", "-vf", filters]
        command += ["-threads", "1", "-preset", "ultrafast", "-crf", quality, folder / f"{version}.mp4"]
    subprocess.run(list(map(str, command)), check=True)


def cropped(image: Image.Image, rng: random.Random, share: float = 0.7) -> Image.Image:
    left, top = (rng.uniform(0, 1 - share) * side for side in image.size)
    return image.crop((left, top, left + share * image.width, top + share * image.height))


def letterboxed(image: Image.Image) -> Image.Image:
    return ImageOps.pad(image, (image.width, image.width))


def stills(video: Path) -> dict[str, bytes]:
    """Return a random frame of the video, which is seldom a keyframe, in the ways that people pass stills on."""
    rng = random.Random(video.parent.name)
    with av.open(video) as container:
        frame = rng.choice(list(container.decode(video=0))).to_image()
    changed = {
        "as it is": (frame, 90),
        "half size, JPEG quality 30": (frame.reduce(2), 30),
        "cropped to half its area": (cropped(frame, rng), 90),
        "letterboxed": (letterboxed(frame), 90),
        "all three": (letterboxed(cropped(frame, rng)).reduce(2), 30),
    }
    files = {kind: io.BytesIO() for kind in changed}
    for kind, (image, quality) in changed.items():
        image.save(files[kind], "JPEG", quality=quality)
    return {kind: file.getvalue() for kind, file in files.items()}


def report_stills(reader: ArchiveReader, videos: Path) -> None:
    found: dict[str, list[bool]] = {}
    for video in sorted(videos.glob("*/original.mp4")):
        for kind, still in stills(video).items():
            hits = reader.search(image=still, limit=1, refresh=False)
            found.setdefault(kind, []).append(any(hit.key.startswith(f"{video.parent.name}/") for hit in hits))
    for kind, outcomes in found.items():
        print(f"a still {kind}: the right shot is first for {sum(outcomes)} of {len(outcomes)}")


def report_copies(reader: ArchiveReader) -> None:
    hits = reader.search(where="length>=0", limit=10_000, refresh=False)
    groups = [sorted([hit.key, *(copy.key for copy in hit.copies)]) for hit in hits]
    merged = {pair for group in groups for pair in combinations(group, 2)}
    same = {
        (one, other)
        for one, other in combinations(reader.keys(), 2)
        if Path(one).parent == Path(other).parent and "following" not in one + other
    }
    print(f"copies: {len(merged & same)} of {len(merged)} grouped pairs are right; wrong: {sorted(merged - same)}")
    for version in ("reencoded", "trimmed", "broadcast"):
        pairs = {pair for pair in same if {Path(key).stem for key in pair} == {"original", version}}
        print(f"{version} copies: {len(pairs & merged)} of {len(pairs)} are grouped with their original")
    print(f"{sum('following' in key for key in reader.keys())} excerpts only look like another")  # noqa: SIM118


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-stills", action="store_true", help="measure only the copies")
    arguments = parser.parse_args()
    videos, annotations = arguments.folder / "videos", arguments.folder / "annotations"
    write_excerpts(arguments.clips, arguments.folder)
    annotate(videos, annotations, "shots,concepts")
    settings = Settings(videos=str(videos), annotations=str(annotations), cache=arguments.folder / "cache")
    reader = ArchiveReader(IndexedArchive(settings))
    reader.refresh()
    report_copies(reader)
    if not arguments.no_stills:
        report_stills(reader, videos)


if __name__ == "__main__":
    main()
