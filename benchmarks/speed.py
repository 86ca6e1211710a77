"""Wall time, CPU time and peak memory of whole processes, as ratios to a plain decode by FFmpeg.

    python benchmarks/speed.py ../shared/data/video/edited/tears_of_steel_battle.webm --media /tmp/speed

From the source it makes `main`, five minutes of 1080p H.264 at 5 Mbit/s; `sd`, the same as standard-definition MPEG-2;
`clips`, five-second pieces for one worker; and `long`, ten times `main`. Run it on an idle machine, with every model
already downloaded. The row `stack` needs `pip install decord`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import av
import psutil

BIN = Path(sys.executable).parent
FFMPEG = ["ffmpeg", "-nostdin", "-v", "error"]
SAMPLE_EVERY_S = 0.1
LONG_FILE_FACTOR = 10
BACKFILL_SPEED = 50_000 / (30 * 24)  # times real time: 50,000 hours in 30 days
CORES = len(os.sched_getaffinity(0))
CLIP_S, CLIPS_S = 5, 60

H264 = "-vf scale=1920:1080,setsar=1,noise=alls=4:allf=t -c:v libx264 -preset veryfast -b:v 5M -maxrate 8M -bufsize 10M"
MPEG2 = "-vf scale=720:576,setdar=16/9 -r 25 -c:v mpeg2video -b:v 5M -bf 2 -g 12"
FILES = {"main": "1080p H.264", "sd": "576-line MPEG-2", "clips": "clips of 1080p H.264", "long": "1080p H.264"}
ROWS = {
    "ffmpeg": "`ffmpeg -i FILE -f null -`",
    "scenedetect": "PySceneDetect, adaptive",
    "stack": "PySceneDetect, decord, our model",
    "shots": "`--stages shots`",
    "captions": "`--stages shots,captions`",
    "two": "`--stages shots,captions --concurrency 2`",
    "default": "the default stages",
    "all": "`--stages all`",
}
STAGES = {"shots": "shots", "captions": "shots,captions", "two": "shots,captions", "default": "", "all": "all"}
DEFAULT_ROWS = {
    "main": ["ffmpeg", "scenedetect", "stack", "shots", "captions", "default", "all"],
    "sd": ["ffmpeg", "scenedetect", "shots", "captions"],
    "clips": ["ffmpeg", "captions", "two"],
    "long": ["captions"],  # against the same row of `main`
}


@dataclass(frozen=True)
class ResourceUsage:
    wall_s: float
    cpu_s: float
    peak_bytes: int


class BenchmarkFiles:
    """Makes each test file once. The source is encoded once, and then looped without encoding."""

    def __init__(self, source: Path, folder: Path, length_s: int) -> None:
        self._source, self._folder, self._length_s = source, folder, length_s

    def get(self, name: str) -> Path:
        if name == "sd":
            return self._looped(
                self._encode_once("piece-sd.mkv", "-i", self._source, *MPEG2.split(), "-c:a", "mp2"), ".ts"
            )
        piece = self._encode_once("piece.mp4", "-i", self._source, *H264.split(), "-pix_fmt", "yuv420p", "-c:a", "aac")
        if name == "clips":
            return self._clips(piece)
        return self._looped(piece, ".mp4", LONG_FILE_FACTOR if name == "long" else 1)

    def _looped(self, piece: Path, suffix: str, times: int = 1) -> Path:
        length_s = times * self._length_s
        return self._encode_once(
            f"{length_s}s{suffix}", "-stream_loop", "-1", "-i", piece, "-t", str(length_s), "-c", "copy"
        )

    def _clips(self, piece: Path) -> Path:
        length_s = min(CLIPS_S, self._length_s)
        folder = self._folder / f"clips-{length_s}s"
        if not folder.exists():
            draft = Path(tempfile.mkdtemp(dir=self._folder))
            cutting = f"-t {length_s} -c copy -f segment -segment_time {CLIP_S} -reset_timestamps 1"
            subprocess.run([*FFMPEG, "-i", piece, *cutting.split(), draft / "%02d.mp4"], check=True)
            draft.rename(folder)
        return folder

    def _encode_once(self, name: str, *arguments: str | Path) -> Path:
        path, draft = self._folder / name, self._folder / f"draft-{name}"
        if not path.exists():
            print(f"making {path}", file=sys.stderr)
            subprocess.run([*FFMPEG, "-y", *arguments, draft], check=True)
            draft.rename(path)
        return path


def measure(
    command: list[str | Path], folder: Path, env: dict[str, str], is_finished: Callable[[], bool] = lambda: False
) -> ResourceUsage:
    """Run a command until it ends or `is_finished` says so, sampling it and its children and summing their use."""
    cpu_s, peak_bytes, began = {}, 0, time.perf_counter()
    with (folder / "log").open("wb") as log, psutil.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as root:
        try:
            while root.poll() is None and not is_finished():
                resident = 0
                for process in [root, *root.children(recursive=True)]:
                    with suppress(psutil.Error):
                        cpu_s[process.pid] = sum(process.cpu_times()[:2])
                        resident += process.memory_info().rss
                peak_bytes = max(peak_bytes, resident)
                time.sleep(SAMPLE_EVERY_S)
            cost = ResourceUsage(time.perf_counter() - began, sum(cpu_s.values()), peak_bytes)
            if root.returncode:
                raise RuntimeError((folder / "log").read_text(errors="replace")[-2000:])
        finally:
            with suppress(psutil.NoSuchProcess):
                root.terminate()
    return cost


def run_row(row: str, video: Path) -> ResourceUsage:
    """Measure one row in an empty folder, without the user's settings, so that no earlier run affects it."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SHOTSCRIBE_", "CELERY_"))}
    env["SHOTSCRIBE_STAGES"] = STAGES.get(row, "")
    concurrency = ["--concurrency", "2" if row == "two" else "1"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if row in STAGES and video.is_dir():
            env |= {"SHOTSCRIBE_VIDEOS": str(video), "SHOTSCRIBE_SETTLE_S": "0"}
            command = [BIN / "celery", "-A", "worker", "worker", *concurrency]
            return measure(command, folder, env, lambda: _is_annotated(video, folder))
        if row in STAGES:
            return measure([BIN / "shotscribe", "annotate", video, *concurrency], folder, env)
        videos = sorted(video.iterdir()) if video.is_dir() else [video]
        costs = [measure(_baseline(row, each), folder, env) for each in videos]
    return ResourceUsage(sum(c.wall_s for c in costs), sum(c.cpu_s for c in costs), max(c.peak_bytes for c in costs))


def _baseline(row: str, video: Path) -> list[str | Path]:
    if row == "ffmpeg":
        return [*FFMPEG, "-i", video, "-f", "null", "-"]
    return [sys.executable, Path(__file__).absolute().with_name("baselines.py"), row, video]


def _is_annotated(videos: Path, folder: Path) -> bool:
    log = (folder / "log").read_text(errors="replace")
    if any(f'"event": "{event}"' in log for event in ("failed", "machine_fault")):
        raise RuntimeError(log[-2000:])
    return log.count('"event": "done"') == len(list(videos.iterdir()))


def footage_s(video: Path) -> float:
    if video.is_dir():
        return sum(map(footage_s, video.iterdir()))
    with av.open(video) as container:
        return container.duration / av.time_base


def table_row(row: str, cost: ResourceUsage, base: ResourceUsage | None, length_s: float) -> str:
    values = (cost.wall_s, "s", 1), (cost.cpu_s, "s", 1), (cost.peak_bytes, "MB", 1e6)
    cells = [f"{value / scale:,.{unit == 's':d}f} {unit}" for value, unit, scale in values]
    if base:
        ratios = cost.wall_s / base.wall_s, cost.cpu_s / base.cpu_s, cost.peak_bytes / base.peak_bytes
        cells = [f"{ratio:.2f}× ({cell})" for ratio, cell in zip(ratios, cells, strict=True)]
    speed = length_s / cost.wall_s
    return f"| {ROWS[row]} | {' | '.join(cells)} | {speed:.1f} | {CORES * BACKFILL_SPEED / speed:,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path, help="the film that the files are made from")
    parser.add_argument("--media", type=Path, help="a folder that keeps the files for the next run")
    parser.add_argument("--files", nargs="+", choices=FILES, default=list(FILES))
    parser.add_argument("--rows", nargs="+", choices=ROWS, help="in place of each file's usual ones")
    parser.add_argument("--seconds", type=int, default=300, help="the length of main and sd")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (given.media or Path(temporary)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        media = BenchmarkFiles(given.source.absolute(), folder, given.seconds)
        report({name: media.get(name) for name in FILES if name in given.files}, given.rows)


def report(videos: dict[str, Path], rows: list[str] | None) -> None:
    costs: dict[tuple[str, str], ResourceUsage] = {}
    for name, video in videos.items():
        length_s = footage_s(video)
        count = f"{len(list(video.iterdir()))} " if video.is_dir() else ""
        note = ", against the same row of `main`" if name == "long" else ""
        print(f"\n`{name}`: {length_s:,.0f} s of {count}{FILES[name]}{note}\n")
        print(
            "| Run | Wall time | CPU time | Peak memory | × real time | Cores for the backfill |\n" + "|---" * 6 + "|"
        )
        for row in [row for row in ROWS if row in (rows or DEFAULT_ROWS[name])]:
            if row == "stack" and not find_spec("decord"):
                print(f"| {ROWS[row]} | needs `pip install decord` | | | | |")
                continue
            try:
                costs[name, row] = run_row(row, video)
            except RuntimeError as log:
                print(f"| {ROWS[row]} | failed | | | | |")
                print(log, file=sys.stderr)
                continue
            base = costs.get(("main", row) if name == "long" else (name, "ffmpeg"))
            print(table_row(row, costs[name, row], base, length_s), flush=True)


if __name__ == "__main__":
    main()
