"""On an archive in which a page holds few of the hits, so that the graph and the pruning of words both matter."""

import random

import numpy as np
import pytest

from archive.search import Index, Query
from archive.search.embedded import EmbeddedBackend
from archive.search.postgres import PostgresBackend, vectors
from archive.search.weights import SIGLIP_SCALE
from tests.archive.search.contract import (
    add,
    embed,
    encoder,
    shot_with_vector,
    still,
)
from tests.sidecars import folder_archive, shot

WORDS = "man dog street boat field crowd horse train bridge tower Müller harbour".split()  # noqa: SIM905
QUERIES = (
    *(Query(text, limit=5) for text in ("man", "dog street", "horse on a bridge", "Müller", "mueller boat", "reel 7")),
    Query('crowd "man dog"'),
    Query("man tower", fields=("speech", "caption")),
    Query("man dog", subject=True),
    Query("man", offset=30),
    Query("boat", where=("motion=pan",), excluded=frozenset(["reel 1", "reel 2"])),
    Query("man", prefix="reel 3"),
    Query("harbour", image=still("man dog")),
    Query(where=("motion=tilt",), offset=20),
)


@pytest.fixture(scope="module")
def indexes(postgres, tmp_path_factory):
    def some_words(count):
        return " ".join(rng.choices(WORDS, [1 / place for place in range(1, 13)], k=count))

    def any_shot():
        seen = some_words(3)
        return shot(
            seen,
            vector=embed([seen])[0] + noise.normal(size=384) * 3,
            speech=some_words(rng.randrange(3)),
            concepts={word: (rng.random(), rng.random()) for word in seen.split()},
            attributes={"motion": rng.choice(["pan", "tilt"])},
            more_keyframes=[shot_with_vector(f"{seen} {rng.random()}")] * (rng.random() < 0.2),
        )

    rng, noise, folder = random.Random(0), np.random.default_rng(0), tmp_path_factory.mktemp("larger")
    archive = folder_archive(folder)
    backends = PostgresBackend(f"{postgres.url}?schema=larger", "root"), EmbeddedBackend(folder / "index")
    indexes = [Index(each, [encoder(scale=SIGLIP_SCALE)], archive.annotations) for each in backends]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vectors, "MIN_GRAPH_KEYFRAMES", 100)
        for numbers in (range(8), (0, 8)):  # the second time into a graph that exists
            for number in numbers:
                add(archive, f"reel {number}", [any_shot() for _ in range(40)], version=str(len(numbers)))
            for index in indexes:
                index.update(archive)
    return indexes


def count_values(index, query):
    return {each.value: each.shots for field in index.field_values(query) for each in field.values}


@pytest.mark.parametrize("way", ["graph", "scan", "graph given up"])
def test_hits_scores_and_counts_are_equal(indexes, monkeypatch, way):
    def scan(*arguments, scan=vectors._scan):
        scans.append(arguments)
        return scan(*arguments)

    scans = []
    monkeypatch.setattr("archive.search.index.COPY_LOOKAHEAD", 0)
    monkeypatch.setattr(vectors, "_scan", scan)
    monkeypatch.setattr(vectors, "_graph_is_faster", lambda *_: way != "scan")
    monkeypatch.setattr(vectors, "GRAPH_STEP", 20 if way == "graph given up" else 150)
    monkeypatch.setattr(vectors, "MAX_GRAPH_KEYFRAMES", 20 if way == "graph given up" else 1500)
    for query in QUERIES:
        ours, theirs = (index.search(query) for index in indexes)
        assert [(hit.id, hit.matches) for hit in ours] == [(hit.id, hit.matches) for hit in theirs] != [], query
        assert [hit.score for hit in ours] == pytest.approx([hit.score for hit in theirs], abs=2e-4)
        assert count_values(indexes[0], query) == pytest.approx(
            count_values(indexes[1], query), abs=3 * (way != "scan")
        )
    assert bool(scans) == (way != "graph")


def test_the_values_of_very_many_hits_are_estimated(indexes, monkeypatch):
    monkeypatch.setattr("archive.search.postgres.backend.MAX_COUNTED_SHOTS", 250)
    estimated, exact = (count_values(index, Query()) for index in indexes)
    assert exact != estimated == pytest.approx(exact, rel=0.5)
