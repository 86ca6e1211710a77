"""How the embedded index grows: its build, its size, an update with nothing to do, and the latency of queries.

    python -m benchmarks.search_speed ../shared/data FOLDER [--shots 10000 100000]

Archives and indexes are kept in FOLDER, and made only if they aren't there. Captions are people's, from COCO's
train_extra. Speech is more of the same with made-up names, so that it shares words with every query: a hard case.
"""

import argparse
import io
import json
import random
import resource
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from archive import layout
from archive.search import Query
from archive.search.words import tokens
from captioner.sentences import ENCODER, SentenceEncoder
from shotscribe.searching import IndexedArchive
from shotscribe.settings import Settings
from tests.sidecars import make_sidecar, shot

VIDEO_SHOTS = 200
QUERIES_PER_KIND = 30
BASE_VECTORS = 400  # captions whose vectors, with noise, stand in for all pictures'
NAMES = [f"{a}{b}{c}" for a in ("Bar", "Kel", "Mor", "Tan", "Vis") for b in "aeiouy" for c in ("ton", "ski", "dez")]


def captions(path: Path) -> list[str]:
    return [each["caption"].strip() for each in json.loads(path.read_bytes())["annotations"]]


def content_words(text: str) -> list[str]:
    return [text[token.start : token.end].lower() for token in tokens(text) if not token.stop]


@cache
def base_vectors(texts: tuple[str, ...]) -> np.ndarray:
    return SentenceEncoder.load()(texts)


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
    )


def write_archive(root: Path, shots: int, texts: list[str]) -> None:
    for number in reversed(range(shots // VIDEO_SHOTS)):
        key = f"collection-{number % 10}/programme-{number:04}.mxf"
        if (root / layout.sidecar(key)).exists():
            continue
        rng, noise = random.Random(number), np.random.default_rng(number)
        sidecar = make_sidecar(key, [synthetic_shot(texts, rng) for _ in range(VIDEO_SHOTS)], encoder=ENCODER)
        vectors = noise.choice(base_vectors(tuple(texts[:BASE_VECTORS])), VIDEO_SHOTS) + noise.normal(
            0, 0.03, (VIDEO_SHOTS, 384)
        )
        np.save(file := io.BytesIO(), (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16))
        for name, data in (
            (sidecar.vectors.file, file.getvalue()),
            (layout.sidecar(key), sidecar.model_dump_json().encode()),
        ):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)


def queries(texts: list[str], ids: list[str]) -> dict[str, list[Query]]:
    rng = random.Random(0)
    kinds = {
        "a word": lambda text: Query(rng.choice(content_words(text))),
        "a name": lambda text: Query(rng.choice(NAMES)),
        "a few words": lambda text: Query(" ".join(content_words(text)[:3])),
        "a sentence": lambda text: Query(text),
        "a quoted phrase": lambda text: Query(f'"{" ".join(text.split()[1:5])}"'),
        "under a prefix": lambda text: Query(text, prefix="collection-3/"),
        "as the subject": lambda text: Query(" ".join(content_words(text)[:2]), subject=True),
        "more like this": lambda text: Query(like=rng.choice(ids)),
    }
    return {kind: list(map(make, rng.sample(texts, QUERIES_PER_KIND))) for kind, make in kinds.items()}


@contextmanager
def timed(times: list[tuple[float, float]]):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    times.append((time.perf_counter() - wall, time.process_time() - cpu))


def measure(folder: Path, query_texts: list[str]) -> None:
    settings = Settings(videos=str(folder / "videos"), annotations=str(folder / "annotations"), cache=folder / "cache")
    source = IndexedArchive(settings)
    index = source.index
    for _ in range(2):
        with timed(timings := []):
            report = source.refresh()
        print(f"  update of {report.indexed} videos: {timings[0][0]:.3f} s, {timings[0][1]:.3f} s of CPU")
    print(f"  size: {sum(file.stat().st_size for file in settings.cache.rglob('*.sqlite*')) / 1e6:.0f} MB")
    with timed(timings := []):
        ids = [hit.id for hit in index.search(Query("a person", limit=100))]
    print(
        f"  first query, which loads the encoder and the vectors: {timings[0][0]:.2f} s, {timings[0][1]:.2f} s of CPU"
    )
    times = {}
    for kind, examples in queries(query_texts, ids).items():
        for query in examples:
            with timed(times.setdefault(kind, [])):
                index.search(query)
    print(f"  {'ms':16} median   95th   CPU median   CPU 95th")
    times["all"] = [pair for pairs in times.values() for pair in pairs]
    for kind, pairs in times.items():
        wall, cpu = 1000 * np.percentile(pairs, [50, 95], axis=0).T
        print(f"  {kind:16} {wall[0]:6.0f} {wall[1]:6.0f} {cpu[0]:12.0f} {cpu[1]:10.0f}")
    print(f"  peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shots", type=int, nargs="+", default=[10_000, 100_000])
    arguments = parser.parse_args()
    for shots in arguments.shots:
        print(f"{shots:,} shots")
        write_archive(
            arguments.folder / str(shots) / "annotations", shots, captions(arguments.data / "coco/train_extra.json")
        )
        measure(arguments.folder / str(shots), captions(arguments.data / "coco/val.json"))


if __name__ == "__main__":
    main()
