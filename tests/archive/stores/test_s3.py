import io
import os
import shutil
import time
from types import SimpleNamespace

import pytest
from botocore.exceptions import ClientError, ResponseStreamingError

from archive.errors import Conflict, Refused, StoreError, Unusable
from archive.stores import open_store, s3
from archive.stores.folder import FolderStore
from archive.stores.probe import check_conditional_writes


def answer(store, operation, code):
    def refuse(**_):
        raise ClientError({"Error": {"Code": code}}, operation)

    store.client.meta.events.register(f"before-call.s3.{operation}", refuse)


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("SlowDown", StoreError),
        ("429", StoreError),
        ("AccessDenied", StoreError),
        ("ConditionalRequestConflict", Conflict),
    ],
)
def test_throttling_is_the_stores_fault_and_a_race_is_a_conflict(s3_root, code, error):
    store = open_store(s3_root)
    answer(store, "PutObject", code)
    with pytest.raises(error):
        store.swap("a", b"1", expected=None)


def test_a_missing_bucket_is_not_an_empty_one(s3_root):
    with pytest.raises(StoreError, match="NoSuchBucket"):
        list(open_store("s3://no-such-bucket").list())


def test_a_multipart_upload_has_one_version_however_it_is_asked_for(s3_root, tmp_path):
    store, data = open_store(s3_root), os.urandom(9 << 20)
    store.client.upload_fileobj(io.BytesIO(data), store.bucket, f"{store.prefix}a.mp4")
    (listed,) = store.list()
    assert listed.version.endswith("-2")
    assert store.stat("a.mp4").version == listed.version
    assert store.fetch(listed, tmp_path).read_bytes() == data


def test_one_forbidden_object_is_its_own_fault(s3_root, tmp_path):
    store = open_store(s3_root)
    store.write("a.mp4", b"1")
    answer(store, "HeadObject", "403")
    answer(store, "GetObject", "AccessDenied")
    with pytest.raises(Unusable, match="denies"):
        store.fetch(store.stat("a.mp4"), tmp_path)


def test_a_broken_download_goes_on_where_it_stopped(s3_root, tmp_path, monkeypatch):
    monkeypatch.setattr(s3, "CHUNK_BYTES", 4)
    store = open_store(s3_root)
    store.write("a", b"0123456789")
    get_object, ranges = store.client.get_object, []

    def break_after_a_chunk(**request):
        def iter_chunks(size):
            yield body.read(size)
            if len(ranges) < 3:
                raise ResponseStreamingError(error="connection reset")

        ranges.append(request["Range"])
        body = get_object(**request)["Body"]
        return {"Body": SimpleNamespace(close=lambda: None, iter_chunks=iter_chunks)}

    monkeypatch.setattr(store.client, "get_object", break_after_a_chunk)
    assert store.fetch(store.stat("a"), tmp_path).read_bytes() == b"0123456789"
    assert ranges == ["bytes=0-9", "bytes=4-9", "bytes=8-9"]


def test_a_download_too_big_for_the_disk_is_not_begun(s3_root, tmp_path, monkeypatch):
    store = open_store(s3_root)
    store.write("a", b"12345")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4))
    with pytest.raises(OSError, match="No room"):
        store.fetch(store.stat("a"), tmp_path)


def test_a_store_that_checks_conditions_but_not_atomically_is_refused(tmp_path):
    class Racy(FolderStore):
        def swap(self, key, data, *, expected):
            current = self.stat(key)
            if (current and current.version) != expected:
                raise Conflict(key)
            time.sleep(0.5)
            self.write(key, data)

    with pytest.raises(Refused, match="ignores conditional writes"):
        check_conditional_writes(Racy(tmp_path))
