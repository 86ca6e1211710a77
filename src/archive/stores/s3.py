"""A prefix of an S3 bucket as a store."""

import errno
import mimetypes
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from botocore.exceptions import BotoCoreError, ClientError
from botocore.response import StreamingBody
from urllib3.exceptions import HTTPError

from archive.errors import ColdStorage, Conflict, Forbidden, StoreError, UnusableObject
from archive.parallel import in_parallel
from archive.stores import s3_client
from archive.stores.base import CHUNK_BYTES, Blob, Entry, Store, has_short_names

PAGE_KEYS = 1000
PART_BYTES = 32 << 20
PART_TRIES = 3
MAX_PARTS = 10_000
MAX_KEY_BYTES = 1024
LAST_CHARACTER = "\U0010ffff"
# S3 passes KMS's errors on as `KMS.<name>`. These pass by themselves. The others last until somebody mends the key.
TRANSIENT_KMS_ERRORS = ("Throttling", "LimitExceeded", "Internal", "DependencyTimeout", "KeyUnavailable")

Response = TypeVar("Response")


class _NoSuchKey(Conflict):
    pass


class _InvalidRange(Conflict):
    pass


class _PreconditionFailed(Conflict):
    pass


class S3Store:
    """The objects below `prefix` in a bucket. `Store` describes the methods."""

    def __init__(self, bucket: str, prefix: str = "") -> None:
        self.bucket = bucket
        self.prefix = prefix.rstrip("/") + "/" if prefix.rstrip("/") else ""
        self._quotes_etags = True
        try:
            self.client = s3_client.create_client()
        except (BotoCoreError, ValueError) as error:
            raise StoreError(f"{self.uri()}: {error}. Check the AWS_* settings") from error

    def uri(self, key: str = "") -> str:
        return f"s3://{self.bucket}/{self.prefix}{key}"

    def fits(self, key: str) -> bool:
        path = self.prefix + key  # MinIO and SeaweedFS limit each part of it, as a file system does
        return _is_within_limit(path) and (has_short_names(path) or s3_client.is_aws(self.client))

    def list(self, prefix: str = "", *, skip: Store | None = None) -> Iterator[Entry]:
        if not _is_within_limit(self.prefix + prefix):
            return
        inside = isinstance(skip, S3Store) and skip.uri().startswith(self.uri())
        skipped = skip.uri().removeprefix(self.uri()) if skip and inside else None
        position: dict[str, Any] = {}
        while True:
            with self._translating_errors(prefix):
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
            with self._translating_errors(key):
                head = self.client.head_object(**self._object(key))
        except _NoSuchKey:
            return None
        except Forbidden:  # HEAD never says why. If listing works, it is this one object and not the credentials.
            return next((entry for entry in self.list(key) if entry.key == key), None)
        return Entry(key, head["ETag"].strip('"'), head["ContentLength"], head["LastModified"].timestamp())

    def read(self, key: str) -> Blob | None:
        with suppress(_NoSuchKey), self._translating_errors(key):
            response = self.client.get_object(**self._object_in_root(key))
            now = parsedate_to_datetime(response["ResponseMetadata"]["HTTPHeaders"]["date"])
            age_s = (now - response["LastModified"]).total_seconds()
            if version := response.get("ETag", "").strip('"'):  # SeaweedFS answers for a folder too, but gives none
                return Blob(response["Body"].read(), version, age_s)
        return None

    def write(self, key: str, data: bytes) -> None:
        self._put(key, data)

    def compare_and_swap(self, key: str, data: bytes, *, expected: str | None) -> str:
        if expected is None:
            return self._put(key, data, IfNoneMatch="*")
        return self._if_match(key, expected, partial(self._put, key, data))

    def add(self, key: str, file: Path) -> None:
        self._object_in_root(key)
        if self.stat(key):  # spares the upload; the condition on its last step is what decides
            raise Conflict(f"the name {key} is taken")
        if file.stat().st_size <= PART_BYTES:
            self.compare_and_swap(key, file.read_bytes(), expected=None)
        else:
            self._add_in_parts(key, file)

    def stream(self, key: str, start: int = 0, end: int | None = None, *, version: str = "") -> Iterator[bytes]:
        request: dict[str, Any] = self._object_in_root(key)
        if start or end is not None:
            request["Range"] = f"bytes={start}-{'' if end is None else max(end - 1, start)}"
        with suppress(_InvalidRange), self._translating_errors(key):
            get = partial(self.client.get_object, **request)
            response = self._if_match(key, version, get) if version else get()
            if not response.get("ETag", "").strip('"'):
                raise _NoSuchKey(f"{self.uri(key)} is not there")
            if end is None or start < end:
                return self._chunks(key, response["Body"])
            response["Body"].close()
        return iter(())

    def local_path(self, key: str) -> Path | None:
        self._object_in_root(key)
        return None

    def delete(self, key: str) -> None:
        with suppress(_NoSuchKey), self._translating_errors(key):
            self.client.delete_object(**self._object_in_root(key))

    def count_old_versions(self, prefix: str) -> int:
        with self._translating_errors(prefix):
            paginator = self.client.get_paginator("list_object_versions")
            pages = paginator.paginate(Bucket=self.bucket, Prefix=self.prefix + prefix)
            return sum(not version["IsLatest"] for page in pages for version in page.get("Versions", []))

    def fetch(self, entry: Entry, folder: Path, check: Callable[[], None] = lambda: None) -> Path:
        """Download in parallel parts, each read with If-Match, which boto3's own downloader can't send."""
        if shutil.disk_usage(folder).free < entry.size:
            raise OSError(errno.ENOSPC, f"No room for a download of {entry.size:,} bytes", str(folder))
        path = folder / f"source{Path(entry.key).suffix[:16]}"  # FFmpeg tells some formats by their extension
        try:
            with path.open("wb") as file:
                in_parallel(partial(self._fetch_part, entry, file.fileno(), check), range(0, entry.size, PART_BYTES))
        except Forbidden as error:
            raise UnusableObject(f"the store denies reading it ({error})") from error
        return path

    def is_settled(self, entry: Entry, quiet_s: float) -> bool:
        return True  # an upload shows only once it is whole

    def _if_match(self, key: str, version: str, send: Callable[..., Response]) -> Response:
        """Call `send(IfMatch=...)` with the ETag in the form that this store accepts.

        HTTP wants it quoted, but Ceph and DigitalOcean Spaces then answer 412 even to a match. So a 412 for an object
        that is still at `version` is tried again unquoted, and that form is kept if it works. This takes no write of
        its own, so it serves every process, whatever its role may write.
        """
        if self._quotes_etags:
            try:
                with self._translating_errors(key):
                    return send(IfMatch=f'"{version}"')
            except _PreconditionFailed:
                if (current := self.stat(key)) is None or current.version != version:
                    raise
        with self._translating_errors(key):
            response = send(IfMatch=version)
        self._quotes_etags = False
        return response

    def _add_in_parts(self, key: str, file: Path) -> None:
        """Upload one part at a time, to bound memory. boto3's own uploader can't send If-None-Match."""
        part_bytes = max(PART_BYTES, -(-file.stat().st_size // MAX_PARTS))
        with file.open("rb") as source, self._translating_errors(key):
            created = self.client.create_multipart_upload(**self._object(key), ContentType=_content_type(key))
            upload: dict[str, Any] = self._object(key) | {"UploadId": created["UploadId"]}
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
        with self._translating_errors(key), closing(body):
            yield from body.iter_chunks(CHUNK_BYTES)

    def _fetch_part(self, entry: Entry, descriptor: int, check: Callable[[], None], start: int) -> None:
        offset, end = start, min(start + PART_BYTES, entry.size)
        for tries_left in reversed(range(PART_TRIES)):
            try:
                for chunk in self._read_range(entry, offset, end):
                    check()
                    while chunk:  # a disk that is filling up takes only part
                        written = os.pwrite(descriptor, chunk, offset)
                        chunk, offset = chunk[written:], offset + written
                return
            except StoreError:
                if not tries_left:
                    raise
                check()

    def _read_range(self, entry: Entry, start: int, end: int) -> Iterator[bytes]:
        get = partial(self.client.get_object, **self._object(entry.key), Range=f"bytes={start}-{end - 1}")
        return self._chunks(entry.key, self._if_match(entry.key, entry.version, get)["Body"])

    def _put(self, key: str, data: bytes, **condition: Any) -> str:
        with self._translating_errors(key):
            request = self._object_in_root(key) | condition
            response = self.client.put_object(**request, Body=data, ContentType=_content_type(key))
        return response.get("ETag", "").strip('"')

    def _object(self, key: str) -> dict[str, Any]:
        if not _is_within_limit(self.prefix + key):
            raise UnusableObject(f"the name {self.uri(key)} is too long for this store")
        return {"Bucket": self.bucket, "Key": self.prefix + key}

    def _object_in_root(self, key: str) -> dict[str, Any]:
        """Like `_object`, but refuses `..`, which proxies, players and some stores read as the parent folder."""
        if ".." in key.split("/"):
            raise UnusableObject(f"{key!r} can't be used as a key: one of its parts is '..'")
        return self._object(key)

    @contextmanager
    def _translating_errors(self, key: str) -> Iterator[None]:
        try:
            yield
        except ClientError as error:
            raise _translate(error, self.uri(key)) from error
        except (BotoCoreError, HTTPError) as error:
            raise StoreError(f"{self.uri(key)}: {error}") from error


def _is_within_limit(object_key: str) -> bool:
    return len(object_key.encode(errors="surrogateescape")) <= MAX_KEY_BYTES


def _content_type(key: str) -> str:
    content_type, encoding = mimetypes.guess_type(key)
    return content_type if content_type and not encoding else "application/octet-stream"


def _translate(error: ClientError, uri: str) -> Exception:
    """Map S3's error code to one of `archive.errors`."""
    code = error.response.get("Error", {}).get("Code", "")
    match code:
        case "NoSuchKey" | "404":
            return _NoSuchKey(f"{uri} is not there")
        case "InvalidRange":
            return _InvalidRange(f"{uri} was changed by somebody else")
        case "PreconditionFailed" | "412":
            return _PreconditionFailed(f"{uri} was changed by somebody else")
        case "ConditionalRequestConflict" | "409":
            return Conflict(f"{uri} was changed by somebody else")
        case "InvalidObjectState":
            return ColdStorage("it is in cold storage; restore it, then run `shotscribe retry`")
        case "KeyTooLongError":
            return UnusableObject(f"the name {uri} is too long for this store")
        case "AccessDenied" | "InvalidRequest" | "400" | "403":
            return Forbidden(f"{uri}: {error}")
        case _ if code.startswith("KMS") and not any(name in code for name in TRANSIENT_KMS_ERRORS):
            return Forbidden(f"{uri}: its encryption key can't be used: {error}")
        case _:
            return StoreError(f"{uri}: {error}")
