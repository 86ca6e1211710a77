"""How the embedded index grows: its build, its size, an update with nothing to do, and the latency of queries.

    python -m benchmarks.search_speed ../shared/data FOLDER [--shots 10000 100000]

Archives and indexes are kept in FOLDER, and made only if they aren't there. Captions are people's, from COCO's
train_extra. Speech is more of the same with made-up names, so that it shares words with every query: a hard case.
Vectors are those of MSR-VTT's validation frames, with noise. Queries go to `shotscribe serve`, whose CPU time is read.
"""

import argparse
import io
import json
import os
import random
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import httpx2
import numpy as np
import psutil

from archive import layout
from archive.search.words import tokens
from benchmarks.search_data import analyse_frames
from captioner.config import SIGLIP
from shotscribe.searching import IndexedArchive
from shotscribe.settings import Settings
from tests.servers import HOST, free_ports
from tests.sidecars import make_sidecar, shot

VIDEO_SHOTS = 200
QUERIES_PER_KIND = 15
NOISE = 0.018  # of each component, which leaves two vectors from one frame a cosine of 0.8
NAMES = [f"{a}{b}{c}" for a in ("Bar", "Kel", "Mor", "Tan", "Vis") for b in "aeiouy" for c in ("ton", "ski", "dez")]


def captions(path: Path) -> list[str]:
    return [each["caption"].strip() for each in json.loads(path.read_bytes())["annotations"]]


def content_words(text: str) -> list[str]:
    return [text[token.start : token.end].lower() for token in tokens(text) if not token.stop]


@cache
def base_vectors(data: Path) -> np.ndarray:
    images = json.loads((data / "msrvtt/val.json").read_bytes())["images"]
    frames = analyse_frames([[data / "msrvtt/images" / image["file_name"] for image in images]])
    return np.array([frame.vector for frame in frames.values()])


def synthetic_shot(texts: list[str], rng: random.Random):
    caption = rng.choice(texts)
    labels = content_words(f"{caption} {rng.choice(texts)}")[:10]
    speech = " ".join([*rng.sample(texts, 2), rng.choice(NAMES) * (rng.random() < 0.1)])
    return shot(
        caption,
        seconds=5,
        speech=speech.strip() if rng.random() < 0.6 else "",
        screen_text=[rng.choice(NAMES), rng.choice(texts).upper()] if rng.random() < 0.1 else [],
        concepts={label: (round(rng.random(), 3), round(rng.random(), 3)) for label in labels},
        vector=True,
        confidence=round(rng.random(), 3),
        attributes={"colour": rng.choice(["colour", "monochrome"]), "motion": rng.choice(["static", "pan", "tilt"])},
    )


