"""A server keeps its index fresh, and says when it is incomplete. No listing is due during these tests."""

import threading
from unittest.mock import Mock

import pytest

from archive import changes, layout
from archive.changes import FeedFollower, record_change
from archive.errors import StoreError
from archive.sidecar import Sidecar
from shotscribe.web import background, indexing, video_cache
from shotscribe.web.background import PeriodicTask
from tests.servers import wait_for
from tests.sidecars import add_video, edit


@pytest.fixture
def client(web):
    add_video(web.archive, "a.mp4", ["A dog."], assets=False)
    client = web.client()
    assert keys(client, "dog") == ["a.mp4"]
    return client


def keys(client, query):
    return [hit["key"] for hit in client.get("/api/search", params={"q": query}).json()["hits"]]


def publish(archive, key, caption, kind="annotated"):
    add_video(archive, key, [caption], assets=False)
    record_change(archive, kind, key)


def test_the_feed_brings_new_videos_edits_and_removals_without_a_listing(web, client, monkeypatch):
    monkeypatch.setattr(web.archive, "list_sidecars", None)
    publish(web.archive, "b.mp4", "A cat.", "partial")
    edit(web.archive, "a.mp4", 1, caption="A zebra.")
    wait_for(lambda: keys(client, "cat") + keys(client, "zebra") == ["b.mp4", "a.mp4"])
    web.archive.annotations.delete(layout.sidecar("b.mp4"))
    record_change(web.archive, "removed", "b.mp4")
    wait_for(lambda: keys(client, "cat") == [])


def test_changes_wait_while_the_index_is_out_of_reach(web, client, monkeypatch):
    monkeypatch.setattr(web.archive, "list_sidecars", None)
    with monkeypatch.context() as patch:
        patch.setattr(web.server.index.backend, "write", Mock(side_effect=StoreError("it is restarting")))
        publish(web.archive, "b.mp4", "A cat.")
        wait_for(lambda: web.server.indexing.feed.last_error == "it is restarting")
    wait_for(lambda: keys(client, "cat") == ["b.mp4"])


def test_the_first_search_after_an_idle_time_finds_what_came_meanwhile(web, client, monkeypatch):
    feed = web.server.indexing.feed
    monkeypatch.setattr(indexing, "FEED_WAIT_S", 600)
    monkeypatch.setattr(feed, "_interval_s", 600)
    asleep, wait = threading.Event(), feed._woken.wait
    monkeypatch.setattr(feed._woken, "wait", lambda pause_s: (pause_s >= 600 and asleep.set(), wait(pause_s)))
    assert asleep.wait(600)
    feed._last_request_at -= background.IDLE_AFTER_S
    publish(web.archive, "b.mp4", "A cat.")
    assert keys(client, "cat") == ["b.mp4"]


def test_a_restarted_server_answers_from_its_index_if_catching_up_takes_long(web, monkeypatch):
    add_video(web.archive, "a.mp4", ["A dog."], assets=False)
    web.app()
    web.server.index.update(web.archive)
    monkeypatch.setattr(indexing, "REBUILD_WAIT_S", 0)
    with pytest.raises(StoreError, match="still being built"):
        web.server.indexing.require_built()
    monkeypatch.setattr(background, "FIRST_RUN_WAIT_S", 0)
    assert web.server.indexing.unfinished == ""


def test_a_lost_index_says_that_it_is_being_rebuilt_until_it_is_whole(web, client, monkeypatch):
    may_read, read = threading.Event(), web.archive.read_sidecar
    monkeypatch.setattr(web.archive, "read_sidecar", lambda key: may_read.wait(600) and read(key))
    monkeypatch.setattr(indexing, "REBUILD_WAIT_S", 0)
    next(web.folder.glob("cache/index/*.sqlite")).unlink()
    try:
        for path in ("/api/search?q=dog", "/api/search/fields", "/api/review", "/api/search?q=dog"):
            answer = client.get(path)
            assert (answer.status_code, answer.headers["retry-after"]) == (503, "10")
            assert "is being rebuilt" in answer.json()["detail"]
        for path in ("/?q=dog", "/", "/review"):
            page = client.get(path).text
            assert "is being rebuilt" in page
            assert "Nothing has been annotated" not in page
    finally:
        may_read.set()
    wait_for(lambda: client.get("/api/search?q=dog").status_code == 200)
    assert (keys(client, "dog"), "rebuilt" in client.get("/?q=dog").text) == (["a.mp4"], False)


@pytest.mark.parametrize(("found_work", "pause_s"), [(True, 7), (False, 1000)])
def test_only_a_long_look_that_finds_nothing_earns_a_long_pause(monkeypatch, found_work, pause_s):
    now, pauses = [0], []
    monkeypatch.setattr(background, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    task = PeriodicTask("index", lambda: now.__setitem__(0, 100), 7, lambda result: found_work)
    monkeypatch.setattr(task._woken, "wait", lambda seconds: (pauses.append(seconds), task.stop()))
    task._repeat()
    assert pauses == [pause_s]


def test_a_follower_crosses_pages_and_passes_over_a_damaged_one(web, monkeypatch):
    monkeypatch.setattr(changes, "PAGE_SIZE", 2)
    record_change(web.archive, "annotated", "before")
    follower = FeedFollower(web.archive)
    for key in "abcdef":
        record_change(web.archive, "annotated", key)
    web.archive.annotations.write(f"{layout.CHANGES}000000001.json", b"{")
    assert ([change.key for change in follower.new_changes()], follower.new_changes()) == (list("adef"), [])
    record_change(web.archive, "edited", "g")
    assert [change.key for change in follower.new_changes()] == ["g"]


def test_a_follower_misses_nothing_after_a_damaged_last_page_is_moved_away(web):
    page, follower = f"{layout.CHANGES}000000000.json", FeedFollower(web.archive)
    web.archive.annotations.write(page, b"{")
    assert follower.new_changes() == []
    web.archive.annotations.delete(page)
    record_change(web.archive, "edited", "a")
    assert [change.key for change in follower.new_changes()] == ["a"]


def test_edits_and_long_videos_leave_no_more_in_memory_than_the_limit(web, monkeypatch):
    monkeypatch.setattr(video_cache, "MAX_SHOTS", 10)
    for key in "abc":
        add_video(web.archive, key, ["A dog."] * 4, assets=False)
    web.app()
    sidecar = web.server.load("a").video.sidecar
    for caption in ("A cat.", "A yak."):
        edit(web.archive, "a", 1, caption=caption)
        video = web.server.load("a").video
        assert (video.shots[0].caption, video.sidecar is sidecar, len(web.server._videos)) == (caption, True, 1)
    for key in "bc":
        web.server.load(key)
    assert len(web.server._videos) == 2


def test_an_edit_is_saved_and_indexed_from_the_sidecar_that_its_page_read(web, client, monkeypatch):
    seen = client.get("/api/shot", params={"key": "a.mp4", "time_s": 1}).json()["revision"]
    monkeypatch.setattr(Sidecar, "model_validate_json", parse := Mock(wraps=Sidecar.model_validate_json))
    client.post("/api/edits", json={"key": "a.mp4", "time_s": 1, "seen": seen, "tags": ["yak"]})
    assert (keys(client, "yak"), parse.call_count) == (["a.mp4"], 0)
    publish(web.archive, "a.mp4", "A heron by a lake.")
    wait_for(lambda: keys(client, "heron"), "the new sidecar")
