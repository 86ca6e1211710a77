"""What every store promises, on a folder and on a real S3 server."""

import os
import threading
import time

import pytest

from archive.errors import Conflict, UnusableObject
from archive.stores import open_store, s3
from archive.stores.base import CHUNK_BYTES
from archive.stores.probe import check_conditional_writes

AWKWARD_KEYS = [
    "a b+c.mp4",
    "100% #1?.MP4",
    "%2F%20.mov",
    "Überfahrt/東京 🎬.avi",
    "فيلم.mkv",
    "a&b<'\">.ts",
    "x\ty.dv",
]


@pytest.fixture
def store(any_root):
    return open_store(any_root)


def keys(store, *args, **kwargs):
    return sorted(entry.key for entry in store.list(*args, **kwargs))


def test_an_absent_object_is_none_and_an_absent_root_is_empty(store):
    assert (store.read("a"), store.stat("a"), keys(store)) == (None, None, [])
    store.delete("a")


def test_read_stat_and_list_agree(store):
    store.write("news/a.json", b"12345")
    blob, entry, (listed,) = store.read("news/a.json"), store.stat("news/a.json"), store.list()
    assert blob.data == b"12345"
    assert blob.version == entry.version == listed.version
    assert '"' not in entry.version
    assert (listed.key, listed.size, entry.size) == ("news/a.json", 5, 5)
    assert entry.changed_at == pytest.approx(time.time(), abs=120)


def test_a_folder_is_no_object(store):
    store.write("news/a", b"1")
    assert (store.stat("news"), store.read("news"), store.stat("news/a/b")) == (None, None, None)


def test_age_grows_and_a_write_resets_it(store):
    store.write("a", b"1")
    time.sleep(3)
    old = store.read("a").age_s
    store.write("a", b"2")
    assert store.read("a").age_s < old
    assert old >= 2


def test_awkward_keys_come_back_as_they_were(store, tmp_path):
    for key in AWKWARD_KEYS:
        store.compare_and_swap(key, key.encode(), expected=None)
    assert keys(store) == sorted(AWKWARD_KEYS)
    for key in AWKWARD_KEYS:
        assert store.fetch(store.stat(key), tmp_path).read_bytes() == key.encode()
        store.delete(key)
    assert keys(store) == []


def test_a_prefix_is_any_start_of_a_key(store):
    for key in ("news/a", "news/b/c", "newsreel", "sport/a"):
        store.write(key, b"1")
    assert keys(store, "news") == ["news/a", "news/b/c", "newsreel"]
    assert keys(store, "news/") == ["news/a", "news/b/c"]
    assert keys(store, "news/b") == ["news/b/c"]
    assert keys(store, "weather/") == []


def test_listing_leaps_over_another_store_and_misses_none_of_its_neighbours(store, any_root, monkeypatch):
    monkeypatch.setattr(s3, "PAGE_KEYS", 2)
    inner = open_store(f"{any_root}/notes")
    neighbours = ["a", "notes old/a", "notes-1", "notes-2/a", "notes.mp4", "notes0", "notes2/a", "z/a"]
    for key in neighbours:
        store.write(key, b"1")
    for number in range(30):
        inner.write(f"assets/{number}/a", b"1")
    pages = []
    if isinstance(store, s3.S3Store):
        store.client.meta.events.register("after-call.s3.ListObjectsV2", lambda **_: pages.append(1))
    assert keys(store, skip=inner) == neighbours
    assert len(pages) <= 7


def test_swap_creates_only_once_and_replaces_only_what_was_read(store):
    store.compare_and_swap("a", b"1", expected=None)
    first = store.read("a").version
    with pytest.raises(Conflict):
        store.compare_and_swap("a", b"2", expected=None)
    store.compare_and_swap("a", b"3", expected=first)
    with pytest.raises(Conflict):
        store.compare_and_swap("a", b"4", expected=first)
    assert store.read("a").data == b"3"


def test_swap_does_not_revive_what_was_deleted(store):
    store.write("a", b"1")
    version = store.read("a").version
    store.delete("a")
    with pytest.raises(Conflict):
        store.compare_and_swap("a", b"2", expected=version)


def test_one_of_many_racing_writers_wins(store):
    check_conditional_writes(store)
    assert keys(store) == []


