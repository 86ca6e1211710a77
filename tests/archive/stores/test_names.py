import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archive.errors import UnusableObject
from archive.stores.folder import FolderStore
from archive.stores.names import key_to_name, name_to_key

PIECES = [b"%", b"x", b"25", b"E9", b"%xE9", b"%x25", b"\xe9", b"\xc3", b"\xa9", b"\xed\xa0\x80", b"/", b"a"]


@given(st.binary() | st.lists(st.sampled_from(PIECES)).map(b"".join))
def test_every_name_has_a_key_of_its_own_that_is_valid_text(data):
    name = data.decode(errors="surrogateescape")
    assert key_to_name(name_to_key(name).encode().decode()) == name


@pytest.mark.parametrize("name", ["café.mp4", "cafe\u0301.mp4", "caf%E9.mp4", r"caf\xe9.mp4", "1%x2.ts", "\ufffd.ts"])
def test_an_ordinary_name_is_its_own_key(name):
    assert name_to_key(name) == name


def test_a_folder_serves_names_that_are_not_utf8_by_their_keys(tmp_path):
    files = {"%xE9t%xE9/caf%xE9.mp4": b"\xe9t\xe9/caf\xe9.mp4", "%xE9t%xE9/caf%x25xE9.mp4": b"\xe9t\xe9/caf%xE9.mp4"}
    (tmp_path / os.fsdecode(b"\xe9t\xe9")).mkdir()
    for name in files.values():
        (tmp_path / os.fsdecode(name)).write_bytes(name)
    store = FolderStore(tmp_path)
    assert {entry.key: store.read(entry.key).data for entry in store.list("%xE9t%xE9/c")} == files
    assert store.uri("%xE9t%xE9/caf%xE9.mp4").endswith("/%E9t%E9/caf%E9.mp4")


def test_a_file_has_no_second_key(tmp_path):
    (tmp_path / "é.mp4").touch()
    with pytest.raises(UnusableObject, match="no file's key"):
        FolderStore(tmp_path).stat("%xC3%xA9.mp4")
