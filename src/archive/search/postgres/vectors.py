"""Finds a query's nearest keyframes, through an HNSW graph or by an exact scan, and scores their shots exactly.

A `halfvec` holds the 8-bit numbers without loss. One bit a number would make a far smaller graph, but its error is
greater than the differences between a sentence's cosines with pictures.
"""

import struct
from collections.abc import Collection, Mapping

import numpy as np
from psycopg.sql import quote

from archive import layout
from archive.search.backend import MAX_NEIGHBOURS, VectorQuery
from archive.search.embeddings import Vectors
from archive.search.postgres.queries import Statements
from archive.search.postgres.schema import Schema, lock_number

MIN_GRAPH_KEYFRAMES = 20_000  # fewer are scanned as fast
GRAPH_STEP = 1000  # keyframes asked of the graph at a time, which is the most that `ef_search` allows
MAX_GRAPH_KEYFRAMES = 50_000  # asked of it in all
MIN_NEIGHBOURS = 1000  # unless this many of those pass the filters, every keyframe that passes is scanned
GRAPH_COST = 4  # of a keyframe from the graph, in keyframes scanned

Neighbour = tuple[float, int]  # a keyframe's cosine distance from a query, and its shot

_GRAPH_SETTINGS = """
SELECT set_config('hnsw.iterative_scan', 'relaxed_order', true), set_config('hnsw.ef_search', %s, true),
    set_config('hnsw.max_scan_tuples', '2147483647', true), set_config('hnsw.scan_mem_multiplier', '8', true),
    set_config('enable_sort', 'off', true)
"""


def to_halfvec(vector: Vectors) -> bytes:
    """Return a vector in the binary form of a `halfvec`."""
    return struct.pack(">hh", len(vector), 0) + vector.astype(">f2").tobytes()


def from_halfvecs(stored: list[bytes]) -> Vectors:
    return np.array([np.frombuffer(each, ">f2", offset=4) for each in stored]).astype(np.int8)


def graph_name(encoder: str) -> str:
    return f"graph_{layout.digest(encoder)[:12]}"


def build_graphs(schema: Schema, keyframes_by_encoder: Mapping[str, int]) -> None:
    """Give each encoder that has enough vectors a graph, unless it has one or another process is building it.

    A graph is built several times faster at once than row by row. Searches and writes go on meanwhile.
    """
    for encoder in (name for name, keyframes in keyframes_by_encoder.items() if keyframes >= MIN_GRAPH_KEYFRAMES):
        with schema.transaction() as connection:
            if _has_graph(Statements(connection), encoder):
                continue
            ((path, width),) = connection.execute(
                "SELECT current_setting('search_path'), vector_dims(embedding) FROM vectors WHERE encoder = %s LIMIT 1",
                [encoder],
            )
        with schema.server.session() as session:
            session.execute(
                "SELECT set_config('search_path', %s, false), set_config('statement_timeout', '0', false)", [path]
            )
            ((is_ours,),) = session.execute("SELECT pg_try_advisory_lock(%s)", [lock_number(schema.name, "", encoder)])
            if is_ours and not _has_graph(Statements(session), encoder):
                unfinished = schema.qualified(graph_name(encoder))
                session.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {unfinished}")
                session.execute(
                    f"CREATE INDEX CONCURRENTLY {graph_name(encoder)} ON vectors "
                    f"USING hnsw ((embedding::halfvec({width})) halfvec_cosine_ops) WHERE encoder = {quote(encoder)}"
                )


def nearest_keyframes(sql: Statements, query: VectorQuery, allowed: str, wanted: int) -> list[Neighbour]:
    """Return the nearest keyframes that are above the query's floor, among those of the allowed shots, in order."""
    least = min(max(wanted, MIN_NEIGHBOURS), MAX_NEIGHBOURS)
    found = None
    if _has_graph(sql, query.encoder) and _graph_is_faster(sql, allowed, least):
        found = _search_graph(sql, query, allowed, least)
    return _scan(sql, query, allowed) if found is None else found


