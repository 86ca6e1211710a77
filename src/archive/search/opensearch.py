"""The backend for large archives. A script scans its vectors, unless they are in a graph of the k-NN plugin."""

import base64
from collections.abc import Iterable, Sequence

import numpy as np
from opensearchpy import helpers

from archive import layout
from archive.errors import StoreError
from archive.search.backend import NEAREST, Clause, Entry, IndexedVideo, Plan, Vector
from archive.search.channels import Phrase, line
from archive.search.cluster import Cluster, Json
from archive.search.documents import Document
from archive.search.results import Counts, VideoSummary

IN_ORDER = ["key", "number"]
LEAST_SCORE = 1e-6
BULK_BYTES = 5 << 20

GRAPH_LIKENESS = "Math.max(2 * _score - 1 - params.floor, 0)"  # Lucene scores a cosine as (1 + cosine) / 2
SCANNED_LIKENESS = """
BytesRef stored = doc['vector'].value;
byte[] bytes = stored.bytes;
int offset = stored.offset;
List query = params.vector;
int dot = 0, square = 0;
for (int i = 0; i < stored.length; i++) {
    int value = bytes[offset + i];
    dot += value * (int) query.get(i);
    square += value * value;
}
return Math.max(dot / Math.sqrt(square) / params.length - params.floor, 0);
"""


class OpenSearch:
    def __init__(self, url: str, encoder: str, root: str) -> None:
        self._cluster = Cluster(url, encoder, root)

    def stamps(self) -> dict[str, str]:
        self._cluster.ensure()
        with self._cluster.client() as client:
            client.indices.refresh(index=self._cluster.videos)
            found = helpers.scan(client, {"_source": ["key", "stamp"]}, index=self._cluster.videos)
            return {video["_source"]["key"]: video["_source"]["stamp"] for video in found}

    def stamp(self, key: str) -> str | None:
        return next((record["stamp"] for record in self._records([key])), None)

    def write(self, videos: Sequence[IndexedVideo], gone: Sequence[str]) -> dict[str, str]:
        """There are no transactions, so a video's stamp is blank from before its shots change until after."""
        graph = self._cluster.check(writing=True)
        refused: dict[str, str] = {}
        blanked = self._bulk([(video.key, self._record(video, "")) for video in videos], refused)
        blanked |= self._bulk([(key, self._blanking(key)) for key in gone], refused)
        videos, gone = [video for video in videos if video.key in blanked], [key for key in gone if key in blanked]
        self._bulk([(v.key, self._shot(v, entry, graph)) for v in videos for entry in v.entries], refused)
        self._sweep([*gone, *(video.key for video in videos)], spare=[_revision(video) for video in videos])
        self._vouch([video for video in videos if video.key not in refused], blanked)
        self._bulk([(key, self._blanking(key) | {"_op_type": "delete"}) for key in gone], refused)
        with self._cluster.client() as client:
            client.indices.refresh(index=self._cluster.videos)
        return refused

    def frequencies(self, groups: Sequence[Sequence[Phrase]]) -> tuple[int, list[int]]:
        self._cluster.check()
        queries = [{"match_all": {}}, *({"bool": {"should": list(map(_holding, group))}} for group in groups)]
        requests = [part for query in queries for part in ({}, {"size": 0, "track_total_hits": True, "query": query})]
        with self._cluster.client() as client:
            answers = client.msearch(index=self._cluster.shots, body=requests)["responses"]
        shots, *counts = (_whole(answer)["hits"]["total"]["value"] for answer in answers)
        return shots, counts

    def best(self, plan: Plan, limit: int, offset: int) -> list[tuple[float, Entry]]:
        graph = self._cluster.check()
        allowed = {
            "filter": [_under(plan.prefix), *(_earned(clause) for clause in plan.clauses if clause.required)],
            "must_not": {"term": {"id": plan.without}},
        }
        scored = [_earned(clause) for clause in plan.clauses]
        scored += [] if plan.vector is None else [_likeness(plan.vector, plan.floor, allowed, graph)]
        query = {"bool": allowed | {"should": scored, "minimum_should_match": 1}}
        found = self._search(query, limit, offset, sort=["_score", *IN_ORDER], min_score=LEAST_SCORE)
        return [(hit["sort"][0], _entry(hit)) for hit in found]

    def entry(self, shot_id: str) -> Entry | None:
        self._cluster.check()
        return next(map(_entry, self._search({"term": {"id": shot_id}}, 1, 0)), None)

    def doubtful(self, prefix: str, limit: int, offset: int) -> list[Document]:
        self._cluster.check()
        query = {"bool": {"filter": [_under(prefix), {"exists": {"field": "doubt"}}]}}
        return [_entry(hit).document for hit in self._search(query, limit, offset, sort=[{"doubt": "desc"}, *IN_ORDER])]

    def summaries(self, keys: Sequence[str]) -> dict[str, VideoSummary]:
        return {record["key"]: VideoSummary(**record["summary"]) for record in self._records(keys)}

    def counts(self) -> Counts:
        self._cluster.check()
        sums = {name: {"sum": {"field": f"summary.{name}"}} for name in ("shots", "duration_s")}
        with self._cluster.client() as client:
            found = client.search(index=self._cluster.videos, body={"size": 0, "track_total_hits": True, "aggs": sums})
        totals = {name: _whole(found)["aggregations"][name]["value"] for name in sums}
        return Counts(videos=found["hits"]["total"]["value"], **totals)

    def _search(self, query: Json, limit: int, offset: int, **options: object) -> list[Json]:
        body = {"query": query, "size": limit, "from": offset, "_source": {"excludes": ["line"]}, **options}
        with self._cluster.client() as client:
            found = client.search(index=self._cluster.shots, body=body | {"track_total_hits": False})
        return list(_whole(found)["hits"]["hits"])

    def _records(self, keys: Sequence[str]) -> list[Json]:
        self._cluster.check()
        with self._cluster.client() as client:
            found = client.mget(index=self._cluster.videos, body={"ids": list(map(layout.digest, keys))})
        return [record["_source"] for record in found["docs"] if record.get("found")]

    def _record(self, video: IndexedVideo, stamp: str) -> Json:
        source = {"key": video.key, "stamp": stamp, "summary": video.summary.model_dump()}
        return {"_index": self._cluster.videos, "_id": layout.digest(video.key), "_source": source}

    def _blanking(self, key: str) -> Json:
        return {"_op_type": "update", "_index": self._cluster.videos, "_id": layout.digest(key), "doc": {"stamp": ""}}

    def _shot(self, video: IndexedVideo, entry: Entry, graph: bool) -> Json:
        source = entry.document.model_dump() | {"line": line(entry.document), "revision": _revision(video)}
        if entry.vector is not None:
            source["vector"] = entry.vector.tolist() if graph else base64.b64encode(entry.vector.tobytes()).decode()
        return {"_index": self._cluster.shots, "_id": entry.document.id, "_source": source}

    def _sweep(self, keys: list[str], spare: list[str]) -> None:
        """Delete these videos' shots, but for those of the revisions just written."""
        stale = {"bool": {"filter": {"terms": {"key": keys}}, "must_not": {"terms": {"revision": spare}}}}
        with self._cluster.client() as client:
            client.indices.refresh(index=self._cluster.shots)  # a query sees no others
            client.delete_by_query(index=self._cluster.shots, body={"query": stale}, conflicts="proceed", refresh=True)

    def _vouch(self, videos: list[IndexedVideo], blanked: dict[str, Json]) -> None:
        """Where another process wrote the same video meanwhile, its shots may be a mixture, so it stays due."""
        raced: dict[str, str] = {}
        self._bulk([(video.key, self._record(video, video.stamp) | blanked[video.key]) for video in videos], raced)
        self._bulk([(video.key, self._record(video, "")) for video in videos if video.key in raced], {})

    def _bulk(self, actions: list[tuple[str, Json]], refused: dict[str, str]) -> dict[str, Json]:
        """Each action comes with its video's key. Returns, by key, the condition that nobody has written since."""
        keys = {action["_id"]: key for key, action in actions}
        written = {}
        with self._cluster.client() as client:
            for done, item in helpers.streaming_bulk(
                client,
                (action for _, action in actions),
                max_chunk_bytes=BULK_BYTES,
                raise_on_error=False,
                max_retries=3,
            ):
                (answer,) = item.values()
                key = keys[answer["_id"]]
                if done:
                    written[key] = {"if_seq_no": answer.get("_seq_no"), "if_primary_term": answer.get("_primary_term")}
                elif answer["status"] != 404:
                    refused.setdefault(key, f"OpenSearch refused {answer['_id']}: {_reason(answer['error'])}")
        return written


