import copy
import multiprocessing
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archive import layout
from archive.erased import Erasure, record_erasure
from archive.errors import Forbidden, StoreError
from archive.search import Index, Query, words
from archive.search.embedded import EmbeddedBackend
from archive.search.embedded.writing import Writer
from tests.archive.catalogue.helpers import import_csv
from tests.archive.search.contract import (
    SearchContract,
    UpdateContract,
    add,
    encoder,
    fill_archive,
    search_ids,
    shot_with_vector,
)
from tests.sidecars import folder_archive


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled")
    fill_archive(archive := folder_archive(folder))
    index = Index(EmbeddedBackend(folder / "index"), [encoder()], archive.annotations)
    index.update(archive)
    return index


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a cache?#" / "index.sqlite"


@pytest.fixture
def open_index(path, archive):
    return lambda *encoders: Index(EmbeddedBackend(path), encoders, archive.annotations)


@pytest.fixture
def index(archive, open_index):
    add(archive, "a", [shot_with_vector("A dog.")])
    index = open_index(encoder())
    index.update(archive)
    return index


class TestContract(SearchContract, UpdateContract):
    pass


@settings(max_examples=60, deadline=None, database=None)
@given(
    text=st.lists(st.characters() | st.sampled_from([*'"“*-: 北', "dog ", "the ", "Zoë ", "ü", "1", "Kathedrale"])).map(
        "".join
    )
)
def test_no_text_is_taken_for_damage(filled, text):
    """An index that has not been told its archive can't rebuild itself, which would hide the fault."""
    unaware = copy.copy(filled)
    unaware._archive = None
    unaware.search(Query(text, prefix=text[:1], subject=True))
    assert words.terms(text) == [token.term for token in words.tokens(text)]


def run(path, statement):
    with closing(sqlite3.connect(path)) as sql, sql:
        sql.execute(statement)


CORRUPTIONS = {
    "deleted": lambda path: path.unlink(),
    "folder deleted": lambda path: path.parent.rename(path.parent.with_name("moved")),
    "emptied": lambda path: path.write_bytes(b""),
    "overwritten": lambda path: path.write_bytes(b"junk" * 5000),
    "cut short": lambda path: os.truncate(path, 9000),
    "pages zeroed": lambda path: path.write_bytes(path.read_bytes()[:8192].ljust(path.stat().st_size, b"\0")),
    "another version": lambda path: run(path, "PRAGMA user_version = 6"),
    "table dropped": lambda path: run(path, "DROP TABLE postings"),
    "document garbled": lambda path: run(path, "UPDATE shots SET document = '{'"),
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
@pytest.mark.parametrize("reopened", [False, True])
def test_rebuilds_itself(archive, index, open_index, path, corruption, reopened):
    CORRUPTIONS[corruption](path)
    if reopened:
        index = open_index(encoder())
        index.update(archive)
    assert search_ids(index, "dog") == search_ids(index, "puppy") == ["a#0"]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_process_that_dies_while_writing_changes_nothing(archive, index):
    def die_after_inserting():
        finish = Writer.finish
        Writer.finish = lambda writer: (finish(writer), os._exit(9))
        index.update(archive)

    add(archive, "a", [shot_with_vector("A cat.")], version="v2")
    writer = multiprocessing.get_context("fork").Process(target=die_after_inserting)
    writer.start()
    writer.join()
    assert (writer.exitcode, search_ids(index, "puppy"), search_ids(index, "cat")) == (9, ["a#0"], [])
    assert (index.update(archive).indexed, search_ids(index, "puppy"), search_ids(index, "cat")) == (1, [], ["a#0"])


def test_a_writer_holds_up_no_search(archive, index, open_index, path):
    with closing(sqlite3.connect(path, isolation_level=None)) as sql:
        sql.execute("BEGIN IMMEDIATE")
        sql.execute("DELETE FROM videos")
        other = open_index(encoder())
        assert (other.update(archive).unchanged, search_ids(other, "dog")) == (1, ["a#0"])


@pytest.mark.parametrize("erased_here", [True, False])
def test_no_byte_of_an_erased_video_stays(archive, index, path, erased_here):
    def traces():
        stored = b"".join(file.read_bytes() for file in path.parent.iterdir()).lower()
        return [word for word in ("xqkey", "xqold", "xqsaid", "xqtitl", "xqright") if word.encode() in stored]

    with closing(sqlite3.connect(path)) as server:  # while any process has the file open, its log stays
        server.execute("SELECT * FROM state").fetchall()
        import_csv(archive, "key,title,rights\nxqkey,Xqtitle,xqrights")
        for version, word in enumerate(["xqold", "xqsaid"]):
            add(archive, "xqkey", [shot_with_vector("A cat.", speech=f"{word} " * 50)] * 20, version=str(version))
            add(archive, f"other {version}", [shot_with_vector("A cat.")] * 20)
            index.update(archive)
        assert len(traces()) == 5
        source = archive.read_sidecar("xqkey").source
        record_erasure(archive, Erasure(schema_version=1, source=source, erased_at=datetime.now(UTC)))
        archive.annotations.delete(layout.sidecar("xqkey"))
        index.erase_video(archive, "xqkey") if erased_here else index.update(archive)
        assert traces() == []
    assert (search_ids(index, "puppy"), len(search_ids(index, "cat", limit=99))) == (["a#0"], 40)


def test_a_sidecar_without_permission_stops_no_other(archive, index, monkeypatch):
    def read(key, read=archive.annotations.read):
        if key == "sidecars/b.json":
            raise Forbidden("no permission")
        return read(key)

    for key in "bc":
        add(archive, key, ["A cat."])
    monkeypatch.setattr(archive.annotations, "read", read)
    assert ([problem.key for problem in index.update(archive).failed], search_ids(index, "cat")) == (["b"], ["c#0"])


def test_a_cache_that_cannot_be_made_names_the_setting(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="SHOTSCRIBE_CACHE"):
        EmbeddedBackend(tmp_path / "file" / "index.sqlite")


def test_onnxruntime_can_be_imported_after_the_index(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    assert subprocess.run([sys.executable, "-c", "import archive.search.embedded, onnxruntime"]).returncode == 0
