"""A pair of indexes on an OpenSearch cluster: one of shots, and one that says which videos they came from."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

import opensearchpy

from archive.errors import InvalidInput, Refused, StoreError
from archive.search.backend import FORMAT, IndexLost
from archive.search.embeddings import WIDTH

DEFAULT_NAME = "shotscribe"
TIMEOUT_S = 120

Json = dict[str, Any]

_KEYWORD, _TEXT, _NUMBER = {"type": "keyword"}, {"type": "text"}, {"type": "double"}
SHOT_FIELDS: Json = {
    **dict.fromkeys(("id", "key", "revision"), _KEYWORD),
    **dict.fromkeys(("start_s", "end_s", "doubt"), _NUMBER),
    "number": {"type": "integer"},
    "line": {"type": "text", "analyzer": "whitespace", "norms": False},
    # Only for people's own queries and dashboards.
    **dict.fromkeys(("scene", "caption", "other_captions", "note", "speech", "screen_text"), _TEXT),
    "corrected": {"type": "boolean"},
    "tags": _KEYWORD,
    "concepts": {"properties": {"label": _KEYWORD}},
}
VIDEO_FIELDS: Json = {"summary": {"properties": {"duration_s": _NUMBER, "shots": {"type": "integer"}}}}
GRAPH_VECTOR: Json = {
    "type": "knn_vector",
    "dimension": WIDTH,
    "data_type": "byte",
    "method": {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"},
}
PLAIN_VECTOR: Json = {"type": "binary", "doc_values": True}

logging.getLogger("opensearch").setLevel(logging.ERROR)  # it logs a traceback with each error that it also raises


@dataclass(frozen=True)
class Address:
    server: str
    name: str
    graph: bool  # whether an index that is made should use the k-NN plugin
    credentials: tuple[str, str] | None = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Address":
        """The password is taken out first and may hold any character, so that no message can quote a part of it."""
        scheme, _, rest = url.partition("://")
        login, _, place = rest.rpartition("@")
        user, _, password = login.partition(":")
        with suppress(ValueError):
            parts = urlsplit(f"{scheme}://{place}")
            folder, _, name = parts.path.rstrip("/").rpartition("/")
            sound = re.fullmatch(r"([a-z0-9][a-z0-9._-]*)?", name) and parts.query in ("", "knn")
            if sound and parts.scheme in ("http", "https") and parts.hostname:
                port = "" if parts.port else ":443" if parts.scheme == "https" else ":80"
                credentials = (unquote(user), unquote(password)) if login else None
                server = f"{parts.scheme}://{parts.netloc}{port}{folder}"
                return cls(server, name or DEFAULT_NAME, bool(parts.query), credentials)
        raise InvalidInput("give OpenSearch's address as http[s]://[user:password@]host:port[/lower-case-name][?knn]")

    def __str__(self) -> str:
        return f"{self.server}/{self.name}"


class Cluster:
    def __init__(self, url: str, encoder: str, root: str) -> None:
        self.address = Address.parse(url)
        self.shots, self.videos = self.address.name, f"{self.address.name}-videos"
        self._label = {"format": FORMAT, "encoder": encoder, "root": root}
        self._client = opensearchpy.OpenSearch(
            self.address.server, http_auth=self.address.credentials, timeout=TIMEOUT_S, pool_maxsize=16
        )

    @contextmanager
    def client(self) -> Iterator[opensearchpy.OpenSearch]:
        try:
            yield self._client
        except opensearchpy.ConnectionError as error:
            raise StoreError(f"can't reach OpenSearch at {self.address}: {error.error}") from error
        except (opensearchpy.AuthenticationException, opensearchpy.AuthorizationException) as error:
            raise StoreError(f"OpenSearch at {self.address} refuses this user or password") from error
        except opensearchpy.OpenSearchException as error:
            raise StoreError(f"OpenSearch at {self.address} answered: {str(error)[:500]}") from error

    def check(self, *, writing: bool = False) -> bool:
        """Whether the vectors are in a graph. Raises `IndexLost` unless both indexes are there and of this version."""
        labels = self._labels(writing)
        if not self._are_current(labels):
            raise IndexLost(f"{self.address} is missing or of an earlier version: run `shotscribe index --opensearch`")
        return bool(labels[self.shots]["graph"])

    def ensure(self) -> None:
        labels = self._labels(writing=True)
        graph = self.address.graph
        if self._are_current(labels):
            if graph and not labels[self.shots]["graph"]:
                raise Refused(f"{self.address} was made without ?knn: delete it, or give the address another name")
            return
        with self.client() as client:
            for name in sorted(labels, reverse=True):  # the videos first, as their stamps vouch for the shots
                client.indices.delete(index=name, ignore=404)
            self._create(self.shots, SHOT_FIELDS | {"vector": GRAPH_VECTOR if graph else PLAIN_VECTOR}, graph=graph)
            self._create(self.videos, VIDEO_FIELDS)

    def _create(self, name: str, fields: Json, *, graph: bool = False) -> None:
        mappings = {"_meta": {"shotscribe": self._label | {"graph": graph}}, "dynamic": False, "properties": fields}
        try:
            self._client.indices.create(
                index=name, body={"settings": {"knn": True} if graph else {}, "mappings": mappings}
            )
        except opensearchpy.RequestError as error:
            if error.error != "resource_already_exists_exception":  # another process was sooner
                raise

    def _are_current(self, labels: dict[str, Json]) -> bool:
        versions = [(label["format"], label["encoder"]) for label in labels.values()]
        return versions == [(FORMAT, self._label["encoder"])] * 2

    def _labels(self, writing: bool) -> dict[str, Json]:
        """Of the indexes that exist. Refuses those that aren't ours to use."""
        with self.client() as client:
            found = client.indices.get_mapping(index=[self.shots, self.videos], ignore_unavailable=True)
        if not isinstance(found, dict):
            raise StoreError(f"{self.address.server} is no OpenSearch server")
        labels = {name: index["mappings"].get("_meta", {}).get("shotscribe") for name, index in found.items()}
        advice = f"End the address with another name, as in {self.address.server}/other"
        for name, label in labels.items():
            if not label or name not in (self.shots, self.videos):
                raise Refused(f"the index {name} was not made by `shotscribe index`, and is left alone. {advice}")
            if label["format"] > FORMAT:
                raise Refused(f"the index {name} was made by a later release. {advice}")
            if writing and label["root"] != self._label["root"]:
                raise Refused(f"the index {name} is of {label['root']}, not of {self._label['root']}. {advice}")
        return labels
