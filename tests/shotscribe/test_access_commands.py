"""`shotscribe account`, `token` and `embargo`, and how the other commands and the Python API heed an embargo."""

import unicodedata

import pytest

from archive.access import Accounts, Embargoes
from shotscribe import open_archive
from tests.rights import add_copy, set_record
from tests.sidecars import add_video


@pytest.fixture
def run(shotscribe, folder_site):
    return lambda *arguments, **env: shotscribe(folder_site, *arguments, **env)


def test_accounts_and_tokens_are_kept(run, folder_site):
    assert run("account", "add", "Ana@example.org", "--role", "Editor").status == 0
    assert "already" in run("account", "add", "ana@example.org").err
    assert run("account", "add", "bo", "--role", "boss").status == 2
    assert run("account", "change", "ana@example.org", "--role", "admin", "--json").json["role"] == "admin"
    secret = run("token", "create", "ana@example.org", "--label", "[ingest]").out.strip()
    second = run("token", "create", "ana@example.org", "--json").json
    assert Accounts(folder_site.archive).read().with_token(secret).name == "Ana@example.org"
    listed = run("token", "list").out
    assert ("[ingest]" in listed, secret in listed) == (True, False)
    assert secret.encode() not in folder_site.archive.annotations.read("access/accounts.json").data
    assert [run("token", "revoke", each).status for each in (secret, second["id"], second["id"])] == [0, 0, 1]
    account = {"name": "Ana@example.org", "role": "admin", "tokens": 0, "subject": ""}
    assert run("account", "list", "--json").json == {"accounts": [account]}
    assert run("account", "sign-out", "ana@example.org", "--json").json["ended"] == 0
    assert run("account", "remove", "ana@example.org").status == 0
    assert "no account called" in run("token", "create", "ana@example.org").err


def test_embargoes_are_made_listed_and_lifted(run, folder_site):
    stored = unicodedata.normalize("NFD", "Köln.mp4")
    add_copy(folder_site.archive, stored, "one")
    add_copy(folder_site.archive, "copy.mp4", "one")
    set_record(folder_site.archive, "Köln.mp4", Rights="none")
    ran = run("embargo", "Köln.mp4", "typo.mp4", "../a.mp4", "--until", "2999-12-31", "--reason", "Court order")
    assert (ran.status, "no video called typo.mp4" in ran.err) == (1, True)
    assert "until 2999-12-31 23:59 UTC, which now hides 2 videos" in ran.out
    assert run("embargo", "--where", "rights=none").status == 0
    listed = run("embargo", "--list", "--json").json
    assert [(each["key"], each["where"], each["until"]) for each in listed["embargoes"]] == [
        (stored, [], "2999-12-31T23:59:59Z"),
        (None, ["rights=none"], None),
    ]
    assert listed["hidden"] == ["Köln.mp4", "copy.mp4"]
    assert "Court order" in run("embargo", "--list").out
    assert "stays hidden by the embargo on rights=none" in run("embargo", "copy.mp4", "--lift").err
    assert [run("embargo", "--where", "Rights = None", "--lift").status for _ in range(2)] == [0, 1]
    assert run("embargo", "--list", "--json").json == {"embargoes": [], "hidden": []}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "either"),
        (["a.mp4", "--where", "rights=none"], "either"),
        (["a.mp4", "--until", "01/02/2999"], "no clear date"),
        (["a.mp4", "--until", "2020-01-01"], "is past"),
        (["a.mp4", "--lift", "--until", "2999-01-01"], "only for a new embargo"),
        (["--where", "rights"], "no filter"),
        (["--where", "rigths=none"], "choose from Rights"),
    ],
)
def test_an_embargo_that_would_hide_nothing_is_refused(run, folder_site, arguments, cause):
    set_record(folder_site.archive, "a.mp4", Rights="none")
    ran = run("embargo", *arguments)
    assert (ran.status, cause in ran.err) == (2, True)
    assert Embargoes(folder_site.archive).read() == []


def test_copies_that_the_first_release_annotated_are_embargoed_too(run, folder_site):
    archive = folder_site.archive
    for key, content in (("a.mp4", bytes(4096)), ("copy.mp4", bytes(4096)), ("other.mp4", b"x" * 4096)):
        archive.videos.write(key, content)
        add_video(archive, key, ["A dog."], version=archive.videos.stat(key).version)
    archive.videos.write("waiting.mp4", b"film")
    assert run("embargo", "a.mp4", "waiting.mp4").status == 0
    assert Embargoes(archive).hidden().keys == {"a.mp4", "copy.mp4", "waiting.mp4"}
    assert [bool(each.identity) for each in Embargoes(archive).read()] == [True, True]


def test_commands_and_python_leave_it_out_unless_asked(run, folder_site):
    for key in ("a.mp4", "b.mp4"):
        add_video(folder_site.archive, key, ["A dog."])
        set_record(folder_site.archive, key, Rights="cleared")
    assert "copies can't be recognised yet" in run("embargo", "a.mp4").err
    roots = {name: folder_site.env[f"SHOTSCRIBE_{name.upper()}"] for name in ("annotations", "videos")}
    for flags, keys in (([], ["b.mp4"]), (["--include-embargoed"], ["a.mp4", "b.mp4"])):
        for command in (["search", "dog"], ["search", "--where", "rights=cleared"], ["review"]):
            assert sorted(hit["key"] for hit in run(*command, *flags, "--json").json["hits"]) == keys
        assert run("export", "csv", "--all", "--out", "all.csv", "--json", *flags).json["exported"] == keys
        assert run("export", "csv", "a.mp4", "--out", "a.csv", *flags).status == (0 if flags else 1)
        reader = open_archive(**roots, include_embargoed=bool(flags))
        assert reader.keys() == sorted(hit.key for hit in reader.search(where={"rights": "cleared"})) == keys
    assert reader.record("a.mp4") == {"Rights": ["cleared"]}
    for read in (open_archive(**roots).sidecar, open_archive(**roots).record):
        with pytest.raises(KeyError, match="embargoed"):
            read("a.mp4")
    assert run("search", "--where", "rigths=cleared").status == 2


@pytest.mark.parametrize(
    ("issuer", "client_id", "cause"),
    [("https://id.example.org", "", "needs both"), ("http://id.example.org", "films", "https://")],
)
def test_a_provider_needs_a_secure_address_and_a_client(run, issuer, client_id, cause):
    ran = run("account", "list", SHOTSCRIBE_OIDC_ISSUER=issuer, SHOTSCRIBE_OIDC_CLIENT_ID=client_id)
    assert (ran.status, cause in ran.err) == (2, True)