def test_quick_writes_of_one_size_have_distinct_versions(store):
    versions = set()
    for number in range(20):
        store.write("a", b"%02d" % number)
        versions.add(store.stat("a").version)
    assert len(versions) == 20


def test_a_reader_never_sees_part_of_a_write(store):
    contents = [bytes([number]) * 300_000 for number in range(10)]
    store.write("a", contents[0])
    writer = threading.Thread(target=lambda: [store.write("a", content) for content in contents])
    writer.start()
    while writer.is_alive():
        assert store.read("a").data in contents
        assert keys(store) == ["a"]


@pytest.mark.parametrize("size", [0, 1000, 4321])
def test_fetch_gives_the_whole_object(store, tmp_path, monkeypatch, size):
    monkeypatch.setattr(s3, "PART_BYTES", 1000)
    data = os.urandom(size)
    store.write("a.mxf", data)
    path = store.fetch(store.stat("a.mxf"), tmp_path)
    assert (path.read_bytes(), path.suffix) == (data, ".mxf")


def test_fetch_refuses_a_version_that_is_gone(store, tmp_path):
    store.write("a", b"first")
    entry = store.stat("a")
    store.write("a", b"other")
    with pytest.raises(Conflict):
        store.fetch(entry, tmp_path)
    store.delete("a")
    with pytest.raises(Conflict):
        store.fetch(entry, tmp_path)


def test_a_name_that_is_too_long_is_no_outage(store):
    with pytest.raises(UnusableObject, match="too long"):
        store.write("a" * 1100, b"1")


def test_a_stream_is_a_slice_in_bounded_chunks(store):
    data = os.urandom(2 * CHUNK_BYTES + 5)
    store.write("a", data)
    store.write("empty", b"")
    size = len(data)
    for start, end in [(0, None), (0, 1), (7, CHUNK_BYTES + 9), (size - 1, size + 9), (size, None), (5, 5), (9, 2)]:
        chunks = list(store.stream("a", start, end))
        assert b"".join(chunks) == data[start:end]
        assert all(len(chunk) <= CHUNK_BYTES for chunk in chunks)
    assert b"".join(store.stream("empty")) == b"".join(store.stream("empty", 0, 9)) == b""


def test_a_stream_of_what_is_gone_fails_before_it_is_read(store):
    store.write("news/a", b"first")
    version = store.stat("news/a").version
    assert list(store.stream("news/a", version=version)) == [b"first"]
    store.write("news/a", b"other")
    for key, expected in [("news/a", version), ("news/b", ""), ("news", "")]:
        with pytest.raises(Conflict):
            store.stream(key, version=expected)


@pytest.mark.parametrize("size", [0, 100, (5 << 20) + 1])
def test_add_never_overwrites_even_what_arrives_meanwhile(store, tmp_path, monkeypatch, size):
    monkeypatch.setattr(s3, "PART_BYTES", 5 << 20)
    (file := tmp_path / "upload").write_bytes(data := os.urandom(size))
    store.add("new/a #1.mp4", file)
    file.write_bytes(bytes(size + 1))
    with pytest.raises(Conflict, match="taken"):
        store.add("new/a #1.mp4", file)
    monkeypatch.setattr(store, "stat", lambda _: None)
    with pytest.raises(Conflict):
        store.add("new/a #1.mp4", file)
    assert (keys(store), store.read("new/a #1.mp4").data) == (["new/a #1.mp4"], data)
    if isinstance(store, s3.S3Store):
        assert not store.client.list_multipart_uploads(Bucket=store.bucket, Prefix=store.prefix).get("Uploads")


def test_only_a_folder_has_local_paths(store):
    store.write(key := "100% #1?/東京 a+b.mp4", b"1")
    path = store.local_path(key)
    assert path is None if isinstance(store, s3.S3Store) else path.read_bytes() == b"1"


@pytest.mark.parametrize("key", ["../secret", "a/../../secret"])
def test_no_key_climbs_out_of_the_root(store, any_root, tmp_path, key):
    store.write("secret", b"1")
    inner = open_store(f"{any_root}/inner")
    (file := tmp_path / "upload").touch()
    writes = (lambda key: inner.add(key, file), lambda key: inner.write(key, b"2"))
    for use in (inner.read, inner.stream, inner.local_path, inner.delete, *writes):
        with pytest.raises(UnusableObject):
            use(key)
    assert store.read("secret").data == b"1"
