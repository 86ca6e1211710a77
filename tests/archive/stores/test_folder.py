import errno
import os

import pytest

from archive.errors import Conflict, StoreError, UnusableObject
from archive.stores.base import CHUNK_BYTES
from archive.stores.folder import FolderStore


@pytest.mark.parametrize("key", ["../a", "a/../../b", "/a", "a//b", "", "a\0b"])
def test_no_key_leaves_the_root(tmp_path, key):
    store = FolderStore(tmp_path / "root")
    for use in (store.read, store.stat, store.delete, lambda key: store.write(key, b"1")):
        with pytest.raises(UnusableObject):
            use(key)


def test_links_are_followed_but_not_in_circles(tmp_path):
    root, outside = tmp_path / "root", tmp_path / "outside"
    root.mkdir()
    outside.mkdir()
    (outside / "a.mp4").write_bytes(b"1")
    (root / "outside").symlink_to(outside)
    (outside / "back").symlink_to(root)
    (root / "self").symlink_to(root / "self")
    (root / "broken").symlink_to(tmp_path / "nothing")
    os.mkfifo(root / "pipe.mp4")
    assert [entry.key for entry in FolderStore(root).list()] == ["outside/a.mp4"]


def test_a_full_disk_keeps_the_old_object_and_leaves_no_temporary_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    store = FolderStore(tmp_path)
    store.write("a", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StoreError, match="No space left"):
        store.write("a", b"new")
    assert store.read("a").data == b"old"
    assert not list((tmp_path / ".shotscribe/drafts").iterdir())


def test_the_temporary_file_of_a_killed_writer_is_removed(tmp_path):
    draft = tmp_path / ".shotscribe/drafts/left"
    draft.parent.mkdir(parents=True)
    draft.touch()
    os.utime(draft, (0, 0))
    FolderStore(tmp_path).write("a", b"1")
    assert not draft.exists()


def test_deleting_takes_empty_folders_along(tmp_path):
    store = FolderStore(tmp_path)
    store.write("a/b/c", b"1")
    store.write("a/d", b"1")
    store.delete("a/b/c")
    assert [path.name for path in (tmp_path / "a").iterdir()] == ["d"]


def test_a_fresh_copy_is_unsettled_even_with_an_old_modification_time(tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"1")
    os.utime(tmp_path / "a.mp4", (0, 0))
    store = FolderStore(tmp_path)
    assert not store.is_settled(store.stat("a.mp4"), 600)
    assert store.is_settled(store.stat("a.mp4"), 0)


@pytest.mark.parametrize("key", ["outside/a.mp4", "outside/new/b.mp4", "link.mp4", "dangling.mp4"])
def test_nothing_is_served_or_written_through_a_link_that_leaves_the_root(tmp_path, key):
    root, outside = tmp_path / "root", tmp_path / "root-outside"
    root.mkdir()
    outside.mkdir()
    (file := outside / "a.mp4").write_bytes(b"1")
    for name, target in {"outside": outside, "link.mp4": file, "dangling.mp4": outside / "nothing"}.items():
        (root / name).symlink_to(target)
    store = FolderStore(root)
    writes = (lambda key: store.add(key, file), lambda key: store.write(key, b"2"))
    for use in (store.read, store.stream, store.local_path, store.delete, *writes):
        with pytest.raises(UnusableObject, match="leads out"):
            use(key)
    assert (list(outside.iterdir()), file.read_bytes()) == ([file], b"1")


def test_a_link_within_the_root_is_served_and_so_is_a_linked_root(tmp_path):
    FolderStore(tmp_path / "root").write("a.mp4", b"1")
    (tmp_path / "root/b.mp4").symlink_to("a.mp4")
    (tmp_path / "alias").symlink_to("root")
    assert list(FolderStore(tmp_path / "alias").stream("b.mp4")) == [b"1"]


def test_add_needs_no_hard_links_and_takes_no_file_for_a_folder(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", unsupported)
    (file := tmp_path / "upload").write_bytes(b"1")
    store = FolderStore(tmp_path / "root")
    store.add("news/a.mp4", file)
    for key in ("news", "news/a.mp4", "news/a.mp4/b.mp4", "news/a.mp4/b/c.mp4"):
        with pytest.raises(Conflict):
            store.add(key, file)
    assert [entry.key for entry in store.list()] == ["news/a.mp4"]


def test_a_file_rewritten_in_place_is_not_streamed_as_a_mixture(tmp_path):
    (tmp_path / "a.mp4").write_bytes(bytes(2 * CHUNK_BYTES))
    chunks = FolderStore(tmp_path).stream("a.mp4")
    next(chunks)
    (tmp_path / "a.mp4").write_bytes(b"shorter")
    with pytest.raises(Conflict):
        next(chunks)