def write_archive(root: Path, shots: int, data: Path) -> None:
    texts = captions(data / "coco/train_extra.json")
    for number in reversed(range(shots // VIDEO_SHOTS)):
        key = f"collection-{number % 10}/programme-{number:04}.mxf"
        if (root / layout.sidecar(key)).exists():
            continue
        rng, noise = random.Random(number), np.random.default_rng(number)
        sidecar = make_sidecar(key, [synthetic_shot(texts, rng) for _ in range(VIDEO_SHOTS)], encoder=SIGLIP)
        vectors = noise.choice(base_vectors(data), VIDEO_SHOTS) + noise.normal(0, NOISE, (VIDEO_SHOTS, 768))
        np.save(file := io.BytesIO(), (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16))
        for name, contents in (
            (sidecar.vectors.file, file.getvalue()),
            (layout.sidecar(key), sidecar.model_dump_json().encode()),
        ):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(contents)


def queries(texts: list[str], ids: list[str]) -> dict[str, list[dict]]:
    rng = random.Random(0)
    kinds = {
        "a word": lambda text: {"q": rng.choice(content_words(text))},
        "a name": lambda text: {"q": rng.choice(NAMES)},
        "a few words": lambda text: {"q": " ".join(content_words(text)[:3])},
        "a sentence": lambda text: {"q": text},
        "a quoted phrase": lambda text: {"q": f'"{" ".join(text.split()[1:5])}"'},
        "under a prefix": lambda text: {"q": text, "prefix": "collection-3/"},
        "with filters": lambda text: {"q": text, "where": ["colour=monochrome", "length>=2"]},
        "more like this": lambda text: {"like": rng.choice(ids)},
    }
    return {kind: list(map(make, rng.sample(texts, QUERIES_PER_KIND))) for kind, make in kinds.items()}


def measure_index(settings: Settings) -> None:
    source = IndexedArchive(settings)
    for _ in range(2):
        started_s = time.process_time()
        report = source.refresh()
        print(f"  update of {report.indexed} videos: {time.process_time() - started_s:.3f} s of CPU")
    print(f"  size: {sum(file.stat().st_size for file in settings.cache.rglob('*.sqlite*')) / 1e6:.0f} MB")


def measure_server(settings: Settings, data: Path) -> None:
    (port,) = free_ports(1)
    command = [Path(sys.executable).with_name("shotscribe"), "serve", "--port", str(port)]
    environment = {
        f"SHOTSCRIBE_{name.upper()}": str(getattr(settings, name)) for name in ("videos", "annotations", "cache")
    }
    environment = os.environ | environment | {"SHOTSCRIBE_SCAN_INTERVAL_S": "3600"}
    with psutil.Popen(command, env=environment, stderr=subprocess.PIPE) as server:
        try:
            server.stderr.readline()  # it is listening
            with httpx2.Client(base_url=f"http://{HOST}:{port}", timeout=600, trust_env=False) as client:
                measure_queries(server, client, data)
        finally:
            server.terminate()


def measure_queries(server: psutil.Popen, client: httpx2.Client, data: Path) -> None:
    def cpu_s(send, *arguments, **options) -> float:
        before_s = sum(server.cpu_times()[:2])
        send(*arguments, **options).raise_for_status()
        return sum(server.cpu_times()[:2]) - before_s

    def memory() -> str:
        used = server.memory_info()
        return f"{used.rss / 2**20:.0f} MiB resident, {(used.rss - used.shared) / 2**20:.0f} MiB without mapped files"

    ids = [hit["id"] for hit in client.get("/api/search", params={"q": "a person", "limit": 100}).json()["hits"]]
    print(f"  start and first query, which loads the encoder: {sum(server.cpu_times()[:2]):.1f} s of CPU")
    times = {
        kind: [cpu_s(client.get, "/api/search", params=query) for query in examples]
        for kind, examples in queries(captions(data / "coco/val.json"), ids).items()
    }
    times["all"] = [each for kind in times.values() for each in kind]
    print(f"  {'CPU ms':16} median   95th")
    for kind, seconds in times.items():
        print(f"  {kind:16} {1000 * np.median(seconds):6.0f} {1000 * np.percentile(seconds, 95):6.0f}")
    print(f"  memory: {memory()}")
    stills = sorted((data / "coco/images").iterdir())[:8]
    first_s, *others = (cpu_s(client.post, "/api/search/image", content=still.read_bytes()) for still in stills)
    print(f"  a still: {first_s:.1f} s for the first, then {1000 * np.median(others):.0f} ms; {memory()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shots", type=int, nargs="+", default=[10_000, 100_000])
    arguments = parser.parse_args()
    for shots in arguments.shots:
        print(f"{shots:,} shots")
        folder = arguments.folder / str(shots)
        write_archive(folder / "annotations", shots, arguments.data)
        (folder / "videos").mkdir(exist_ok=True)
        roots = {name: str(folder / name) for name in ("videos", "annotations")}
        measure_index(settings := Settings(**roots, cache=folder / "cache"))
        measure_server(settings, arguments.data)


if __name__ == "__main__":
    main()
