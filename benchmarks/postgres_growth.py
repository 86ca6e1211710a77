"""How the PostgreSQL index grows: its disk, its build, its queries and edits, and its recall against exact search.

    python -m benchmarks.postgres_growth ../shared/data FOLDER [--shots 25000 60000 150000]

The archive of `search_corpus` is kept in FOLDER. A server of the benchmark's own, on one core, indexes more of it for
each size and builds the graph anew. A query's time includes planning and explaining 20 hits, but not its encoding.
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
from archive.search.postgres import PostgresBackend, vectors
from archive.search.postgres.queries import Statements
from archive.search.query import parse_query
from archive.search.stills import encode_still
from archive.search.weights import SIGLIP_SCALE
from benchmarks.search_corpus import VIDEO_SHOTS, Corpus, name
from benchmarks.search_data import query_vectors
from captioner.config import SIGLIP
from tests.servers import Postgres
from tests.sidecars import edit

QUERIES = 20
COMMON_WORD = "man"
NARROW_NEIGHBOURS = 40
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
        self.measure_pruning()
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
                self.cpu("Loading, ms a shot", len(numbers) * VIDEO_SHOTS, ".2f"),
                mock.patch.object(vectors, "MIN_GRAPH_KEYFRAMES", float("inf")),
            ):
                self.index.update(self.archive)
            with self.cpu("Building the graph, ms a shot", videos * VIDEO_SHOTS, ".2f"):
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
            "a sentence, by vectors alone": sentences_with(fields=("picture",)),
            "a sentence, a tenth embargoed": sentences_with(excluded=embargoed),
            "a sentence, filters that 60% pass": sentences_with(where=("colour=colour", "length>=1.5")),
            "a sentence, a filter that 10% pass": sentences_with(folder="collection-3"),
            "a sentence, in one video": sentences_with(prefix=self.corpus.key(7)),
            "a name": list(map(Query, self.names)),
            "a picture": [Query(still=encode_still({SIGLIP: quantise(each)})) for each in unseen[::8][:QUERIES]],
            "a common word": [Query(COMMON_WORD)] * 5,
            "a common word, without vectors": [Query(COMMON_WORD, fields=("caption", "speech", "concepts"))] * 5,
            "a sentence, without vectors": sentences_with(fields=("caption", "speech", "concepts")),
        }

    def measure_queries(self) -> None:
        for kind, queries in self.query_kinds().items():
            self.time_each(f"ms: {kind}", self.index.search, queries)
        self.time_each("ms: a sentence's filter panel", self.index.field_values, list(map(Query, self.texts[:5])))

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

    def measure_pruning(self) -> None:
        """Count the shots read for their words to find the best hit, which is like a far larger archive's best page."""
        for kind in ("a sentence", "a common word"):
            counts = []
            for query in self.query_kinds()[kind]:
                plan = plan_search(query, self.index.backend, self.index.encoders)
                ((best, _),), sql = self.index.backend.top_hits(plan, 1), Statements(self.sql)
                counts.append(
                    [
                        sql.run(f"SELECT count(*) FROM shots WHERE {sql.may_score(plan, each)}")[0][0]
                        for each in (0, best)
                    ]
                )
            self.note(f"Shots matched, and read: {kind}", "{:.0f}, {:.0f}".format(*np.mean(counts, axis=0)))

    def measure_recall(self) -> None:
        """A narrow search sees about as small a share of this graph as the real one would of a far larger graph."""
        kinds = self.query_kinds()
        for kind in ("a sentence", "a sentence, by vectors alone", "a sentence, filters that 60% pass", "a picture"):
            plans = [plan_search(query, self.index.backend, self.index.encoders) for query in kinds[kind]]
            exact = self.top_ten(plans, _graph_is_faster=lambda *_: False)
            ways = {"": {}}
            if kind in ("a sentence, by vectors alone", "a picture"):
                ways[", narrow"] = dict.fromkeys(("MAX_NEIGHBOURS", "GRAPH_STEP"), NARROW_NEIGHBOURS)
            for way, changes in ways.items():
                found = self.top_ten(plans, _graph_is_faster=lambda *_: True, **changes)
                shared = sum(len(ours & theirs) for ours, theirs in zip(found, exact, strict=True))
                self.note(f"Recall at 10: {kind}{way}", f"{shared / sum(map(len, exact)):.3f}")

    def top_ten(self, plans: list[SearchPlan], **changes: object) -> list[set[str]]:
        with mock.patch.multiple(vectors, **changes):
            return [{entry.document.id for _, entry in self.index.backend.top_hits(plan, 10)} for plan in plans]

    def measure_changes(self) -> None:
        keys = list(map(self.corpus.key, range(5)))
        for key in keys:
            edit(self.archive, key, 0, note=f"Seen at {time.time()}")
        self.time_each("ms: an edit", lambda key: self.index.update_video(self.archive, key), keys)
        self.index.backend.write([], keys[:2])
        self.time_each("ms: a new video", lambda key: self.index.update_video(self.archive, key), keys[:2])

    def time_each(self, label: str, work: Callable, inputs: list) -> None:
        with self.cpu(label, len(inputs), ".0f"):
            for each in inputs:
                work(each)

    @contextmanager
    def cpu(self, label: str, count: int, form: str) -> Iterator[None]:
        """Note the mean CPU time of the server and of this process."""
        before = np.array([self.server_cpu_s(), time.process_time()])
        yield
        server_ms, client_ms = 1000 * ([self.server_cpu_s(), time.process_time()] - before) / count
        self.note(label, f"{server_ms:{form}} + {client_ms:{form}}")

    def server_cpu_s(self) -> float:
        postmaster = psutil.Process(self.server.process.pid)
        return sum(_cpu_s(postmaster.children())) + sum(postmaster.cpu_times()[:4])

    def note(self, label: str, value: str) -> None:
        self.rows.setdefault(label, []).append(value)

    def print_table(self) -> None:
        print("Times are the mean CPU time of the server + that of the client.")
        for label, values in self.rows.items():
            print(f"{label:52}", *(f"{value:>13}" for value in values), flush=True)


def _cpu_s(processes: Iterable[psutil.Process]) -> Iterator[float]:
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # its time is then its parent's
            yield sum(process.cpu_times()[:2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shots", type=int, nargs="+", default=[25_000, 60_000, 150_000])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Postgres(Path(folder), *SETTINGS).running() as server:
        benchmark = Benchmark(arguments.data, arguments.folder, server)
        for shots in sorted(arguments.shots):
            benchmark.measure(shots)
            benchmark.print_table()


if __name__ == "__main__":
    main()
