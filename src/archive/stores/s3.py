"""A prefix of an S3 bucket as a store. Endpoint, region and credentials are boto3's own settings."""

import errno
import mimetypes
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import boto3
import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.utils import parse_timestamp
from urllib3.exceptions import HTTPError

from archive.errors import ColdStorage, Conflict, StoreError, Unusable
from archive.parallel import THREADS, in_parallel
from archive.stores.base import Blob, Entry, Store

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

PAGE_KEYS = 1000
PART_BYTES = 32 << 20
PART_TRIES = 3
CHUNK_BYTES = 1 << 20
LAST_CHARACTER = "\U0010ffff"

# Give up well within a lease. Callers know better than boto3 how long to keep trying.
CLIENT_CONFIG = Config(
    connect_timeout=5,
    read_timeout=15,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=3 * THREADS,
)


class _Missing(Conflict):
    pass


class _Denied(StoreError):
    pass


class S3Store:
    def __init__(self, bucket: str, prefix: str = "") -> None:
        self.bucket = bucket
        self.prefix = prefix.rstrip("/") + "/" if prefix.rstrip("/") else ""
        try:
            self.client: S3Client = _session().client("s3", config=CLIENT_CONFIG)
        except (BotoCoreError, ValueError) as error:
            raise StoreError(f"{self.uri()}: {error}. Check the AWS_* settings") from error

    def uri(self, key: str = "") -> str:
        return f"s3://{self.bucket}/{self.prefix}{key}"

    def list(self, prefix: str = "", *, skip: Store | None = None) -> Iterator[Entry]:
        inside = isinstance(skip, S3Store) and skip.uri().startswith(self.uri())
        skipped = skip.uri().removeprefix(self.uri()) if skip and inside else None
        position: dict[str, Any] = {}
        while True:
            with self._faults(prefix):
                page = self.client.list_objects_v2(
                    Bucket=self.bucket, Prefix=self.prefix + prefix, MaxKeys=PAGE_KEYS, **position
                )
            key = ""
            for item in page.get("Contents", []):
                key = item["Key"].removeprefix(self.prefix)
                if key and not key.endswith("/") and not (skipped and key.startswith(skipped)):
                    yield Entry(key, item["ETag"].strip('"'), item["Size"], item["LastModified"].timestamp())
            if not page["IsTruncated"]:
                return
            position = {"ContinuationToken": page["NextContinuationToken"]}
            if skipped and key.startswith(skipped) and not key.startswith(skipped + LAST_CHARACTER):
                position = {"StartAfter": self.prefix + skipped + LAST_CHARACTER}  # past millions of keyframes

    def stat(self, key: str) -> Entry | None:
        try:
            with self._faults(key):
                head = self.client.head_object(**self._object(key))
        except _Missing:
            return None
        except _Denied:  # HEAD never says why. If listing works, it is this one object and not the credentials.
            return next((entry for entry in self.list(key) if entry.key == key), None)
        return Entry(key, head["ETag"].strip('"'), head["ContentLength"], head["LastModified"].timestamp())

    def read(self, key: str) -> Blob | None:
        with suppress(_Missing), self._faults(key):
            response = self.client.get_object(**self._object(key))
            now = parsedate_to_datetime(response["ResponseMetadata"]["HTTPHeaders"]["date"])
            age_s = (now - response["LastModified"]).total_seconds()
            if version := response.get("ETag", "").strip('"'):  # SeaweedFS answers for a folder too, but gives none
                return Blob(response["Body"].read(), version, age_s)
        return None

    def write(self, key: str, data: bytes) -> None:
        self._put(key, data, {})

    def swap(self, key: str, data: bytes, *, expected: str | None) -> None:
        self._put(key, data, {"IfNoneMatch": "*"} if expected is None else {"IfMatch": f'"{expected}"'})

    def delete(self, key: str) -> None:
        with suppress(_Missing), self._faults(key):
            self.client.delete_object(**self._object(key))

    def fetch(self, entry: Entry, folder: Path, check: Callable[[], None] = lambda: None) -> Path:
        """In parts side by side, each read with If-Match, which boto3's own downloader can't send."""
        if shutil.disk_usage(folder).free < entry.size:
            raise OSError(errno.ENOSPC, f"No room for a download of {entry.size:,} bytes", str(folder))
        path = folder / f"source{Path(entry.key).suffix[:16]}"  # FFmpeg tells some formats by their extension
        try:
            with path.open("wb") as file:
                in_parallel(partial(self._fetch_part, entry, file.fileno(), check), range(0, entry.size, PART_BYTES))
        except _Denied as error:
            raise Unusable(f"the store denies reading it ({error})") from error
        return path

    def is_settled(self, entry: Entry, quiet_s: float) -> bool:
        return True  # an upload shows only once it is whole

    def _fetch_part(self, entry: Entry, descriptor: int, check: Callable[[], None], start: int) -> None:
        offset, end = start, min(start + PART_BYTES, entry.size)
        for tries_left in reversed(range(PART_TRIES)):
            try:
                for chunk in self._stream(entry, offset, end):
                    check()
                    while chunk:  # a disk that is filling up takes only part
                        written = os.pwrite(descriptor, chunk, offset)
                        chunk, offset = chunk[written:], offset + written
                return
            except StoreError:
                if not tries_left:
                    raise
                check()

    def _stream(self, entry: Entry, start: int, end: int) -> Iterator[bytes]:
        with self._faults(entry.key):
            response = self.client.get_object(
                **self._object(entry.key), IfMatch=f'"{entry.version}"', Range=f"bytes={start}-{end - 1}"
            )
            yield from response["Body"].iter_chunks(CHUNK_BYTES)

    def _put(self, key: str, data: bytes, condition: dict[str, Any]) -> None:
        content_type, encoding = mimetypes.guess_type(key)
        if encoding or not content_type:
            content_type = "application/octet-stream"
        with self._faults(key):
            self.client.put_object(**self._object(key), Body=data, ContentType=content_type, **condition)

    def _object(self, key: str) -> dict[str, Any]:
        return {"Bucket": self.bucket, "Key": self.prefix + key}

    @contextmanager
    def _faults(self, key: str) -> Iterator[None]:
        try:
            yield
        except ClientError as error:
            raise _translate(error, self.uri(key)) from error
        except (BotoCoreError, HTTPError) as error:
            raise StoreError(f"{self.uri(key)}: {error}") from error


def _session() -> boto3.Session:
    """One that parses ISO dates directly: botocore's general parser takes about half of a listing's time."""
    core = botocore.session.get_session()
    core.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_parse_date)
    return boto3.Session(botocore_session=core)


def _parse_date(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except (TypeError, ValueError):  # headers, and the answers of credential services, have other forms
        return parse_timestamp(text)


def _translate(error: ClientError, uri: str) -> Exception:
    code = error.response.get("Error", {}).get("Code", "")
    match code:
        case "NoSuchKey" | "404":
            return _Missing(f"{uri} is not there")
        case "PreconditionFailed" | "ConditionalRequestConflict" | "InvalidRange" | "409" | "412":
            return Conflict(f"{uri} was changed by somebody else")
        case "InvalidObjectState":
            return ColdStorage("it is in cold storage; restore it, then run `shotscribe retry`")
        case "KeyTooLongError":
            return Unusable(f"the name {uri} is too long for this store")
        case "AccessDenied" | "InvalidRequest" | "KMS.DisabledException" | "KMS.NotFoundException" | "400" | "403":
            return _Denied(f"{uri}: {error}")
        case _:
            return StoreError(f"{uri}: {error}")