def _revision(video: IndexedVideo) -> str:
    return layout.digest(f"{video.stamp}\0{video.key}")


def _under(prefix: str) -> Json:
    return {"prefix": {"key": prefix}} if prefix else {"match_all": {}}


def _holding(phrase: Phrase) -> Json:
    return {"match_phrase": {"line": " ".join(phrase)}}


def _earned(clause: Clause) -> Json:
    each = [{"constant_score": {"filter": _holding(phrase), "boost": its}} for phrase, its in clause.weights.items()]
    return {"dis_max": {"queries": each}} if each else {"match_none": {}}


def _likeness(vector: Vector, floor: float, allowed: Json, graph: bool) -> Json:
    if graph:
        among = {"knn": {"vector": {"vector": vector.tolist(), "k": NEAREST, "filter": {"bool": allowed}}}}
        return {"script_score": {"query": among, "script": {"source": GRAPH_LIKENESS, "params": {"floor": floor}}}}
    values = {"vector": vector.tolist(), "length": float(np.linalg.norm(vector)), "floor": floor}
    script = {"source": SCANNED_LIKENESS, "params": values}
    return {"script_score": {"query": {"exists": {"field": "vector"}}, "script": script}}


def _entry(hit: Json) -> Entry:
    stored = hit["_source"].get("vector")
    vector = np.frombuffer(base64.b64decode(stored), np.int8) if isinstance(stored, str) else stored
    return Entry(Document(**hit["_source"]), None if vector is None else np.asarray(vector, np.int8))


def _whole(answer: Json) -> Json:
    """OpenSearch answers 200 with what some shards found, even if others failed."""
    failures: Iterable[Json] = [answer["error"]] if "error" in answer else answer["_shards"].get("failures", [])
    for failure in failures:
        raise StoreError(f"OpenSearch failed to search: {failure}")
    return answer


def _reason(error: Json) -> str:
    return f"{error.get('reason') or error.get('type')}"[:300]
