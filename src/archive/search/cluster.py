"""Connects to OpenSearch and manages two indexes there: one of shots, and one of the videos that they came from."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import boto3
import opensearchpy
from botocore.exceptions import BotoCoreError, ClientError

from archive.errors import InvalidInput, StoreError, UnsafeOperation
from archive.search.backend import INDEX_VERSION, IndexLost, IndexOutdated

DEFAULT_NAME = "shotscribe"
TIMEOUT_S = 120
KNN_WIDTH = 768  # the widest encoder's; a narrower vector is padded with zeros

Json = dict[str, Any]

_KEYWORD, _TEXT, _NUMBER = {"type": "keyword"}, {"type": "text"}, {"type": "double"}
SHOT_FIELDS: Json = {
    **dict.fromkeys(("id", "key", "nfc_key", "revision", "encoder", "attributes"), _KEYWORD),
    **dict.fromkeys(("start_s", "end_s", "doubt"), _NUMBER),
    "number": {"type": "integer"},
    "line": {"type": "text", "analyzer": "whitespace", "norms": False},
    "vectors": {"type": "binary", "doc_values": True},  # the keyframes', one after another
    # Only for people's own queries and dashboards.
    **dict.fromkeys(("scene", "caption", "other_captions", "note", "speech", "screen_text", "title"), _TEXT),
    **dict.fromkeys(("other_titles", "descriptions"), _TEXT),
    **dict.fromkeys(("colour", "motion", "size"), _KEYWORD),
    "corrected": {"type": "boolean"},
    "tags": _KEYWORD,
    "labels": _KEYWORD | {"ignore_above": 1024},
    "concepts": {"properties": {"label": _KEYWORD}},
}
VIDEO_FIELDS: Json = {
    "encoder": _KEYWORD,
    "nfc_key": _KEYWORD,
    "summary": {"properties": {"duration_s": _NUMBER, "shots": {"type": "integer"}}},
}
# By default, expunging passes over a segment in which under a tenth of the documents are deleted.
ERASURE_SETTINGS: Json = {"merge.policy.expunge_deletes_allowed": 0}
KNN_VECTOR: Json = {
    "type": "knn_vector",
    "dimension": KNN_WIDTH,
    "data_type": "byte",
    "method": {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"},
}

# A domain's endpoint, such as search-films-abc.eu-west-1.es.amazonaws.com; those on .aos. are dual-stack.
_AMAZON_DOMAIN = re.compile(
    r".+\.(?:([a-z0-9-]+)\.es\.amazonaws\.com(?:\.cn)?|aos\.([a-z0-9-]+)\.on\.(?:aws|amazonwebservices\.com\.cn))"
)
_AMAZON_SERVERLESS = re.compile(r".+\.aoss(?:-fips)?\.(?:amazonaws\.com(?:\.cn)?|[a-z0-9-]+\.on\.aws)")

logging.getLogger("opensearch").setLevel(logging.ERROR)  # it logs a traceback with each error that it also raises


@dataclass(frozen=True)
class Address:
    """A parsed OpenSearch URL. Its string form has no password."""

    server: str
    name: str
    uses_knn: bool  # whether a new index should use the k-NN plugin
    credentials: tuple[str, str] | None = field(repr=False)
    aws_region: str | None = None  # set where requests are signed with AWS credentials

    @classmethod
    def parse(cls, url: str) -> "Address":
        """Parse a URL, or raise `InvalidInput`.

        The password is taken out first, so it may hold any character and no error message can quote a part of it.
        """
        scheme, _, rest = url.partition("://")
        login, _, location = rest.rpartition("@")
        user, _, password = login.partition(":")
        with suppress(ValueError):
            parts = urlsplit(f"{scheme}://{location}")
            folder, _, name = parts.path.rstrip("/").rpartition("/")
            options = dict(parse_qsl(parts.query, keep_blank_values=True))
            is_valid = re.fullmatch(r"([a-z0-9][a-z0-9._-]*)?", name) and not options.get("knn")
            if (
                is_valid
                and options.keys() <= {"knn", "aws_region"}
                and parts.scheme in ("http", "https")
                and parts.hostname
            ):
                port = "" if parts.port else ":443" if parts.scheme == "https" else ":80"
                credentials = (unquote(user), unquote(password)) if login else None
                server = f"{parts.scheme}://{parts.netloc}{port}{folder}"
                region = options.get("aws_region") or _amazon_region(parts.hostname)
                return cls(server, name or DEFAULT_NAME, "knn" in options, credentials, None if login else region)
        raise InvalidInput(
            "give OpenSearch's address as http[s]://[user:password@]host:port[/lower-case-name][?knn&aws_region=REGION]"
            ", or PostgreSQL's as postgresql://[user:password@]host[:port]/database"
        )

    def __str__(self) -> str:
        return f"{self.server}/{self.name}"


def _amazon_region(host: str) -> str | None:
    """Return the region of an Amazon OpenSearch Service domain, or None for any other host."""
    if _AMAZON_SERVERLESS.fullmatch(host):
        raise InvalidInput(
            "OpenSearch Serverless lacks the refresh, scroll and delete-by-query operations that keep the index up to "
            "date. Use an Amazon OpenSearch Service domain"
        )
    domain = _AMAZON_DOMAIN.fullmatch(host)
    return domain[1] or domain[2] if domain else None


def _authentication(address: Address) -> object:
    """Return the client's `http_auth`: a user and password, a SigV4 signer whose credentials renew, or None."""
    if not address.aws_region:
        return address.credentials
    try:
        credentials = boto3.Session().get_credentials()
    except (BotoCoreError, ClientError) as error:
        raise StoreError(f"can't sign requests to {address}: {error}") from error
    if credentials is None:  # a domain that is open to its VPC takes unsigned requests
        return None
    return opensearchpy.Urllib3AWSV4SignerAuth(credentials, address.aws_region, "es")


