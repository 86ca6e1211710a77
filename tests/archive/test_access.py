import json
import unicodedata
from datetime import UTC, datetime, timedelta

import pytest

from archive import layout
from archive.access import Accounts, Embargoes, Role, accounts, embargoes
from archive.catalogue.store import shard_path
from archive.errors import InvalidInput, UnusableObject
from archive.identity import Identities
from archive.library import Archive
from archive.parallel import in_parallel
from tests.rights import add_copy, set_record
from tests.sidecars import folder_archive


@pytest.fixture
def archive(tmp_path):
    return folder_archive(tmp_path)


def hidden(archive):
    return Embargoes(archive).hidden().composed_keys


def test_copies_are_hidden_whenever_they_come_and_are_lifted_together(archive):
    for key, content in (("a.mp4", "one"), ("earlier.mp4", "one"), ("other.mp4", "two")):
        add_copy(archive, key, content)
    Embargoes(archive).add_key("a.mp4")
    add_copy(archive, "later.mp4", "one")
    Embargoes(archive).carry("a.mp4", "later.mp4")
    Embargoes(archive).carry("a.mp4", "later.mp4")
    assert hidden(archive) == {"a.mp4", "earlier.mp4", "later.mp4"}
    assert [each.key for each in Embargoes(archive).lift_key("earlier.mp4")] == ["a.mp4", "later.mp4"]
    assert hidden(archive) == set()


def test_an_embargo_outlives_its_key_and_does_not_pass_to_a_stranger(archive):
    original, renamed = add_copy(archive, "a.mp4", "one"), add_copy(archive, "b.mp4", "one")
    Embargoes(archive).add_key("a.mp4")
    Identities(archive.annotations).remove(original.source)
    Identities(archive.annotations).retire(renamed.source)
    assert hidden(archive) == {"a.mp4", "b.mp4"}
    add_copy(archive, "b.mp4", "two")
    add_copy(archive, "c.mp4", "one")
    assert hidden(archive) == {"a.mp4", "c.mp4"}


def test_an_embargo_ends_on_its_date_and_new_terms_replace_the_old(archive):
    add_copy(archive, "a.mp4", "one")
    add_copy(archive, "b.mp4", "one")
    Embargoes(archive).add_key("a.mp4", datetime.now(UTC) + timedelta(hours=1))
    assert hidden(archive) == {"a.mp4", "b.mp4"}
    Embargoes(archive).add_key("b.mp4", datetime.now(UTC))
    assert hidden(archive) == set()


def test_conditions_follow_the_catalogue_and_reach_copies_without_a_record(archive):
    kept = Embargoes(archive)
    add_copy(archive, "a.mp4", "one")
    add_copy(archive, "copy.mp4", "one")
    kept.add_where(["Rights=Restricted", "date>=1980"])
    assert kept.hidden().keys == set()
    set_record(archive, "a.mp4", rights="restricted", date="1987-05")
    set_record(archive, "old.mp4", rights="restricted", date="1960")
    assert kept.hidden().keys == {"a.mp4", "copy.mp4"}
    assert (kept.lift_key("a.mp4"), len(kept.on("copy.mp4")), kept.on("old.mp4")) == ([], 1, [])
    assert len(kept.lift_where(["date >= 1980", "rights=restricted"])) == 1
    assert kept.hidden().keys == set()


@pytest.mark.parametrize("by_record", [False, True])
def test_erasing_a_video_leaves_its_name_and_its_copies_hidden(archive, by_record):
    erased = add_copy(archive, "erased.mp4", "one")
    add_copy(archive, "copy.mp4", "one")
    set_record(archive, "erased.mp4", rights="none")
    Embargoes(archive).add_where(["rights=none"]) if by_record else Embargoes(archive).add_key("erased.mp4")
    Embargoes(archive).forget(["erased.mp4"])
    Identities(archive.annotations).remove(erased.source)
    set_record(archive, "erased.mp4")
    assert hidden(archive) == {"copy.mp4", "erased.mp4"}
    Embargoes(archive).lift_key("erased.mp4")
    assert hidden(archive) == {"copy.mp4"}


def test_accents_match_however_each_part_of_a_key_is_stored(archive):
    mixed = "Köln/" + unicodedata.normalize("NFD", "Überfahrt.mp4")
    set_record(archive, "Köln/Überfahrt.mp4", rights="none")
    Embargoes(archive).add_where(["rights=none"])
    found = Embargoes(archive).hidden()
    assert (found.hides(mixed), found.hides_asset(f"{layout.assets(mixed)}1/a.jpg")) == (True, True)
    assert not found.hides_asset(f"{layout.assets('Köln/a.mp4')}1/a.jpg")


@pytest.mark.parametrize("data", [b"", b"{}", json.dumps({"schema_version": 2, "embargoes": []}).encode()])
@pytest.mark.parametrize("path", [embargoes.PATH, shard_path("a.mp4"), f"{layout.IDENTITIES}index/00.json"])
def test_what_cannot_be_read_is_an_error_and_never_an_empty_set(archive, path, data):
    set_record(archive, "elsewhere.mp4", rights="none")
    Embargoes(archive).add_where(["rights=none"])
    archive.annotations.write(path, data)
    with pytest.raises(UnusableObject, match=path):
        hidden(archive)


def test_a_damaged_file_is_never_overwritten(archive):
    for path, change in (
        (embargoes.PATH, lambda: Embargoes(archive).add_key("a.mp4")),
        (accounts.PATH, lambda: Accounts(archive).add("ana", Role.ADMIN)),
    ):
        archive.annotations.write(path, b"{")
        with pytest.raises(UnusableObject):
            change()
        assert archive.annotations.read(path).data == b"{"


def test_writers_at_once_lose_nothing(any_root):
    archive, keys = Archive.open(f"{any_root}/videos", f"{any_root}/annotations"), {f"{n}.mp4" for n in range(8)}
    in_parallel(lambda key: Embargoes(archive).add_key(key), keys)
    assert hidden(archive) == keys


def test_a_name_or_a_subject_belongs_to_one_account(archive):
    Accounts(archive).add(" Zoë@Example.org\n", Role.VIEWER, "u1")
    for name, subject in ((unicodedata.normalize("NFD", "zoë@example.org"), ""), ("bo", "u1"), (" ", "")):
        with pytest.raises(InvalidInput):
            Accounts(archive).add(name, Role.ADMIN, subject)
    assert [(each.name, each.role) for each in Accounts(archive).read().accounts] == [("Zoë@Example.org", "viewer")]
