"""The embedded index at scale: its build, its recall, and a server's latency, memory and freshness.

    python -m benchmarks.search_speed ../shared/data FOLDER [--shots 1000000] [--parts build recall server]

The archive is that of `search_corpus`. It and its index, 8 GB for a million shots, are kept in FOLDER for the next run.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2
import numpy as np
import psutil

from archive.changes import record_change
from archive.edits import edits_path
from archive.search import Query
from archive.search.words import tokens
from benchmarks.search_corpus import VIDEO_SHOTS, Corpus, name
from benchmarks.search_exact import recalls
from shotscribe.searching import IndexedArchive
from shotscribe.settings import Settings
from tests.servers import HOST, free_ports

QUERIES_PER_KIND = 60
LONG_VIDEO_SHOTS = 10_000
COMMAND = Path(sys.executable).with_name("shotscribe")
FILTERS = (
    {"where": ["colour=monochrome", "length>=2"]},
    {"where": ["motion=pan"], "folder": "collection-3"},
    {"where": ["colour=colour", "motion=static", "length<=10"]},
    {"where": ["motion=zoom", "length>=20"]},
)


def content_words(text: str) -> list[str]:
    return [text[token.start : token.end].lower() for token in tokens(text) if not token.stop]


def queries(corpus: Corpus, ids: list[str]) -> dict[str, list[dict]]:
    """Return the parameters of each kind's queries. No two use the same description."""
    rng = random.Random(0)
    kinds = {
        "a word": lambda text: {"q": rng.choice(content_words(text))},
        "a name": lambda text: {"q": name(rng.randrange(1000))},
        "a sentence": lambda text: {"q": text},
        "a sentence, with filters": lambda text: {"q": text, **rng.choice(FILTERS)},
        "a few words, with filters": lambda text: {"q": " ".join(content_words(text)[:3]), **rng.choice(FILTERS)},
        "a quoted phrase": lambda text: {"q": f'"{" ".join(text.split()[:4])}"'},
        "by pictures alone": lambda text: {"q": text, "field": ["picture"]},
        "more like this": lambda text: {"like": rng.choice(ids)},
    }
    texts = iter(corpus.queries(len(kinds) * QUERIES_PER_KIND))
    return {kind: [make(next(texts)) for _ in range(QUERIES_PER_KIND)] for kind, make in kinds.items()}


def environment(settings: Settings) -> dict[str, str]:
    names = ("videos", "annotations", "cache")
    return os.environ | {f"SHOTSCRIBE_{name.upper()}": str(getattr(settings, name)) for name in names}


def measure_build(settings: Settings) -> None:
    for label in ("an update", "an update with nothing to do"):
        started_s = time.perf_counter()
        subprocess.run([COMMAND, "index"], env=environment(settings), check=True)
        print(f"{label}: {time.perf_counter() - started_s:.1f} s")
    print(f"size: {sum(file.stat().st_size for file in settings.cache.rglob('*.sqlite*')) / 1e6:.0f} MB")


def measure_recall(settings: Settings, corpus: Corpus) -> None:
    index = IndexedArchive(settings, many_queries=True).index
    kinds = queries(corpus, [hit.id for hit in index.most_uncertain(limit=200)])
    asked = [
        Query(
            each.get("q", ""),
            like=each.get("like"),
            fields=tuple(each.get("field", ())),
            where=tuple(each.get("where", ())),
            folder=each.get("folder", ""),
        )
        for examples in kinds.values()
        for each in examples
    ]
    found = np.reshape(recalls(index, asked), (len(kinds), -1))
    print(f"{'recall at 10':28} mean  worst")
    for kind, shares in (*zip(kinds, found, strict=True), ("all", found)):
        print(f"{kind:28} {np.nanmean(shares):.3f} {np.nanmin(shares):.1f}", flush=True)


@contextmanager
def serving(settings: Settings) -> Iterator[tuple[psutil.Popen, httpx2.Client]]:
    (port,) = free_ports(1)
    command = [COMMAND, "serve", "--port", str(port)]
    with psutil.Popen(command, env=environment(settings), stderr=subprocess.PIPE) as server:
        try:
            server.stderr.readline()  # it is listening
            with httpx2.Client(base_url=f"http://{HOST}:{port}", timeout=600, trust_env=False) as client:
                client.event_hooks["response"] = [httpx2.Response.raise_for_status]
                yield server, client
        finally:
            server.terminate()


def seconds(action: Callable, *arguments, **options) -> float:
    started_s = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - started_s


