"""Compares the embedded index's best hits with those of an exact search, which takes every keyframe's cosine."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from archive.search import Index, Query
from archive.search.backend import SearchPlan
from archive.search.embedded.scoring import Scorer
from archive.search.embeddings import unit_length
from archive.search.planning import plan_search

TOP = 10
TIE = 1e-5
CHUNK_SHOTS = 20_000


def recalls(index: Index, queries: Sequence[Query]) -> list[float]:
    """Return the share of each query's best ten hits that the index finds. Each query must have one vector."""
    plans = [plan_search(query, index.backend, index.encoders) for query in queries]
    with index.backend._database.transaction() as sql:
        table = index.backend._shot_table(sql)
        scorer = Scorer(sql, table)
        found = []
        for plan, similarities in zip(plans, exact_similarities(sql, table.size, plans), strict=True):
            (vector,) = plan.vectors
            allowed = scorer.scores(replace(plan, vectors=[], lists_all=True)) > 0
            exact = scorer.scores(replace(plan, vectors=[]))
            exact += allowed * vector.weight * np.maximum(similarities - vector.floor, 0)
            best = table.best(exact, TOP)
            given = table.best(scorer.scores(plan), TOP)
            found.append((exact[given] >= exact[best[-1]] - TIE).sum() / len(best) if len(best) else np.nan)
    return found


def exact_similarities(sql, size: int, plans: Sequence[SearchPlan]) -> np.ndarray:
    """Return each shot's similarity under each plan, [plans, rows]."""
    directions = unit_length(np.array([plan.vectors[0].vector for plan in plans]))
    mean_shares = np.array([[plan.vectors[0].mean_share] for plan in plans])
    similarities = np.zeros((len(plans), size), np.float32)
    stored = sql.execute("SELECT row, matrix FROM vectors")
    while chunk := stored.fetchmany(CHUNK_SHOTS):
        rows, matrices = zip(*chunk, strict=True)
        counts = np.array([len(matrix) for matrix in matrices]) // directions.shape[1]
        cosines = directions @ unit_length(np.frombuffer(b"".join(matrices), np.int8).reshape(counts.sum(), -1)).T
        firsts = counts.cumsum() - counts
        mean, best = np.add.reduceat(cosines, firsts, axis=1) / counts, np.maximum.reduceat(cosines, firsts, axis=1)
        similarities[:, rows] = mean_shares * mean + (1 - mean_shares) * best
    return similarities
