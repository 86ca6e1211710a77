import errno
import os

import pytest

from archive.errors import StoreError, Unusable
from archive.stores.folder import FolderStore


@pytest.mark.parametrize("key", ["../a", "a/../../b", "/a", "a//b", "", "a\0b"])
def test_no_key_leaves_the_root(tmp_path, key):
    store = FolderStore(tmp_path / "root")
    for use in (store.read, store.stat, store.delete, lambda key: store.write(key, b"1")):
        with pytest.raises(Unusable):
            use(key)


def test_links_are_followed_but_not_in_circles(tmp_path):
    root, shelf = tmp_path / "root", tmp_path / "shelf"
    root.mkdir()
    shelf.mkdir()
    (shelf / "a.mp4").write_bytes(b"1")
    (root / "shelf").symlink_to(shelf)
    (shelf / "back").symlink_to(root)
    (root / "self").symlink_to(root / "self")
    (root / "broken").symlink_to(tmp_path / "nothing")
    os.mkfifo(root / "pipe.mp4")
    assert [entry.key for entry in FolderStore(root).list()] == ["shelf/a.mp4"]


def test_a_full_disk_keeps_the_old_object_and_leaves_no_draft(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    store = FolderStore(tmp_path)
    store.write("a", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StoreError, match="No space left"):
        store.write("a", b"new")
    assert store.read("a").data == b"old"
    assert not list((tmp_path / ".shotscribe/drafts").iterdir())


def test_the_draft_of_a_killed_writer_is_swept(tmp_path):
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