def vector_scores(sql: Statements, query: VectorQuery, shots: Collection[int]) -> list[tuple[int, float]]:
    """Return those of the shots whose scores under the query are above 0, with those scores."""
    distance = f"nullif(embedding <=> {_vector(sql, query)}, 'NaN')"  # NaN for a vector of zeros
    found = sql.run(
        f"SELECT shot, avg(cosine), max(cosine) FROM ("
        f"  SELECT shot, 1 - coalesce({distance}, 1) AS cosine FROM vectors"
        f"  WHERE shot = ANY ({sql.numbers(shots)}) AND encoder = {sql.value(query.encoder)} OFFSET 0"
        f") AS keyframes GROUP BY shot"
    )
    similarities = ((shot, query.mean_share * mean + (1 - query.mean_share) * best) for shot, mean, best in found)
    return [(shot, query.weight * (each - query.floor)) for shot, each in similarities if each > query.floor]


def _vector(sql: Statements, query: VectorQuery) -> str:
    return f"{sql.value(str(query.vector.tolist()))}::halfvec"


def _has_graph(sql: Statements, encoder: str) -> bool:
    name = sql.value(graph_name(encoder))
    return bool(sql.run(f"SELECT 1 FROM pg_index WHERE indexrelid = to_regclass({name}) AND indisvalid"))


def _graph_is_faster(sql: Statements, allowed: str, least: int) -> bool:
    """Guess from the share of shots that are allowed. A wrong guess costs time, and no hits."""
    if allowed == "true":
        return True
    shots = sql.estimate(allowed)
    share = max(shots, 1) / max(sql.estimate("true"), 1)
    needed = min(MAX_NEIGHBOURS / share, MAX_GRAPH_KEYFRAMES)
    return share * MAX_GRAPH_KEYFRAMES >= least and shots > GRAPH_COST * needed


def _search_graph(sql: Statements, query: VectorQuery, allowed: str, least: int) -> list[Neighbour] | None:
    """Return the nearest allowed keyframes. None if the graph gives too few before it is given up."""
    found: list[Neighbour] = []
    with sql.connection.cursor("nearest") as cursor:
        sql.connection.execute(_GRAPH_SETTINGS, [str(GRAPH_STEP)])
        cursor.execute(
            f"SELECT embedding::halfvec({len(query.vector)}) <=> {_vector(sql, query)} AS distance, shot FROM vectors "
            f"WHERE encoder = {sql.value(query.encoder)} ORDER BY distance",
            sql.values,
        )
        sql.connection.execute("SET LOCAL enable_sort TO DEFAULT")
        for _ in range(MAX_GRAPH_KEYFRAMES // GRAPH_STEP):
            step = cursor.fetchmany(GRAPH_STEP)
            near = [(distance, shot) for distance, shot in step if distance < 1 - query.floor]
            found += _keep_allowed(sql, near, allowed)
            if len(found) >= MAX_NEIGHBOURS or not near:
                break
        else:
            if len(found) < least:
                return None
    return sorted(found)[:MAX_NEIGHBOURS]


def _keep_allowed(sql: Statements, keyframes: list[Neighbour], allowed: str) -> list[Neighbour]:
    if allowed == "true" or not keyframes:
        return keyframes
    shots = sql.numbers(shot for _, shot in keyframes)
    kept = {shot for (shot,) in sql.run(f"SELECT shot FROM shots WHERE shot = ANY ({shots}) AND {allowed}")}
    return [(distance, shot) for distance, shot in keyframes if shot in kept]


def _scan(sql: Statements, query: VectorQuery, allowed: str) -> list[Neighbour]:
    """Return the nearest allowed keyframes, exactly. Without a cast to its width, no graph is used."""
    among = "true" if allowed == "true" else f"shot IN (SELECT shot FROM shots WHERE {allowed})"
    found = sql.run(
        f"SELECT distance, shot FROM ("
        f"  SELECT shot, embedding <=> {_vector(sql, query)} AS distance FROM vectors"
        f"  WHERE encoder = {sql.value(query.encoder)} AND {among} ORDER BY distance LIMIT {MAX_NEIGHBOURS}"
        f") AS nearest WHERE distance < {sql.value(1 - query.floor)}"
    )
    return sorted(found)
