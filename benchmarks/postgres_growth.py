"""How the PostgreSQL index grows: its disk, its build, its queries and edits, and its recall against exact search.

    python -m benchmarks.postgres_growth ../shared/data FOLDER [--shots 20000 60000 180000]

The archive of `search_corpus` is kept in FOLDER. A server of the benchmark's own, on one core, indexes more of it for
each size and builds the graph anew. Times are the CPU time of the server and the client together, with all in memory.
A query's time includes planning and explaining 20 hits, but not its encoding.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import psutil

from archive import layout
from archive.library import Archive
from archive.search import Index, Query, QueryEncoder
from archive.search.backend import SearchPlan
from archive.search.embeddings import quantise
from archive.search.planning import plan_search
from archive.search.postgres import PostgresBackend, scoring, vectors
from archive.search.query import parse_query
from archive.search.stills import encode_still
from archive.search.weights import SIGLIP_SCALE
from benchmarks.search_corpus import VIDEO_SHOTS, Corpus, name
from benchmarks.search_data import query_vectors
from captioner.config import SIGLIP
from tests.servers import Postgres
from tests.sidecars import edit

QUERIES = 40
COMMON_WORD = "man"
NARROWING = 20
TIE = 1e-5
SETTINGS = (
    *("shared_buffers=2GB", "maintenance_work_mem=2GB", "max_wal_size=8GB", "random_page_cost=1.1"),
    *("max_parallel_workers=0", "max_parallel_maintenance_workers=0", "autovacuum=off"),
)


class Benchmark:
    def __init__(self, data: Path, folder: Path, server: Postgres) -> None:
        self.corpus, self.annotations, self.server = Corpus(data), folder / "annotations", server
        self.texts = self.corpus.queries(QUERIES)
        self.names = [name(rank) for rank in random.Random(0).sample(range(10, 300), QUERIES)]
        texts = [*self.texts, *self.names, COMMON_WORD]
        known = dict(zip((parse_query(text).sentence for text in texts), query_vectors(texts), strict=True))
        scale = replace(SIGLIP_SCALE, still_floor=SIGLIP_SCALE.like_floor)  # as the stills are of no indexed shot
        encoder = QueryEncoder(SIGLIP, 768, scale, lambda: lambda texts: known[texts[0]][None], lambda: None)
        (folder / "videos").mkdir(parents=True, exist_ok=True)
        self.archive = Archive.open(str(folder / "videos"), str(self.annotations))
        self.index = Index(PostgresBackend(server.url, "root"), [encoder], self.archive.annotations)
        self.sql, self.videos = server.connect(), 0
        self.sql.execute("SET search_path = shotscribe, public")
        self.rows: dict[str, list[str]] = {}

    def measure(self, shots: int) -> None:
        self.note("Shots", f"{shots:,}")
        self.measure_build(shots // VIDEO_SHOTS)
        self.measure_disk(shots)
        self.measure_queries()
        self.measure_limits()
        self.measure_recall()
        self.measure_changes()

    def measure_build(self, videos: int) -> None:
        numbers, self.videos = range(self.videos, videos), videos
        self.corpus.write(self.annotations, numbers)
        self.sql.execute(f"DROP INDEX IF EXISTS {vectors.graph_name(SIGLIP)}")
        wanted = {layout.sidecar(self.corpus.key(number)) for number in range(videos)}
        listed = [(key, entry) for key, entry in self.archive.list_sidecars() if entry.key in wanted]
        with mock.patch.object(Archive, "list_sidecars", return_value=listed):  # FOLDER may hold more
            with (
                self.cpu("Loading, ms a shot", len(numbers) * VIDEO_SHOTS),
                mock.patch.object(vectors, "MIN_GRAPH_KEYFRAMES", float("inf")),
            ):
                self.index.update(self.archive)
            with self.cpu("Building the graph, ms a shot", videos * VIDEO_SHOTS):
                self.index.update(self.archive)
        self.sql.execute("VACUUM ANALYZE")

    def measure_disk(self, shots: int) -> None:
        sizes = self.sql.execute(
            "SELECT CASE WHEN relkind = 'r' OR relname = 'shots_by_terms' THEN relname::text"
            "  WHEN relname LIKE 'graph%' THEN 'graph' ELSE 'other indexes' END, sum(pg_table_size(oid))::bigint "
            "FROM pg_class WHERE relnamespace = 'shotscribe'::regnamespace GROUP BY 1 ORDER BY 1"
        ).fetchall()
        for part, size in [*sizes, ("all", sum(size for _, size in sizes))]:
            self.note(f"Bytes a shot: {part}", f"{size / shots:,.0f}")

    def query_kinds(self) -> dict[str, list[Query]]:
        _, unseen = self.corpus.video(10**6, 8 * QUERIES)
        embargoed = frozenset(map(self.corpus.key, range(0, self.videos, 10)))
        sentences = list(map(Query, self.texts))

        def sentences_with(**options: object) -> list[Query]:
            return [replace(query, **options) for query in sentences]

        return {
            "a sentence": sentences,
            "a sentence, a tenth embargoed": sentences_with(excluded=embargoed),
            "a sentence, filters that 60% pass": sentences_with(where=("colour=colour", "length>=1.5")),
            "a sentence, a filter that 10% pass": sentences_with(folder="collection-3"),
            "a sentence, in one video": sentences_with(prefix=self.corpus.key(7)),
            "a name": list(map(Query, self.names)),
            "a picture": [Query(still=encode_still({SIGLIP: quantise(each)})) for each in unseen[::8][:QUERIES]],
            "a common word": [Query(COMMON_WORD)] * 5,
            "a sentence, without vectors": sentences_with(fields=("caption", "speech", "concepts")),
            "a filter alone": [Query(where=("motion=pan",))] * 5,
        }

    def measure_queries(self) -> None:
        for kind, queries in self.query_kinds().items():
            self.time_each(f"ms: {kind}", self.index.search, queries)
        self.time_each("ms: a sentence's filter panel", self.index.field_values, list(map(Query, self.texts[:10])))
        self.time_each("ms: the review list", self.index.most_uncertain, [""] * 5)

    def measure_limits(self) -> None:
        """Time what a far larger archive would make each query do: there, 5,000 neighbours are above the floor."""
        kinds = self.query_kinds()

        def plans(kind: str) -> list[SearchPlan]:
            found = (plan_search(query, self.index.backend, self.index.encoders) for query in kinds[kind][:8])
            return [replace(plan, vectors=[replace(each, floor=-1) for each in plan.vectors]) for plan in found]

        for label, kind, uses_graph in (
            ("from the graph", "a sentence", True),
            ("from the graph, 10% pass", "a sentence, a filter that 10% pass", True),
            ("by a scan", "a sentence", False),
            ("by a scan, 10% pass", "a sentence, a filter that 10% pass", False),
        ):
            with mock.patch.object(vectors, "_graph_is_faster", return_value=uses_graph):
                self.time_each(
                    f"ms: 5,000 neighbours {label}", partial(self.index.backend.top_hits, limit=120), plans(kind)
                )

    def measure_recall(self) -> None:
        """The exact search takes every keyframe's cosine. A narrow one sees as small a share as in a larger archive."""
        kinds = self.query_kinds()
        narrow = {name: getattr(vectors, name) // NARROWING for name in ("MAX_NEIGHBOURS", "GRAPH_STEP")}
        narrow_words = {name: getattr(scoring, name) // NARROWING for name in ("BEST_BY_WORDS", "MAX_READ_IN_CASE")}
        for kind in ("a sentence", "a sentence, filters that 60% pass", "a name", "a picture"):
            plans = [plan_search(query, self.index.backend, self.index.encoders) for query in kinds[kind]]
            with mock.patch.multiple(vectors, _graph_is_faster=lambda *_: False, MAX_NEIGHBOURS=10**9):
                exact = self.top_scores(plans)
            with mock.patch.object(vectors, "_graph_is_faster", return_value=True):
                self.note(f"Recall at 10: {kind}", _recall(self.top_scores(plans), exact))
                with mock.patch.multiple(vectors, **narrow), mock.patch.multiple(scoring, **narrow_words):
                    self.note(f"Recall at 10: {kind}, narrow", _recall(self.top_scores(plans), exact))

    def top_scores(self, plans: list[SearchPlan]) -> list[list[float]]:
        return [[score for score, _ in self.index.backend.top_hits(plan, 10)] for plan in plans]

    def measure_changes(self) -> None:
        keys = list(map(self.corpus.key, range(5)))
        for key in keys:
            edit(self.archive, key, 0, note=f"Seen at {time.time()}")
        self.time_each("ms: an edit", lambda key: self.index.update_video(self.archive, key), keys)
        self.index.backend.write([], keys[:3])
        self.time_each("ms: a new video", lambda key: self.index.update_video(self.archive, key), keys[:3])

    def time_each(self, label: str, work: Callable, inputs: list) -> None:
        times = []
        for each in inputs:
            with self.timing(times):
                work(each)
        self.note(label, "{:.0f}, {:.0f}".format(*np.percentile(times, [50, 95])))

    @contextmanager
    def cpu(self, label: str, count: int) -> Iterator[None]:
        with self.timing(times := []):
            yield
        self.note(label, f"{times[0] / count:.2f}")

    @contextmanager
    def timing(self, times_ms: list[float]) -> Iterator[None]:
        """Add the block's CPU time, in the server and in this process, to a list. The server's has steps of 10 ms."""
        server_s, client_s = self.server_cpu_s(), time.process_time()
        yield
        times_ms.append(1000 * (time.process_time() - client_s + self.server_cpu_s() - server_s))

    def server_cpu_s(self) -> float:
        postmaster = psutil.Process(self.server.process.pid)
        return sum(_cpu_s(postmaster.children())) + sum(postmaster.cpu_times()[:4])

    def note(self, label: str, value: str) -> None:
        self.rows.setdefault(label, []).append(value)

    def print_table(self) -> None:
        print("A pair is the median and the 95th percentile.")
        for label, values in self.rows.items():
            print(f"{label:52}", *(f"{value:>13}" for value in values), flush=True)


def _recall(found: list[list[float]], exact: list[list[float]]) -> str:
    """A hit is right if it scores as much as the last exact one."""
    right = sum(score >= best[-1] - TIE for scores, best in zip(found, exact, strict=True) for score in scores)
    return f"{right / sum(map(len, exact)):.3f}"


def _cpu_s(processes: Iterable[psutil.Process]) -> Iterator[float]:
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # its time is then its parent's
            yield sum(process.cpu_times()[:2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shots", type=int, nargs="+", default=[20_000, 60_000, 180_000])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Postgres(Path(folder), *SETTINGS).running() as server:
        benchmark = Benchmark(arguments.data, arguments.folder, server)
        for shots in sorted(arguments.shots):
            benchmark.measure(shots)
            benchmark.print_table()


if __name__ == "__main__":
    main()
