import pytest

from archive.access import Embargoes
from archive.changes import record_change
from tests.receiver import SECRET, receiving
from tests.servers import wait_for
from tests.sidecars import add_video, shot

WRONG, RIGHT = "Mister Gorbachoff spoke", "Mr <b>Gorbachev</b> spoke"


@pytest.fixture(autouse=True)
def _video(web):
    add_video(web.archive, "a.mp4", [shot("A man.", speech="Good evening"), shot("A hall.", speech=WRONG)])


def correction(client, text, **options):
    line = client.get("/api/transcript?key=a.mp4&offset=1", **options).json()["lines"][0]
    return {"key": "a.mp4", "time_s": line["start_s"], "seen": line["revision"], "text": text}


def test_a_correction_reaches_search_pages_and_exports(web):
    client = web.client()
    web.server.warm_up()
    change = correction(client, RIGHT) | {"author": "Ann"}
    (line,) = client.post("/api/transcript", json=change).json()["lines"]
    assert (line["text"], line["original"], line["origin"], line["author"]) == (RIGHT, WRONG, "person", "Ann")
    assert [hit["start_s"] for hit in client.get("/api/search?q=gorbachev").json()["hits"]] == [2]
    assert client.get("/api/search?q=mister").json()["hits"] == []
    assert "Mr &lt;b&gt;Gorbachev" in client.get("/video?key=a.mp4").text
    for format in ("subtitles", "csv", "iiif", "bulk"):
        exported = client.get(f"/api/export/{format}?key=a.mp4").text
        assert ("Gorbachev" in exported, "Gorbachoff" in exported) == (True, False), format
    late = client.post("/api/transcript", json=change | {"text": "Mine"})
    assert (late.status_code, late.json()["current"]) == (409, [line])


def test_a_correction_needs_an_editor_and_records_the_account(web):
    viewer, editor, client = web.bearer("viewer"), web.bearer("editor", "bea"), web.client()
    change = correction(client, RIGHT, headers=viewer) | {"author": "Somebody else"}
    assert client.post("/api/transcript", json=change, headers=viewer).status_code == 403
    assert client.post("/api/transcript", json=change, headers=editor).json()["lines"][0]["author"] == "bea"


def test_the_feed_shows_an_embargoed_video_to_admins_alone(web):
    for key in ("b.mp4", "a.mp4"):
        record_change(web.archive, "annotated", key)
    Embargoes(web.archive).add_key("a.mp4")
    viewer, admin, client = web.bearer("viewer"), web.bearer("admin"), web.client()
    answer = client.get("/api/changes", headers=viewer).json()
    assert ([change["key"] for change in answer["changes"]], answer["cursor"], answer["more"]) == (["b.mp4"], 2, False)
    assert [change["key"] for change in client.get("/api/changes?cursor=1", headers=admin).json()["changes"]] == [
        "a.mp4"
    ]
    assert [client.get(f"/api/changes?cursor={cursor}", headers=admin).status_code for cursor in (3, "x")] == [400, 422]


def test_a_server_sends_webhooks(web):
    with receiving() as receiver:
        client = web.client(webhook_url=receiver.url, webhook_secret=SECRET)
        client.post("/api/transcript", json=correction(client, RIGHT))
        wait_for(lambda: receiver.requests, "the webhook")
    assert (receiver.requests[0]["type"], receiver.requests[0]["data"]["key"]) == ("video.edited", "a.mp4")