class Cluster:
    """The OpenSearch client, and the names and version checks of the two indexes."""

    def __init__(self, url: str, root: str) -> None:
        self.address = Address.parse(url)
        self.shots, self.videos = self.address.name, f"{self.address.name}-videos"
        self._metadata = {"format": INDEX_VERSION, "root": root}
        self._client = opensearchpy.OpenSearch(
            self.address.server, http_auth=_authentication(self.address), timeout=TIMEOUT_S, pool_maxsize=16
        )

    @contextmanager
    def client(self) -> Iterator[opensearchpy.OpenSearch]:
        """Yield the client, and turn its errors into `StoreError`."""
        try:
            yield self._client
        except opensearchpy.ConnectionError as error:
            raise StoreError(f"can't reach OpenSearch at {self.address}: {error.error}") from error
        except (opensearchpy.AuthenticationException, opensearchpy.AuthorizationException) as error:
            who = "these AWS credentials, or their absence" if self.address.aws_region else "this user or password"
            raise StoreError(f"OpenSearch at {self.address} refuses {who}") from error
        except opensearchpy.OpenSearchException as error:
            if isinstance(error, opensearchpy.NotFoundError) and error.error == "index_not_found_exception":
                raise IndexLost(f"{self.address} was deleted while in use: run `shotscribe index`") from error
            raise StoreError(f"OpenSearch at {self.address} answered: {str(error)[:500]}") from error

    def check(self, *, writing: bool = False) -> bool:
        """Return whether the index uses the k-NN plugin. Raises `IndexLost` unless both indexes are current."""
        metadata_by_index = self._read_metadata(writing)
        if not self._are_current(metadata_by_index):
            lost = IndexOutdated if len(metadata_by_index) == 2 else IndexLost
            raise lost(f"{self.address} is missing or of an earlier version: run `shotscribe index`")
        return bool(metadata_by_index[self.shots]["graph"])

    def ensure(self) -> None:
        """Create both indexes, replacing any of an earlier version."""
        metadata_by_index = self._read_metadata(writing=True)
        uses_knn = self.address.uses_knn
        if self._are_current(metadata_by_index):
            if uses_knn and not metadata_by_index[self.shots]["graph"]:
                raise UnsafeOperation(
                    f"{self.address} was made without ?knn: delete it, or give the address another name"
                )
            return
        with self.client() as client:
            for name in sorted(metadata_by_index, reverse=True):  # videos first, so no stamp outlives its shots
                client.indices.delete(index=name, ignore=404)
            graph_fields = {"mean_vector": KNN_VECTOR} if uses_knn else {}
            self._create(self.shots, SHOT_FIELDS | graph_fields, uses_knn=uses_knn)
            self._create(self.videos, VIDEO_FIELDS)

    def mark_built(self) -> None:
        """Note in the videos' index that it is complete. If either index is lost, both are made anew."""
        self.check(writing=True)
        metadata = self._metadata | {"graph": False, "built": True}
        with self.client() as client:
            client.indices.put_mapping(index=self.videos, body={"_meta": {"shotscribe": metadata}})

    def is_built(self) -> bool:
        metadata_by_index = self._read_metadata(writing=False)
        return self._are_current(metadata_by_index) and "built" in metadata_by_index[self.videos]

    def _create(self, name: str, fields: Json, *, uses_knn: bool = False) -> None:
        mappings = {
            "_meta": {"shotscribe": self._metadata | {"graph": uses_knn}},
            "dynamic": False,
            "properties": fields,
        }
        settings = ERASURE_SETTINGS | ({"knn": True} if uses_knn else {})
        try:
            self._client.indices.create(index=name, body={"settings": settings, "mappings": mappings})
        except opensearchpy.RequestError as error:
            if error.error != "resource_already_exists_exception":  # another process created it first
                raise

    def _are_current(self, metadata_by_index: dict[str, Json]) -> bool:
        return [metadata["format"] for metadata in metadata_by_index.values()] == [INDEX_VERSION] * 2

    def _read_metadata(self, writing: bool) -> dict[str, Json]:
        """Return the `_meta` of each existing index. Raises `UnsafeOperation` for an index that isn't ours to use."""
        with self.client() as client:
            found = client.indices.get_mapping(index=[self.shots, self.videos], ignore_unavailable=True)
        if not isinstance(found, dict):
            raise StoreError(f"{self.address.server} is no OpenSearch server")
        metadata_by_index = {name: self._metadata_in(index["mappings"]) for name, index in found.items()}
        advice = f"End the address with another name, as in {self.address.server}/other"
        for name, metadata in metadata_by_index.items():
            if not metadata or name not in (self.shots, self.videos):
                raise UnsafeOperation(
                    f"the index {name} was not made by `shotscribe index`, and is left alone. {advice}"
                )
            if metadata["format"] > INDEX_VERSION:
                raise UnsafeOperation(f"the index {name} was made by a later release. {advice}")
            if writing and metadata["root"] != self._metadata["root"]:
                raise UnsafeOperation(
                    f"the index {name} is of {metadata['root']}, not of {self._metadata['root']}. {advice}"
                )
        return metadata_by_index

    def _metadata_in(self, mappings: Json) -> Json:
        """A write to an index that has just been deleted makes it again, with our fields and no `_meta`."""
        if "_meta" not in mappings and "nfc_key" in mappings.get("properties", {}):
            return self._metadata | {"format": 0}
        return dict(mappings.get("_meta", {}).get("shotscribe", {}))
