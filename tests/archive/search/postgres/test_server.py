"""Addresses, connections and privileges, and the commands on PostgreSQL."""

import re
import sys

import pytest

from archive.errors import InvalidInput, StoreError
from archive.search.backend import IndexLost
from archive.search.postgres import PostgresBackend
from archive.search.postgres.server import Address
from shotscribe import doctor
from shotscribe.settings import Settings
from tests.archive.search.contract import (
    add,
    check_that_the_server_rebuilds,
    encoder,
    search_ids,
    shot_with_vector,
)
from tests.servers import HOST, free_ports
from tests.shotscribe.conftest import shotscribe  # noqa: F401
from tests.shotscribe.web.conftest import at_once, web  # noqa: F401
from tests.sidecars import add_video, shot
from tests.sites import Site


def test_an_ended_connection_is_replaced(archive, open_index, url, name, sql):
    index = open_index(encoder(), url=f"{url}&application_name={name}")
    index.update(archive)
    ended = sql.execute(
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = %s", [name]
    )
    assert (ended.fetchall(), index.counts().videos) == ([(True,)], 0)


def test_searches_and_updates_go_on_after_the_server_crashes(archive, index, postgres):
    postgres.stop()
    try:
        with pytest.raises(StoreError, match="can't connect") as outage:
            search_ids(index, "puppy")
    finally:
        postgres.start()
    add(archive, "b", ["A fox."])
    assert not isinstance(outage.value, IndexLost)
    assert (index.backend.is_built(), search_ids(index, "puppy"), index.update(archive).indexed) == (True, ["a#0"], 1)


def test_an_ordinary_user_needs_only_the_extension_and_a_schema(archive, open_index, postgres, sql, name):
    sql.execute(f"CREATE USER {name} PASSWORD 'a@b/c'")
    sql.execute(f"CREATE DATABASE {name}")
    add(archive, "a", [shot_with_vector("A dog.")])
    index = open_index(encoder(), url=f"postgres://{name}:a@b/c@{HOST}:{postgres.port}/{name}")
    with pytest.raises(StoreError, match=r"permission denied.* superuser run CREATE EXTENSION vector"):
        index.update(archive)
    with type(sql).connect(postgres.url, dbname=name, autocommit=True) as admin:
        admin.execute("CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions")
        with pytest.raises(StoreError, match=r"permission denied.* run CREATE SCHEMA") as refusal:
            index.update(archive)
        admin.execute(f"GRANT USAGE ON SCHEMA extensions TO {name}; {str(refusal.value).partition(' run ')[2]}")
    index.update(archive)
    assert search_ids(index, "puppy") == ["a#0"]


def test_failures_to_connect_say_why_and_show_no_password(postgres, caplog):
    causes = {
        postgres.url.replace("s3cret", "wrong-s3cret"): "password authentication failed",
        postgres.url.replace(str(postgres.port), str(*free_ports(1))): "Connection refused",
        f"postgresql://{HOST}:{postgres.port}/films?user=admin&password=s3cret": '"films" does not exist',
    }
    for url, cause in causes.items():
        with pytest.raises(StoreError, match=f"can't connect to PostgreSQL at postgresql://{HOST}.*{cause}") as failure:
            PostgresBackend(url, "root").stamps()
        assert "s3cret" not in f"{failure.value} {failure.value.__cause__} {caplog.text} {Address.parse(url)!r}"


@pytest.mark.parametrize(
    "rest",
    [
        *("me:s3cret", "me:s3cret@h/d?schema=a%22b", "me:s3cret@h/d?knn", "h:1/d?password=a@s3cret"),
        *("h/d?password=s3cret%", "h/d&password=s3cret", "h/d?application_name=a@b&password=s3cret"),
    ],
)
def test_a_bad_address_is_not_quoted(rest):
    with pytest.raises(InvalidInput, match="give PostgreSQL's address") as refusal:
        Address.parse(f"postgresql://{rest}")
    assert "s3cret" not in str(refusal.value)


def test_a_missing_driver_is_named(shotscribe, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setitem(sys.modules, "psycopg", None)
    ran = shotscribe(Site(tmp_path, tmp_path), "index", "--index-url", f"postgresql://{HOST}:9/films")
    assert (ran.status, "pip install 'shotscribe[postgres]'" in ran.err) == (2, True)


def test_the_address_has_its_older_name_too_and_is_not_shown(monkeypatch):
    monkeypatch.setenv("SHOTSCRIBE_OPENSEARCH_URL", "older s3cret")
    assert [Settings().index_url, Settings(index_url="").index_url] == ["older s3cret", ""]
    monkeypatch.setenv("SHOTSCRIBE_INDEX_URL", "newer s3cret")
    assert (Settings().index_url, "s3cret" in repr(Settings())) == ("newer s3cret", False)


def test_the_doctor(shotscribe, url, tmp_path, monkeypatch):  # noqa: F811
    def examine(url):
        ran = shotscribe(site, "doctor", SHOTSCRIBE_INDEX_URL=url)
        assert "s3cret" not in ran.out + ran.err
        return ran.out

    monkeypatch.setattr(doctor, "_CHECKS", [check for check in doctor._CHECKS if check[0] == "index"])
    site = Site(tmp_path, tmp_path)
    add(site.archive, "a", ["A dog.", "A cat."])
    assert re.match("FAIL  index: .*password authentication failed", examine(url.replace("s3cret", "wrong-s3cret")))
    assert re.match("ok    index: .*will build it", examine(url))
    shotscribe(site, "index", "--index-url", url)
    assert re.match("ok    index: .*holds 2 shots", examine(url))


def test_the_commands_and_the_server(shotscribe, web, at_once, url, sql, name, caplog):  # noqa: F811
    def found(path):
        return [hit["key"] for hit in client.get(path).json()["hits"]]

    site = Site(web.folder / "root", web.folder)
    for key, caption in (("cow.mp4", "A cow grazes."), ("okapi.mp4", "An okapi grazes.")):
        add_video(web.archive, key, [shot(caption, attributes={"motion": "pan"})])
    early = shotscribe(site, "search", "cow", "--index-url", url)
    assert (early.status, "run `shotscribe index" in early.err, "s3cret" in early.err) == (1, True, False)
    assert shotscribe(site, "index", "--index-url", url, "--json").json["shots"] == 2
    ran = shotscribe(site, "search", "cow", "--json", SHOTSCRIBE_INDEX_URL=url)
    assert [hit["caption"] for hit in ran.json["hits"]] == ["A cow grazes."]
    sql.execute("UPDATE shotscribe_index SET built = false")
    assert "still being built" not in caplog.text
    ran = shotscribe(site, "search", "cow", "--json", SHOTSCRIBE_INDEX_URL=url)
    assert (len(ran.json["hits"]), "still being built" in caplog.text) == (1, True)

    client = web.client(index_url=url)
    seen = client.get("/api/shot?key=okapi.mp4&time_s=0").json()["revision"]
    client.post("/api/edits", json={"key": "okapi.mp4", "time_s": 0, "seen": seen, "tags": ["Ituri"]})
    assert (found("/api/search?q=ituri"), "okapi.mp4" in client.get("/?q=grazes").text) == (["okapi.mp4"], True)
    assert shotscribe(site, "erase", "okapi.mp4", "--yes", SHOTSCRIBE_INDEX_URL=url).status == 0
    assert found("/api/search?q=grazes") == found("/api/review") == ["cow.mp4"]
    check_that_the_server_rebuilds(web, client, lambda: sql.execute(f"DROP SCHEMA {name} CASCADE"), "cow")
