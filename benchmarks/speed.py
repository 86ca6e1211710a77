"""Wall time, CPU time and peak memory of whole processes, as ratios to a plain decode by FFmpeg.

    python -m benchmarks.speed ../shared/data/video/edited/tears_of_steel_battle.webm --media /tmp/speed

The source is encoded once in each format, and looped to length. Each round runs FFmpeg and then the other rows, and a
ratio is the median of the rounds' ratios. Run it on an idle machine, with every model already downloaded. The row
`stack` needs `pip install decord`.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import av
import psutil

from benchmarks.formats import FFMPEG, FORMATS, encode, make_once

SAMPLE_EVERY_S = 0.25
BACKFILL_SPEED = 50_000 / (30 * 24)  # times real time: 50,000 hours in 30 days
CORES = len(os.sched_getaffinity(0))

ROWS = {
    "ffmpeg": "`ffmpeg -i FILE -f null -`",
    "scenedetect": "PySceneDetect, adaptive",
    "stack": "PySceneDetect, decord, our model",
    "shots": "`--stages shots`",
    "captions": "`--stages shots,captions`",
    "default": "the default stages",
    "all": "`--stages all`",
}
STAGES = {"shots": "shots", "captions": "shots,captions", "default": "", "all": "all"}


class Run(NamedTuple):
    """What one run of a row cost."""

    wall_s: float
    cpu_s: float
    peak_bytes: int
    stages_s: dict[str, float]  # as the sidecar gives them, without the loading of models
    keyframes: int


def make_video(source: Path, name: str, length_s: int, folder: Path) -> Path:
    """Return the source in the format of that name, looped to length without encoding it again."""
    piece = encode(source, name, folder)
    looping = "-stream_loop", "-1", "-i", piece, "-map", "0", "-t", str(length_s), "-c", "copy"
    return make_once(piece.with_stem(f"{piece.stem}-{length_s}s"), *looping)


def command_for(row: str, video: Path) -> list[str | Path]:
    if row == "ffmpeg":
        return [*FFMPEG, "-i", video, "-f", "null", "-"]
    if row in STAGES:
        return [Path(sys.executable).with_name("shotscribe"), "annotate", video]
    return [sys.executable, Path(__file__).absolute().with_name("baselines.py"), row, video]


def run_row(row: str, video: Path) -> Run:
    """Measure one row in an empty folder, without the user's settings, so that no earlier run affects it."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SHOTSCRIBE_", "CELERY_"))}
    env["SHOTSCRIBE_STAGES"] = STAGES.get(row, "")
    ended = threading.Event()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as sampler:
        peak_bytes = sampler.submit(_sample_peak_bytes, ended)
        began_s, began_cpu_s = time.perf_counter(), _children_cpu_s()
        try:
            process = subprocess.run(command_for(row, video), cwd=folder, env=env, capture_output=True)
        finally:
            ended.set()
        wall_s, cpu_s = time.perf_counter() - began_s, _children_cpu_s() - began_cpu_s
        if process.returncode:
            raise SystemExit(f"{ROWS[row]} failed:\n{process.stderr.decode(errors='replace')[-2000:]}")
        stages_s, keyframes = _read_sidecar(Path(folder), video) if row in STAGES else ({}, 0)
    return Run(wall_s, cpu_s, peak_bytes.result(), stages_s, keyframes)


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _sample_peak_bytes(ended: threading.Event) -> int:
    """Return the most memory that this process's descendants held together before `ended`."""
    peak_bytes = 0
    while not ended.wait(SAMPLE_EVERY_S):
        with suppress(psutil.Error):
            children = psutil.Process().children(recursive=True)
            peak_bytes = max(peak_bytes, sum(child.memory_info().rss for child in children))
    return peak_bytes


def _read_sidecar(folder: Path, video: Path) -> tuple[dict[str, float], int]:
    sidecar = json.loads((folder / "annotations" / "sidecars" / f"{video.name}.json").read_bytes())
    if sidecar["warnings"]:  # damage turns skipping off, and a failed stage takes no time
        raise SystemExit(f"{video} has warnings: {sidecar['warnings']}")
    stages_s = {name: run["elapsed_s"] for name, run in sidecar["provenance"]["stages"].items()}
    return stages_s, sum(len(shot["keyframes"]) for shot in sidecar["shots"])


def table_row(row: str, runs: list[Run], plain: list[Run], length_s: float) -> str:
    ratios = [run.wall_s / base.wall_s for run, base in zip(runs, plain, strict=True)]
    wall_s = median(run.wall_s for run in runs)
    cells = [
        ROWS[row],
        f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        f"{wall_s:.1f} s",
        f"{median(run.cpu_s for run in runs):.1f} s",
        f"{max(run.peak_bytes for run in runs) / 1e6:,.0f} MB",
        f"{length_s / wall_s:.1f}",
        f"{CORES * BACKFILL_SPEED * wall_s / length_s:,.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def report(title: str, video: Path, rows: list[str], rounds: int) -> None:
    with av.open(video) as container:
        length_s = container.duration / av.time_base
        sum(packet.size for packet in container.demux())  # so that the first row doesn't pay for the disk
    runs: dict[str, list[Run]] = {row: [] for row in ["ffmpeg", *rows]}
    for _ in range(rounds):
        for row in runs:
            runs[row].append(run_row(row, video))
    print(f"\n{title}: {length_s:,.0f} s, {video.stat().st_size * 8 / length_s / 1e6:.1f} Mbit/s with its sound\n")
    print("| Run | Plain decodes | Wall time | CPU time | Peak memory | × real time | Cores for the backfill |")
    print("|---" * 7 + "|")
    for row in runs:
        print(table_row(row, runs[row], runs["ffmpeg"], length_s))
    for row in (row for row in runs if row in STAGES):
        first = runs[row][0]
        stages = (f"{name} {median(run.stages_s[name] for run in runs[row]):.1f} s" for name in first.stages_s)
        print(f"\n{ROWS[row]}, {first.keyframes} keyframes: {', '.join(stages)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, help="the film that the files are made from")
    parser.add_argument("--media", type=Path, help="a folder that keeps the files for the next run")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=["scenedetect", "shots"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=130, help="the length of each file")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (given.media or Path(temporary)).absolute()
        videos = {name: make_video(given.source, name, given.seconds, folder) for name in given.formats}
        for name, video in videos.items():
            report(FORMATS[name].title, video, given.rows, given.rounds)


if __name__ == "__main__":
    main()
