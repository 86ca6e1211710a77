"""Turns a query into the plan that a backend runs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from archive.errors import InvalidInput
from archive.search import ranking
from archive.search.backend import MAX_CLAUSES, Backend, IndexedShot, SearchPlan, VectorQuery
from archive.search.embeddings import QueryEncoder, Vectors, mean_vector
from archive.search.filters import parse_filters
from archive.search.folders import folder_conditions
from archive.search.query import MAX_QUERY_WORDS, ParsedQuery, Query, parse_query
from archive.search.stills import decode_still
from archive.search.weights import MEAN_KEYFRAME_SHARE, SAME_PICTURE_WEIGHT
from archive.stores import names

if TYPE_CHECKING:
    from PIL.Image import Image


def plan_search(query: Query, backend: Backend, encoders: Mapping[str, QueryEncoder]) -> SearchPlan:
    """Plan for as many of the query's first words as OpenSearch can take, so that all backends answer alike."""
    excluded_keys = composed_keys(query.excluded)
    example = find_shot(query.like, backend, excluded_keys) if query.like else None
    filters = parse_filters(query.where) + folder_conditions(key_prefix(query.folder))
    without_words = SearchPlan(
        vectors=_vector_queries(query, example, backend, encoders),
        prefix=key_prefix(query.prefix),
        filters=filters,
        excluded_keys=excluded_keys,
        excluded_id=example.document.id if example else "",
        lists_all=(query.browse or bool(filters)) and query.seeks_nothing,
    )
    max_words = MAX_QUERY_WORDS
    while True:
        clauses, bonuses = ranking.weigh_words(query, _parse_words(query, example, max_words), backend)
        plan = replace(without_words, clauses=clauses, bonuses=bonuses)
        if plan.clause_count <= MAX_CLAUSES:
            return plan
        max_words = min(max_words - 1, max_words * MAX_CLAUSES // plan.clause_count)


def encodable(text: str) -> str:
    """Escape lone surrogates, which neither SQLite nor JSON accepts."""
    return text.encode(errors="backslashreplace").decode()


def key_prefix(text: str) -> str:
    """Return a typed prefix in the form that backends compare with keys: escaped, and with its accents composed."""
    return names.compose(encodable(names.input_to_key(text)))


@lru_cache(2)  # a server excludes the same many keys in query after query
def composed_keys(keys: frozenset[str]) -> frozenset[str]:
    """Return keys in the form that backends compare."""
    return frozenset(names.compose(encodable(key)) for key in keys)


def still_vectors(image: "Image", backend: Backend, encoders: Mapping[str, QueryEncoder]) -> dict[str, Vectors]:
    """Encode a picture with each encoder whose vectors the index holds."""
    return {name: encoders[name].image_vector(image) for name in sorted(backend.encoders() & encoders.keys())}


def find_shot(shot_id: str, backend: Backend, excluded_keys: frozenset[str]) -> IndexedShot:
    """Return the shot that has an id, or raise `InvalidInput`."""
    example = backend.shot_by_id(encodable(shot_id))
    if example is None or names.compose(example.document.key) in excluded_keys:
        raise InvalidInput(f"no shot has the id {encodable(shot_id)}; its video may have been replaced")
    return example


def _parse_words(query: Query, example: IndexedShot | None, max_words: int) -> ParsedQuery:
    """Parse the query's text. An example shot that has no vector adds the words of its caption."""
    parsed = parse_query(query.text, max_words)
    if example and not example.encoder:
        return replace(parsed, words=(parsed.words + parse_query(example.document.caption).words)[:max_words])
    return parsed


def _vector_queries(
    query: Query, example: IndexedShot | None, backend: Backend, encoders: Mapping[str, QueryEncoder]
) -> list[VectorQuery]:
    """Encode the sentence and the still with each encoder whose vectors the index holds, and with no other."""
    sentence = parse_query(query.text).sentence if query.searches("picture") else ""
    still = decode_still(query.still, encoders) if query.still else {}
    if query.image is not None:
        still = still_vectors(query.image, backend, encoders)
    found = []
    for name in sorted(backend.encoders() & encoders.keys()):
        encoder, scale = encoders[name], encoders[name].scale
        if sentence and (vector := encoder.text_vector(sentence)) is not None:
            found.append(VectorQuery(name, vector, scale.text_floor, scale.text_weight, MEAN_KEYFRAME_SHARE))
        if name in still:  # it shows one moment, so only the best keyframe counts
            found.append(_picture_query(name, still[name], scale.still_floor, 0))
        if example and example.encoder == name:
            found.append(_picture_query(name, mean_vector(example.vectors), scale.like_floor, MEAN_KEYFRAME_SHARE))
    return [each for each in found if each.vector.any()]


def _picture_query(encoder: str, vector: Vectors, floor: float, mean_share: float) -> VectorQuery:
    return VectorQuery(encoder, vector, floor, SAME_PICTURE_WEIGHT / (1 - floor), mean_share)
