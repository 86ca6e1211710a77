"""A prefix of an S3 bucket as a store. Endpoint, region and credentials are boto3's own settings."""

import errno
import mimetypes
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import boto3
import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.response import StreamingBody
from botocore.utils import parse_timestamp
from urllib3.exceptions import HTTPError

from archive.errors import ColdStorage, Conflict, Forbidden, StoreError, Unusable
from archive.parallel import THREADS, in_parallel
from archive.stores.base import CHUNK_BYTES, Blob, Entry, Store

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

PAGE_KEYS = 1000
PART_BYTES = 32 << 20
PART_TRIES = 3
MOST_PARTS = 10_000
SIGNED_FOR_S = 12 * 3600  # FFmpeg asks again at every seek, all through a long transcode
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


class _PastTheEnd(Conflict):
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
        except Forbidden:  # HEAD never says why. If listing works, it is this one object and not the credentials.
            return next((entry for entry in self.list(key) if entry.key == key), None)
        return Entry(key, head["ETag"].strip('"'), head["ContentLength"], head["LastModified"].timestamp())

    def read(self, key: str) -> Blob | None:
        with suppress(_Missing), self._faults(key):
            response = self.client.get_object(**self._inside(key))
            now = parsedate_to_datetime(response["ResponseMetadata"]["HTTPHeaders"]["date"])
            age_s = (now - response["LastModified"]).total_seconds()
            if version := response.get("ETag", "").strip('"'):  # SeaweedFS answers for a folder too, but gives none
                return Blob(response["Body"].read(), version, age_s)
        return None

    def write(self, key: str, data: bytes) -> None:
        self._put(key, data, {})

    def swap(self, key: str, data: bytes, *, expected: str | None) -> None:
        self._put(key, data, {"IfNoneMatch": "*"} if expected is None else {"IfMatch": f'"{expected}"'})

    def add(self, key: str, file: Path) -> None:
        self._inside(key)
        if self.stat(key):  # spares the upload; the condition on its last step is what decides
            raise Conflict(f"the name {key} is taken")
        if file.stat().st_size <= PART_BYTES:
            self.swap(key, file.read_bytes(), expected=None)
        else:
            self._add_in_parts(key, file)

    def stream(self, key: str, start: int = 0, end: int | None = None, *, version: str = "") -> Iterator[bytes]:
        request: dict[str, Any] = self._inside(key) | ({"IfMatch": f'"{version}"'} if version else {})
        if start or end is not None:
            request["Range"] = f"bytes={start}-{'' if end is None else max(end - 1, start)}"
        with suppress(_PastTheEnd), self._faults(key):
            response = self.client.get_object(**request)
            if not response.get("ETag", "").strip('"'):
                raise _Missing(f"{self.uri(key)} is not there")
            if end is None or start < end:
                return self._chunks(key, response["Body"])
            response["Body"].close()
        return iter(())

    def source(self, key: str) -> str:
        with self._faults(key):
            return self._signer.generate_presigned_url("get_object", self._inside(key), SIGNED_FOR_S)

    def delete(self, key: str) -> None:
        with suppress(_Missing), self._faults(key):
            self.client.delete_object(**self._inside(key))

    def fetch(self, entry: Entry, folder: Path, check: Callable[[], None] = lambda: None) -> Path:
        """In parts side by side, each read with If-Match, which boto3's own downloader can't send."""
        if shutil.disk_usage(folder).free < entry.size:
            raise OSError(errno.ENOSPC, f"No room for a download of {entry.size:,} bytes", str(folder))
        path = folder / f"source{Path(entry.key).suffix[:16]}"  # FFmpeg tells some formats by their extension
        try:
            with path.open("wb") as file:
                in_parallel(partial(self._fetch_part, entry, file.fileno(), check), range(0, entry.size, PART_BYTES))
        except Forbidden as error:
            raise Unusable(f"the store denies reading it ({error})") from error
        return path

    def is_settled(self, entry: Entry, quiet_s: float) -> bool:
        return True  # an upload shows only once it is whole

    @cached_property
    def _signer(self) -> "S3Client":
        """Left to itself, boto3 signs URLs by version 2, which newer buckets refuse."""
        return _session().client("s3", config=Config(signature_version="s3v4"))

    def _add_in_parts(self, key: str, file: Path) -> None:
        """One part at a time, to bound memory. boto3's own uploader can't send If-None-Match."""
        part_bytes = max(PART_BYTES, -(-file.stat().st_size // MOST_PARTS))
        with file.open("rb") as source, self._faults(key):
            begun = self.client.create_multipart_upload(**self._object(key), ContentType=_content_type(key))
            upload: dict[str, Any] = self._object(key) | {"UploadId": begun["UploadId"]}
            try:
                parts: list[Any] = []
                for number, data in enumerate(iter(partial(source.read, part_bytes), b""), start=1):
                    sent = self.client.upload_part(**upload, PartNumber=number, Body=data)
                    parts.append({"PartNumber": number, "ETag": sent["ETag"]})
                self.client.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts}, IfNoneMatch="*")
            except BaseException:
                with suppress(BotoCoreError, ClientError):
                    self.client.abort_multipart_upload(**upload)
                raise

    def _chunks(self, key: str, body: StreamingBody) -> Iterator[bytes]:
        with self._faults(key), closing(body):
            yield from body.iter_chunks(CHUNK_BYTES)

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
        return self._chunks(entry.key, response["Body"])

    def _put(self, key: str, data: bytes, condition: dict[str, Any]) -> None:
        with self._faults(key):
            self.client.put_object(**self._inside(key), Body=data, ContentType=_content_type(key), **condition)

    def _object(self, key: str) -> dict[str, Any]:
        return {"Bucket": self.bucket, "Key": self.prefix + key}

    def _inside(self, key: str) -> dict[str, Any]:
        """AWS takes `..` for a name like any other, but proxies, players and some stores take it for a step up."""
        if ".." in key.split("/"):
            raise Unusable(f"{key!r} can't be used as a key: one of its parts is '..'")
        return self._object(key)

    @contextmanager
    def _faults(self, key: str) -> Iterator[None]:
        try:
            yield
        except ClientError as error:
            raise _translate(error, self.uri(key)) from error
        except (BotoCoreError, HTTPError) as error:
            raise StoreError(f"{self.uri(key)}: {error}") from error


def _content_type(key: str) -> str:
    content_type, encoding = mimetypes.guess_type(key)
    return content_type if content_type and not encoding else "application/octet-stream"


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
        case "InvalidRange":
            return _PastTheEnd(f"{uri} was changed by somebody else")
        case "PreconditionFailed" | "ConditionalRequestConflict" | "409" | "412":
            return Conflict(f"{uri} was changed by somebody else")
        case "InvalidObjectState":
            return ColdStorage("it is in cold storage; restore it, then run `shotscribe retry`")
        case "KeyTooLongError":
            return Unusable(f"the name {uri} is too long for this store")
        case "AccessDenied" | "InvalidRequest" | "KMS.DisabledException" | "KMS.NotFoundException" | "400" | "403":
            return Forbidden(f"{uri}: {error}")
        case _:
            return StoreError(f"{uri}: {error}")
