import errno
import io
import os
import shutil
import time
from types import SimpleNamespace

import pytest
from botocore.exceptions import ClientError, ResponseStreamingError

from archive.errors import Conflict, StoreError, UnsafeOperation, UnusableObject
from archive.stores import open_store, s3
from archive.stores.folder import FolderStore
from archive.stores.probe import check_conditional_writes


def fail_with(store, operation, code):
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
    fail_with(store, "PutObject", code)
    with pytest.raises(error):
        store.compare_and_swap("a", b"1", expected=None)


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
    fail_with(store, "HeadObject", "403")
    fail_with(store, "GetObject", "AccessDenied")
    with pytest.raises(UnusableObject, match="denies"):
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
        def compare_and_swap(self, key, data, *, expected):
            current = self.stat(key)
            if (current and current.version) != expected:
                raise Conflict(key)
            time.sleep(0.5)
            self.write(key, data)

    with pytest.raises(UnsafeOperation, match="ignores conditional writes"):
        check_conditional_writes(Racy(tmp_path))


def refuse_quoted_etags(store):
    """Make the store answer as Ceph does. Returns the If-Match values that it is sent."""
    sent = []

    def check(params, model, **_):
        if "IfMatch" in params:
            sent.append(params["IfMatch"])
            if params["IfMatch"].startswith('"'):
                raise ClientError({"Error": {"Code": "PreconditionFailed"}}, model.name)

    store.client.meta.events.register("before-parameter-build.s3", check)
    return sent


def test_a_store_that_refuses_quoted_etags_passes_the_probe(s3_root):
    refuse_quoted_etags(store := open_store(s3_root))
    check_conditional_writes(store)


def test_the_form_of_etag_is_learned_from_the_first_write_with_no_probe(s3_root):
    sent = refuse_quoted_etags(store := open_store(s3_root))
    store.write("a", b"1")
    first = store.stat("a").version
    store.compare_and_swap("a", b"2", expected=first)
    with pytest.raises(Conflict):
        store.compare_and_swap("a", b"3", expected=first)
    assert sent == [f'"{first}"', first, first]
    assert store.read("a").data == b"2"


def test_the_form_of_etag_is_learned_from_a_read_too(s3_root, tmp_path):
    open_store(s3_root).write("a", b"1")
    for read in (
        lambda store, entry: store.fetch(entry, tmp_path).read_bytes(),
        lambda store, entry: b"".join(store.stream("a", version=entry.version)),
    ):
        refuse_quoted_etags(store := open_store(s3_root))
        assert read(store, store.stat("a")) == b"1"


def test_a_real_conflict_is_never_sent_again_unquoted(s3_root):
    sent = refuse_quoted_etags(store := open_store(s3_root))
    store.write("a", b"1")
    with pytest.raises(Conflict):
        store.compare_and_swap("a", b"2", expected="stale")
    assert sent == ['"stale"']


@pytest.mark.parametrize(("setting", "sends_checksum"), [(None, False), ("when_supported", True)])
def test_another_store_than_aws_gets_checksums_only_if_the_user_asks(s3_root, monkeypatch, setting, sends_checksum):
    if setting:
        monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", setting)
    store, headers = open_store(s3_root), []
    store.client.meta.events.register("before-send.s3", lambda request, **_: headers.extend(request.headers))
    store.write("a", b"1")
    assert any("checksum" in name.lower() for name in headers) == sends_checksum


def test_aws_keeps_its_checksums_and_takes_long_names(monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    store = open_store("s3://archive/root")  # makes no request
    assert store.client.meta.config.request_checksum_calculation == "when_supported"
    assert [store.fits("é" * 509 + ending) for ending in ("a", "ab")] == [True, False]


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("KMS.KMSInvalidStateException", UnusableObject),
        ("KMS.DisabledException", UnusableObject),
        ("KMS.NotFoundException", UnusableObject),
        ("KMS.InvalidKeyUsageException", UnusableObject),
        ("KMS.AccessDeniedException", UnusableObject),
        ("KMSInvalidStateException", UnusableObject),
        ("KMS.ThrottlingException", StoreError),
        ("KMS.KMSInternalException", StoreError),
    ],
)
def test_a_broken_encryption_key_fails_the_video_but_a_busy_kms_does_not(s3_root, tmp_path, code, error):
    store = open_store(s3_root)
    store.write("a.mp4", b"1")
    fail_with(store, "GetObject", code)
    with pytest.raises(error, match=code):
        store.fetch(store.stat("a.mp4"), tmp_path)


def test_a_file_too_large_for_the_file_system_is_the_machines_fault(s3_root, tmp_path, monkeypatch):
    def too_large(*_):
        raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))

    store = open_store(s3_root)
    store.write("a.mp4", b"1")
    monkeypatch.setattr(os, "pwrite", too_large)
    with pytest.raises(OSError, match="too large"):
        store.fetch(store.stat("a.mp4"), tmp_path)