def print_memory(server: psutil.Popen, when: str) -> None:
    status = Path(f"/proc/{server.pid}/status").read_text()
    peak_mb = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    print(f"memory {when}: {server.memory_info().rss / 1e6:.0f} MB, at most {peak_mb:.0f} MB so far", flush=True)


def measure_queries(client: httpx2.Client, corpus: Corpus) -> None:
    print(f"start and first query: {seconds(client.get, '/api/search', params={'q': 'a person'}):.1f} s")
    kinds = queries(corpus, [hit["id"] for hit in client.get("/api/review", params={"limit": 200}).json()["hits"]])
    times = {kind: [seconds(client.get, "/api/search", params=each) for each in kinds[kind]] for kind in kinds}
    times |= {
        "all with filters": [each for kind in kinds if "filters" in kind for each in times[kind]],
        "all": [each for kind in kinds for each in times[kind]],
    }
    times["a page, with its counts"] = [
        seconds(client.get, "/", params=each) for each in kinds["a sentence, with filters"]
    ]
    print(f"{'ms':28} median   95th")
    for kind, each in times.items():
        print(f"{kind:28} {1000 * np.median(each):6.0f} {1000 * np.percentile(each, 95):6.0f}", flush=True)


def measure_freshness(client: httpx2.Client, source: IndexedArchive, corpus: Corpus, number: int, shots: int) -> None:
    """Publish a video as a worker does, edit it, and remove it again. Meanwhile another query's hit must stay."""
    archive, key, files = source.archive, corpus.key(number), corpus.files(number, shots)

    def hits(**parameters) -> list[dict]:
        return client.get("/api/search", params=parameters | {"limit": 1}).json()["hits"]

    def wait_until(is_found: bool, **parameters) -> None:
        while bool(hits(**parameters)) != is_found:
            assert hits(where="length>=1", prefix=corpus.key(0)), "a video dropped out"
            time.sleep(0.2)

    def edit(time_s: float) -> None:
        seen = client.get("/api/shot", params={"key": key, "time_s": time_s}).json()["revision"]
        started_s = time.perf_counter()
        client.post("/api/edits", json={"key": key, "time_s": time_s, "seen": seen, "tags": [f"zz{time_s}"]})
        wait_until(True, q=f"zz{time_s}", field="edits")
        print(f"  an edit is found {time.perf_counter() - started_s:.2f} s after it was sent", flush=True)

    for path, contents in files.items():
        archive.annotations.write(path, contents)
    try:
        record_change(archive, "annotated", key)
        print(f"a new video of {shots:,} shots: {seconds(wait_until, True, where='length>=1', prefix=key):.1f} s")
        for time_s in (100, 300, 500):
            edit(time_s)
    finally:
        for path in (*files, edits_path(key)):
            archive.annotations.delete(path)
        record_change(archive, "removed", key)
    print(f"  it is gone {seconds(wait_until, False, where='length>=1', prefix=key):.1f} s after its removal")


def measure_server(settings: Settings, corpus: Corpus, data: Path, videos: int) -> None:
    with serving(settings) as (server, client):
        measure_queries(client, corpus)
        print_memory(server, "after the queries")
        stills = sorted((data / "coco/images").iterdir())[:9]
        _, *others = (seconds(client.post, "/api/search/image", content=still.read_bytes()) for still in stills)
        print(f"a still: {1000 * np.median(others):.0f} ms")
        print_memory(server, "after the stills")
        for extra, shots in enumerate((VIDEO_SHOTS, 2000, LONG_VIDEO_SHOTS)):
            measure_freshness(client, IndexedArchive(settings), corpus, videos + extra, shots)
        print_memory(server, "at the end")


def main() -> None:
    parts = ["build", "recall", "server"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shots", type=int, default=1_000_000)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    folder, corpus, videos = (
        arguments.folder / str(arguments.shots),
        Corpus(arguments.data),
        arguments.shots // VIDEO_SHOTS,
    )
    corpus.write(folder / "annotations", range(videos))
    (folder / "videos").mkdir(exist_ok=True)
    roots = {name: str(folder / name) for name in ("videos", "annotations")}
    settings = Settings(**roots, cache=folder / "cache", index_url="")
    if "build" in arguments.parts:
        measure_build(settings)
    if "recall" in arguments.parts:
        measure_recall(settings, corpus)
    if "server" in arguments.parts:
        measure_server(settings, corpus, arguments.data, videos)


if __name__ == "__main__":
    main()
