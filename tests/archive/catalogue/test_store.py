import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from archive import layout
from archive.catalogue import Catalogue, parse_condition
from archive.catalogue.importing import import_table
from archive.catalogue.store import shard_path
from archive.catalogue.tables import Table
from archive.erased import Erasure, record_erasure
from archive.errors import InvalidInput, UnusableObject
from archive.library import Archive
from tests.archive.catalogue.helpers import import_csv
from tests.sidecars import add_video, folder_archive, make_sidecar


@pytest.fixture
def archive(tmp_path):
    archive = folder_archive(tmp_path)
    for key in ("news/a.mp4", "news/T1.mxf", "proxies/t1.mp4", "cafe\u0301.mp4"):
        archive.videos.write(key, b"video")
    return archive


@pytest.fixture
def catalogue(archive):
    return Catalogue(archive.annotations)


def stored(archive):
    return {entry.key: archive.annotations.read(entry.key) for entry in archive.annotations.list(layout.CATALOGUE)}


def stored_text(archive):
    return "".join(blob.data.decode() for blob in stored(archive).values())


def test_importing_again_updates_only_the_files_columns(any_root):
    archive = Archive.open(f"{any_root}/videos", f"{any_root}/annotations")
    archive.videos.write("a.mp4", b"video")
    reader = Catalogue(Archive.open(f"{any_root}/videos", f"{any_root}/annotations").annotations)
    cleared = parse_condition("rights=cleared")
    report = import_csv(archive, "key,Title,Rights,Note\na.mp4,Ships,cleared,torn\nlater.mp4,Gulls,cleared,\n,Lost,,")
    assert (report.added, [(row.place, row.key) for row in report.unmatched]) == (2, [("line 3", "later.mp4")])
    assert [(row.place, row.reason) for row in report.skipped] == [("line 4", "it names no video")]
    assert reader.keys_where(cleared) == [{"a.mp4", "later.mp4"}]

    report = import_csv(archive, "key,RIGHTS,note\na.mp4,restricted,")
    assert (report.added, report.updated, report.unchanged) == (0, 1, 0)
    assert reader.read("a.mp4") == {"Title": ["Ships"], "RIGHTS": ["restricted"]}
    assert reader.keys_where(cleared, parse_condition("mood=sad")) == [{"later.mp4"}, set()]

    versions = {path: blob.version for path, blob in stored(archive).items()}
    assert import_csv(archive, "key,RIGHTS,note\na.mp4,restricted,").unchanged == 1
    assert {path: blob.version for path, blob in stored(archive).items()} == versions


def test_a_dry_run_and_a_refused_file_write_nothing(archive):
    report = import_csv(archive, "key,date\nnews/a.mp4,31.5.1987", dry_run=True)
    assert (report.added, report.preview) == (1, {"news/a.mp4": {"date": ["1987-05-31"]}})
    with pytest.raises(InvalidInput, match="ambiguous"):
        import_csv(archive, "key,date\nnews/a.mp4,1987\nb.mp4,1/2/1987")
    assert not stored(archive)


def test_keys_as_people_write_them(archive, catalogue):
    root = archive.videos.root
    for number, key in enumerate([r"news\a.mp4", "./news/a.mp4", "/news/a.mp4", f"{root}/news/a.mp4"]):
        assert import_csv(archive, f"key,take\n{key},{number}").unmatched == []
        assert catalogue.read("news/a.mp4") == {"take": [str(number)]}
    for key in ("café.mp4", "cafe\u0301.mp4", archive.videos.uri("cafe\u0301.mp4")):
        assert import_csv(archive, f"key,name\n{key},{key}").unmatched == []
        assert catalogue.read("café.mp4") == catalogue.read("cafe\u0301.mp4") == {"name": [key]}


def test_several_rows_for_one_video_are_joined_with_a_warning(archive, catalogue):
    report = import_csv(archive, "key,title,subject\nnews/a.mp4,Port,Ships\nnews/a.mp4,Port,Cranes")
    assert catalogue.read("news/a.mp4") == {"title": ["Port"], "subject": ["Ships", "Cranes"]}
    assert report.warnings[0].startswith("line 3 describes news/a.mp4 a second time")


def test_of_several_identifiers_those_of_videos_count(archive):
    table = Table()
    for number, keys in enumerate([["123", "news/a.mp4"], ["456", "later.mov"], ["789", "Shelf 3"]]):
        table.add_row(f"document {number}", keys, [(table.add_column("title"), "Ships")])
    assert list(import_table(archive, table).preview) == ["news/a.mp4", "later.mov", "789"]


