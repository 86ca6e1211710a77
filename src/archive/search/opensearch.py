"""The OpenSearch backend, for large archives. A script compares vectors: all, or those that the k-NN plugin picks."""

import base64
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from opensearchpy import helpers

from archive import layout
from archive.errors import StoreError
from archive.search.backend import MAX_COUNTED_STRINGS, IndexedShot, IndexedVideo, SearchPlan
from archive.search.channels import Phrase, term_line
from archive.search.cluster import Cluster, Json
from archive.search.documents import Document
from archive.search.embeddings import mean_vector
from archive.search.filters import attribute_strings
from archive.search.opensearch_queries import key_queries, padded, phrase_query, plan_query, review_query
from archive.search.results import IndexCounts, VideoSummary
from archive.search.review import ReviewPlan
from archive.stores.names import compose

TIE_BREAKERS = ["nfc_key", "key", "number"]
MIN_SCORE = 1e-6
MAX_BULK_BYTES = 5 << 20
MAX_ENCODERS = 100


class OpenSearchBackend:
    """A `Backend` on an OpenSearch cluster."""

    def __init__(self, url: str, root: str) -> None:
        self._cluster = Cluster(url, root)

    def stamps(self) -> dict[str, str]:
        self._cluster.ensure()
        with self._cluster.client() as client:
            client.indices.refresh(index=self._cluster.videos)
            found = helpers.scan(client, {"_source": ["key", "stamp"]}, index=self._cluster.videos)
            return {video["_source"]["key"]: video["_source"]["stamp"] for video in found}

    def stamp(self, key: str) -> str | None:
        return next((record["stamp"] for record in self._video_records([key])), None)

    def write(self, videos: Sequence[IndexedVideo], removed_keys: Sequence[str]) -> dict[str, str]:
        """Replace and remove videos. OpenSearch has no transactions, so a stamp is blank while its shots change."""
        uses_knn = self._cluster.check(writing=True)
        refused: dict[str, str] = {}
        cleared = self._bulk([(video.key, self._video_action(video, "")) for video in videos], refused)
        cleared |= self._bulk([(key, self._stamp_action(key, "")) for key in removed_keys], refused)
        videos, removed_keys = (
            [video for video in videos if video.key in cleared],
            [key for key in removed_keys if key in cleared],
        )
        self._bulk([(v.key, self._shot_action(v, entry, uses_knn)) for v in videos for entry in v.entries], refused)
        self._delete_stale_shots(
            [*removed_keys, *(video.key for video in videos)], keep_revisions=[_revision(video) for video in videos]
        )
        self._commit_stamps([video for video in videos if video.key not in refused], cleared)
        self._bulk([(key, self._stamp_action(key, "") | {"_op_type": "delete"}) for key in removed_keys], refused)
        with self._cluster.client() as client:
            client.indices.refresh(index=self._cluster.videos)
        self._cluster.check()  # the writes would have made a deleted index again, without complaint
        return refused

    def amend(self, key: str, expected_stamp: str, stamp: str, documents: Sequence[Document]) -> bool:
        """The stamp is blank meanwhile, and stays so if a shot is refused or another process writes the video."""
        self._cluster.check(writing=True)
        with self._cluster.client() as client:
            record = client.get(index=self._cluster.videos, id=layout.digest(key), ignore=404)
        if not record.get("found") or record["_source"]["stamp"] != expected_stamp:
            return False
        if not (cleared := self._bulk([(key, self._stamp_action(key, "") | _unless_written_since(record))], {})):
            return False
        refused: dict[str, str] = {}
        self._bulk([(key, self._document_action(document)) for document in documents], refused)
        with self._cluster.client() as client:
            client.indices.refresh(index=self._cluster.shots)
        if not refused and self._bulk([(key, self._stamp_action(key, stamp) | cleared[key])], {}):
            return True
        self._bulk([(key, self._stamp_action(key, ""))], {})
        return False

    def erase(self, key: str) -> None:
        """Remove a video, and have the server rewrite the segments that hold deleted shots, in its own time."""
        if refused := self.write([], [key]):
            raise StoreError(refused[key])
        both = [self._cluster.shots, self._cluster.videos]
        with self._cluster.client() as client:
            client.indices.flush(index=both)  # empties the transaction log
            client.indices.forcemerge(index=both, only_expunge_deletes=True, wait_for_completion=False)

    def finish_update(self, erasures: Callable[[], str]) -> None:
        """Nothing is due. All machines share this index, so `erase` has reached it."""

    def mark_built(self) -> None:
        self._cluster.mark_built()

    def is_built(self) -> bool:
        return self._cluster.is_built()

    def document_frequencies(self, groups: Sequence[Sequence[Phrase]]) -> tuple[int, list[int]]:
        self._cluster.check()
        queries = [{"match_all": {}}, *({"bool": {"should": list(map(phrase_query, group))}} for group in groups)]
        requests = [part for query in queries for part in ({}, {"size": 0, "track_total_hits": True, "query": query})]
        with self._cluster.client() as client:
            answers = client.msearch(index=self._cluster.shots, body=requests)["responses"]
        shots, *counts = (_check_shards(answer)["hits"]["total"]["value"] for answer in answers)
        return shots, counts

    def encoders(self) -> set[str]:
        self._cluster.check()
        names = {"names": {"terms": {"field": "encoder", "size": MAX_ENCODERS}}}
        with self._cluster.client() as client:
            found = client.search(index=self._cluster.videos, body={"size": 0, "aggs": names})
        return {bucket["key"] for bucket in _check_shards(found)["aggregations"]["names"]["buckets"]} - {""}

    def top_hits(self, plan: SearchPlan, limit: int) -> list[tuple[float, IndexedShot]]:
        query = plan_query(plan, self._cluster.check())
        found = self._search(query, limit, 0, sort=["_score", *TIE_BREAKERS], min_score=MIN_SCORE)
        return [(hit["sort"][0], _entry(hit)) for hit in found]

    def count_attributes(self, plan: SearchPlan, prefixes: Sequence[str]) -> dict[str, int]:
        strings = {"field": "attributes", "include": f"({'|'.join(prefixes)}).*", "size": MAX_COUNTED_STRINGS}
        body = {"size": 0, "query": plan_query(plan, self._cluster.check()), "min_score": MIN_SCORE}
        with self._cluster.client() as client:
            found = client.search(index=self._cluster.shots, body=body | {"aggs": {"strings": {"terms": strings}}})
        return {each["key"]: each["doc_count"] for each in _check_shards(found)["aggregations"]["strings"]["buckets"]}

    def shot_by_id(self, shot_id: str) -> IndexedShot | None:
        self._cluster.check()
        return next(map(_entry, self._search({"term": {"id": shot_id}}, 1, 0)), None)

    def most_uncertain(self, plan: ReviewPlan, limit: int, offset: int) -> list[Document]:
        self._cluster.check()
        order: Json = {"sort": [{"doubt": "desc"}, *TIE_BREAKERS]}
        if after := plan.after:
            order["search_after"] = [after.doubt, compose(after.key), after.key, after.number]
        found = self._search(review_query(plan), offset + limit, 0, **order)  # `search_after` allows no offset
        return [_entry(hit).document for hit in found[offset:]]

    def summaries(self, keys: Sequence[str]) -> dict[str, VideoSummary]:
        return {record["key"]: VideoSummary(**record["summary"]) for record in self._video_records(keys)}

    def counts(self, excluded_keys: frozenset[str]) -> IndexCounts:
        self._cluster.check()
        sums = {name: {"sum": {"field": f"summary.{name}"}} for name in ("shots", "duration_s")}
        body = {"size": 0, "track_total_hits": True, "query": {"bool": {"must_not": key_queries(excluded_keys)}}}
        with self._cluster.client() as client:
            found = client.search(index=self._cluster.videos, body=body | {"aggs": sums})
        totals = {name: _check_shards(found)["aggregations"][name]["value"] for name in sums}
        return IndexCounts(videos=found["hits"]["total"]["value"], **totals)

    def _search(self, query: Json, limit: int, offset: int, **options: object) -> list[Json]:
        body = {
            "query": query,
            "size": limit,
            "from": offset,
            "_source": {"excludes": ["line", "mean_vector", "attributes"]},
            **options,
        }
        with self._cluster.client() as client:
            found = client.search(index=self._cluster.shots, body=body | {"track_total_hits": False})
        return list(_check_shards(found)["hits"]["hits"])

    def _video_records(self, keys: Sequence[str]) -> list[Json]:
        self._cluster.check()
        with self._cluster.client() as client:
            found = client.mget(index=self._cluster.videos, body={"ids": list(map(layout.digest, keys))})
        return [record["_source"] for record in found["docs"] if record.get("found")]

    def _video_action(self, video: IndexedVideo, stamp: str) -> Json:
        source = {"key": video.key, "stamp": stamp, "encoder": video.encoder, "summary": video.summary.model_dump()}
        source |= {"nfc_key": compose(video.key)}
        return {"_index": self._cluster.videos, "_id": layout.digest(video.key), "_source": source}

    def _stamp_action(self, key: str, stamp: str) -> Json:
        """Even an unchanged stamp is written, so that a process that is writing the video learns of this one."""
        change = {"doc": {"stamp": stamp}, "detect_noop": False}
        return {"_op_type": "update", "_index": self._cluster.videos, "_id": layout.digest(key), **change}

    def _document_action(self, document: Document) -> Json:
        change = {"doc": document.model_dump() | {"line": term_line(document)}}
        return {"_op_type": "update", "_index": self._cluster.shots, "_id": document.id, **change}

    def _shot_action(self, video: IndexedVideo, entry: IndexedShot, uses_knn: bool) -> Json:
        source = entry.document.model_dump() | {"line": term_line(entry.document), "revision": _revision(video)}
        attributes = [*attribute_strings(entry.document).values(), *video.attributes]
        source |= {"nfc_key": compose(video.key), "attributes": attributes}
        if entry.encoder:
            source |= {"encoder": entry.encoder, "vectors": base64.b64encode(entry.vectors.tobytes()).decode()}
            source |= {"mean_vector": padded(mean_vector(entry.vectors))} if uses_knn else {}
        return {"_index": self._cluster.shots, "_id": entry.document.id, "_source": source}

    def _delete_stale_shots(self, keys: list[str], keep_revisions: list[str]) -> None:
        """Delete these videos' shots, except those of the revisions just written."""
        stale = {"bool": {"filter": {"terms": {"key": keys}}, "must_not": {"terms": {"revision": keep_revisions}}}}
        with self._cluster.client() as client:
            client.indices.refresh(index=self._cluster.shots)  # a query sees no others
            client.delete_by_query(index=self._cluster.shots, body={"query": stale}, conflicts="proceed", refresh=True)

    def _commit_stamps(self, videos: list[IndexedVideo], cleared: dict[str, Json]) -> None:
        """Store the videos' stamps. One that another process wrote meanwhile stays blank, to be indexed again."""
        raced: dict[str, str] = {}
        self._bulk(
            [(video.key, self._video_action(video, video.stamp) | cleared[video.key]) for video in videos], raced
        )
        self._bulk([(video.key, self._video_action(video, "")) for video in videos if video.key in raced], {})

    def _bulk(self, actions: list[tuple[str, Json]], refused: dict[str, str]) -> dict[str, Json]:
        """Run bulk actions, each paired with its video's key, and add the failures to `refused`.

        Returns, by key, the `if_seq_no` and `if_primary_term` that make a later write conditional on no other writer.
        """
        keys = {action["_id"]: key for key, action in actions}
        written = {}
        with self._cluster.client() as client:
            for done, item in helpers.streaming_bulk(
                client,
                (action for _, action in actions),
                max_chunk_bytes=MAX_BULK_BYTES,
                raise_on_error=False,
                max_retries=3,
            ):
                (answer,) = item.values()
                key = keys[answer["_id"]]
                if done:
                    written[key] = _unless_written_since(answer)
                elif answer["status"] != 404:
                    refused.setdefault(key, f"OpenSearch refused {answer['_id']}: {_reason(answer['error'])}")
        return written


def _revision(video: IndexedVideo) -> str:
    return layout.digest(f"{video.stamp}\0{video.key}")


def _unless_written_since(answer: Json) -> Json:
    return {"if_seq_no": answer.get("_seq_no"), "if_primary_term": answer.get("_primary_term")}


def _entry(hit: Json) -> IndexedShot:
    source = hit["_source"]
    document = Document(**source)
    if "encoder" not in source:
        return IndexedShot(document)
    vectors = np.frombuffer(base64.b64decode(source["vectors"]), np.int8)
    return IndexedShot(document, source["encoder"], vectors.reshape(len(document.keyframes), -1))


def _check_shards(answer: Json) -> Json:
    """Return the response, or raise `StoreError` if a shard failed. OpenSearch answers 200 with partial results."""
    failures: Iterable[Json] = [answer["error"]] if "error" in answer else answer["_shards"].get("failures", [])
    for failure in failures:
        raise StoreError(f"OpenSearch failed to search: {failure}")
    return answer


def _reason(error: Json) -> str:
    return f"{error.get('reason') or error.get('type')}"[:300]
