"""Writes search plans in OpenSearch's query language."""

import numpy as np

from archive.catalogue import Condition
from archive.search.backend import MAX_NEIGHBOURS, Bonus, Clause, SearchPlan, VectorQuery
from archive.search.channels import Phrase
from archive.search.cluster import KNN_WIDTH, Json
from archive.search.embeddings import Vectors
from archive.search.review import ReviewPlan

MAX_TERMS = 65_536  # in one `terms` query, unless the index's settings allow more

# What `VectorQuery` describes, in Painless.
SIMILARITY_SCRIPT = """
if (doc['vectors'].size() == 0) return 0;
BytesRef stored = doc['vectors'].value;
byte[] bytes = stored.bytes;
List query = params.vector;
int width = query.size(), keyframes = stored.length / width;
double best = -1, sum = 0;
for (int keyframe = 0; keyframe < keyframes; keyframe++) {
    int offset = stored.offset + keyframe * width, dot = 0, square = 0;
    for (int i = 0; i < width; i++) {
        int value = bytes[offset + i];
        dot += value * (int) query.get(i);
        square += value * value;
    }
    double cosine = dot / Math.sqrt(Math.max(square, 1)) / params.length;
    best = Math.max(best, cosine);
    sum += cosine;
}
double similarity = params.mean_share * sum / keyframes + (1 - params.mean_share) * best;
return params.weight * Math.max(similarity - params.floor, 0);
"""


def plan_query(plan: SearchPlan, uses_knn: bool) -> Json:
    """Return the query that scores shots as `SearchPlan` describes."""
    allowed = {
        "filter": [prefix_filter(plan.prefix), *map(_condition_query, plan.filters)],
        "must": [_clause_query(clause) for clause in plan.clauses if clause.required],
        "must_not": [{"term": {"id": plan.excluded_id}}, *key_queries(plan.excluded_keys)],
    }
    optional = [_clause_query(clause) for clause in plan.clauses if not clause.required]
    optional += map(_bonus_query, plan.bonuses)
    optional += [_similarity_query(vector, allowed, uses_knn) for vector in plan.vectors]
    optional += [{"match_all": {}}] if plan.lists_all else []
    return {"bool": allowed | {"should": optional, "minimum_should_match": 0 if allowed["must"] else 1}}


def review_query(plan: ReviewPlan) -> Json:
    """Return the query for the shots that have a caption to review."""
    wanted = [prefix_filter(plan.prefix), *map(_condition_query, plan.filters), {"exists": {"field": "doubt"}}]
    return {"bool": {"filter": wanted, "must_not": key_queries(plan.excluded_keys)}}


def key_queries(keys: frozenset[str]) -> list[Json]:
    """Return queries that between them match the shots or videos with these composed keys."""
    listed = list(keys)
    return [{"terms": {"nfc_key": listed[start : start + MAX_TERMS]}} for start in range(0, len(listed), MAX_TERMS)]


def prefix_filter(prefix: str) -> Json:
    return {"prefix": {"nfc_key": prefix}} if prefix else {"match_all": {}}


def phrase_query(phrase: Phrase) -> Json:
    return {"match_phrase": {"line": " ".join(phrase)}}


def _condition_query(condition: Condition) -> Json:
    return {
        "bool": {"should": [{"range": {"attributes": {"gte": low, "lte": high}}} for low, high in condition.ranges]}
    }


def _clause_query(clause: Clause) -> Json:
    each = [
        {"constant_score": {"filter": phrase_query(phrase), "boost": value}} for phrase, value in clause.weights.items()
    ]
    return {"dis_max": {"queries": each}} if each else {"match_none": {}}


def _bonus_query(bonus: Bonus) -> Json:
    groups = [{"bool": {"should": list(map(phrase_query, group))}} for group in bonus.groups]
    return {"constant_score": {"filter": {"bool": {"filter": groups}}, "boost": bonus.weight}}


def _similarity_query(query: VectorQuery, allowed: Json, uses_knn: bool) -> Json:
    among: Json = {"term": {"encoder": query.encoder}}
    if uses_knn:
        nearest = {"vector": padded(query.vector), "k": MAX_NEIGHBOURS}
        among = {"knn": {"mean_vector": nearest | {"filter": {"bool": {"filter": [among, {"bool": allowed}]}}}}}
    values = {"vector": query.vector.tolist(), "length": float(np.linalg.norm(query.vector))}
    values |= {"floor": query.floor, "weight": query.weight, "mean_share": query.mean_share}
    return {"script_score": {"query": among, "script": {"source": SIMILARITY_SCRIPT, "params": values}}}


def padded(vector: Vectors) -> list[int]:
    return [*vector.tolist(), *[0] * (KNN_WIDTH - len(vector))]