def test_joining_by_name_now_and_later(archive, catalogue):
    text = "Tape,rights\nT1,cleared\nD:\\ingest\\A.MOV,unknown\nT2.5,restricted"
    assert "give --by-name" in import_csv(archive, text, "tape", dry_run=True).warnings[0]
    report = import_csv(archive, text, "tape", by_name=True)
    assert [row.key for row in report.unmatched] == ["t2.5"]
    assert "describes both news/T1.mxf and proxies/t1.mp4" in report.warnings[0]
    assert catalogue.read("proxies/t1.mp4") == {"Tape": ["T1"], "rights": ["cleared"]}
    assert catalogue.read("news/a.mp4")["rights"] == ["unknown"]
    for key in ("other.mxf", "sport/T2.5.mxf"):
        catalogue.claim(key)
    assert catalogue.keys_where(parse_condition("rights=restricted")) == [{"sport/T2.5.mxf"}]
    assert stored_text(archive).count("restricted") == 1


def test_a_record_follows_a_renamed_video_and_so_do_later_imports(archive, catalogue):
    import_csv(archive, "key,title,rights\nold.mp4,Ships,cleared\nnews/T1.mxf,Its own,")
    catalogue.move("old.mp4", "between.mp4")
    catalogue.move("between.mp4", "news/a.mp4")
    catalogue.copy("news/a.mp4", "news/T1.mxf")
    assert catalogue.read("news/T1.mxf") == {"title": ["Its own"], "rights": ["cleared"]}
    assert import_csv(archive, "key,rights\nold.mp4,restricted").unmatched == []
    assert (catalogue.read("old.mp4"), catalogue.read("news/a.mp4")["rights"]) == ({}, ["restricted"])
    import_csv(archive, "key,rights\nold.mp4,cleared\nnews/a.mp4,unknown")
    assert catalogue.read("news/a.mp4")["rights"] == ["unknown"]


def test_a_removed_record_leaves_no_text_and_an_erased_video_gets_none(archive, catalogue):
    import_csv(archive, "key,title\nnews/a.mp4,Secret\nb.mp4,Gulls")
    import_csv(archive, "key,title\nlater,Secret", by_name=True)
    for key in ("news/a.mp4", "x/later.mp4", "never.mp4"):
        catalogue.remove(key)
    source = make_sidecar("news/a.mp4", ["A dog."]).source
    record_erasure(archive, Erasure(schema_version=1, source=source, erased_at=datetime.now(UTC)))
    report = import_csv(archive, "key,title\nnews/a.mp4,Secret")
    assert [row.reason for row in report.skipped] == ["its video was erased"]
    assert ("Secret" in stored_text(archive), "Gulls" in stored_text(archive)) == (False, True)
    add_video(archive, "news/a.mp4", ["Another video."], assets=False)
    assert import_csv(archive, "key,title\nnews/a.mp4,Another").added == 1


@pytest.mark.parametrize(("data", "message"), [(b"{", "damaged"), (b'{"schema_version": 2}', "a later release")])
def test_an_unreadable_shard_is_never_written_or_taken_for_empty(archive, catalogue, data, message):
    archive.annotations.write(shard_path("b.mp4"), data)
    for use in (
        lambda: catalogue.read("b.mp4"),
        lambda: catalogue.remove("b.mp4"),
        lambda: catalogue.keys_where(parse_condition("rights=restricted")),
        lambda: import_csv(archive, "key,title\nnews/a.mp4,Ships\nb.mp4,Gulls"),
    ):
        with pytest.raises(UnusableObject, match=message):
            use()
    assert ([blob.data for blob in stored(archive).values()], catalogue.read("news/a.mp4")) == ([data], {})


def test_racing_imports_lose_nothing_and_keep_a_later_releases_fields(archive, catalogue):
    archive.annotations.write(shard_path("a"), b'{"schema_version": 1, "records": {}, "later": 1}')
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda number: import_csv(archive, f"key,field {number}\na,yes"), range(6)))
    assert (len(catalogue.read("a")), json.loads(stored_text(archive))["later"]) == (6, 1)


def test_only_changed_shards_are_read_again(archive, catalogue, monkeypatch):
    import_csv(archive, "key,title\n" + "".join(f"{number}.mp4,Ships\n" for number in range(20)))
    catalogue.snapshot()
    import_csv(archive, "key,title\n7.mp4,Gulls")
    read, paths = archive.annotations.read, []
    monkeypatch.setattr(archive.annotations, "read", lambda path: paths.append(path) or read(path))
    assert Catalogue(archive.annotations).keys_where(parse_condition("title=gulls")) == [{"7.mp4"}]
    assert paths == [shard_path("7.mp4")]
