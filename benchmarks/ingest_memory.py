"""Ingest's peak memory on 12 minutes and on two hours, with one shot and with a cut every three seconds.

    python benchmarks/ingest_memory.py

Each video is a short loop repeated without re-encoding, and each is read in a process of its own.
"""

import argparse
import multiprocessing
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from pathlib import Path

import av
from PIL import Image

from ingest.sample import PHOTOGRAPHS
from ingest.video import ingest_video

SHOT_S = 3
LOOP_S = SHOT_S * len(PHOTOGRAPHS)
LENGTHS_MIN = (12, 120)


def write_loop(path, names, rate, size):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate, options={"preset": "ultrafast"})
        stream.codec_context.width, stream.codec_context.height = size
        for name in names:
            image = Image.open(files("skimage") / "data" / name).convert("RGB").resize(size)
            for _ in range(SHOT_S * rate):
                container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())


def repeat(loop, path, minutes):
    with av.open(path, "w") as container:
        for lap in range(minutes * 60 // LOOP_S):
            with av.open(loop) as source:
                track = source.streams.video[0]
                stream = container.streams.video[0] if lap else container.add_stream_from_template(track)
                for packet in source.demux(track):
                    if packet.size:
                        packet.pts = packet.dts = packet.pts + int(lap * LOOP_S / track.time_base)
                        packet.stream = stream
                        container.mux(packet)


def measure(path):
    result = ingest_video(path, path.with_suffix(""))
    status = Path("/proc/self/status").read_text()  # unlike getrusage, this leaves out the parent's peak
    return result.facts.frame_count, len(result.shots), int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rate", type=int, default=25, help="frames a second")
    parser.add_argument("--size", type=int, nargs=2, default=(160, 90), metavar=("WIDTH", "HEIGHT"))
    given = parser.parse_args()
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as name, fresh:
        for kind, names in {"many shots": PHOTOGRAPHS, "one shot": PHOTOGRAPHS[:1] * len(PHOTOGRAPHS)}.items():
            write_loop(loop := Path(name, "loop.mp4"), names, given.rate, tuple(given.size))
            peaks_mb = []
            for minutes in LENGTHS_MIN:
                repeat(loop, video := Path(name, f"{kind} {minutes}.mp4"), minutes)
                frames, shots, peak_mb = fresh.submit(measure, video).result()
                peaks_mb.append(peak_mb)
                print(f"{kind}, {minutes} min: {frames} frames, {shots} shots, peak {peak_mb:.0f} MB", flush=True)
            print(f"{kind}: two hours take {peaks_mb[1] / peaks_mb[0] - 1:+.1%} against 12 minutes", flush=True)


if __name__ == "__main__":
    main()
