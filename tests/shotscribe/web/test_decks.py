"""Operations on decks, what a deck says of its videos, and the timecode of clips."""

import hashlib
import io
import json
import os
from fractions import Fraction

import av
import pytest

from archive.access import Embargoes
from archive.decks import FOLDER, Deck, Slide, read_deck, save_deck
from archive.identity import Identities
from tests import needs
from tests.ingest import films
from tests.shotscribe.web.helpers import store_video, wait_until_prepared
from tests.sidecars import add_video, write_sidecar

URL = "/api/decks/talk"


def add_identified(archive, key, data, **facts):
    """Store a file, with a sidecar that knows its version and identity."""
    archive.videos.write(key, data)
    sidecar = add_video(archive, key, ["A dog.", "A cat."], **facts)
    sidecar.source.version, sidecar.source.bytes = archive.videos.stat(key).version, len(data)
    sidecar.source.identity = hashlib.sha256(data).hexdigest()
    write_sidecar(archive, sidecar)
    Identities(archive.annotations).add(sidecar.source)


@pytest.fixture
def client(web, at_once):
    add_identified(web.archive, "a.mp4", b"film", rate="30000/1001", timecode="00:00:59;00")
    slides = [Slide(id="a", key="a.mp4", end_s=2, heading="A"), Slide(id="b"), Slide(id="c")]
    save_deck(web.archive, Deck(id="talk", title="Talk", slides=slides))
    return web.client()


def send(client, op, **fields):
    return client.post(f"{URL}/operations", json={"op": op, **fields})


def ids(answer):
    return "".join(slide["id"] for slide in answer.json()["slides"])


def test_an_operation_that_is_sent_twice_has_one_effect(client):
    for op, fields, order in [
        ("move", {"id": "c", "before": "b"}, "acb"),
        ("add", {"slide": {"id": "d"}, "before": "a"}, "dacb"),
        ("set", {"id": "d", "field": "heading", "value": " New  one ", "seen": ""}, "dacb"),
        ("remove", {"id": "c"}, "dab"),
        ("move", {"id": "d", "before": None}, "abd"),
    ]:
        first, second = send(client, op, **fields), send(client, op, **fields)
        assert (ids(first), first.json()) == (order, second.json())
    assert ids(send(client, "move", id="a", before="c")) == ids(send(client, "move", id="a", before="a")) == "abd"


def test_only_a_change_of_the_same_text_conflicts(client):
    assert send(client, "set", id="a", field="heading", value="Theirs", seen="A").is_success
    assert send(client, "set", field="title", value="Mine", seen="Talk").json()["title"] == "Mine"
    refusal = send(client, "set", id="a", field="heading", value="Mine", seen="A")
    assert (refusal.status_code, refusal.json()["current"]["slides"][0]["heading"]) == (409, "Theirs")
    assert "removed" in send(client, "set", id="z", field="text", value="Mine").json()["detail"]
    assert send(client, "set", id="a", field="heading", value="x" * 201).status_code == 400
    assert send(client, "shuffle").status_code == 422


def test_a_slide_is_trimmed_to_frames_of_its_video(client):
    slide = send(client, "trim", id="a", start="00:01:00;02", end=1.5).json()["slides"][0]
    assert (slide["start_s"], slide["end_s"]) == (1.001, 1.5015)
    assert send(client, "trim", id="a", end=99).json()["slides"][0]["end_s"] == 4.004
    for fields, cause in [({"end": "00:01:00;02"}, "must come before"), ({"start": "00:01:00;00"}, "skips")]:
        assert cause in send(client, "trim", id="a", **fields).json()["detail"]
    assert send(client, "trim", id="b", end=1).status_code == 400


def test_no_operation_reaches_an_embargoed_slide(web, client):
    before = read_deck(web.archive, "talk").slides[0]
    Embargoes(web.archive).add_key("a.mp4")
    assert ids(send(client, "remove", id="a")) == ids(send(client, "add", slide={"id": "a"})) == "bc"
    assert ids(send(client, "move", id="a", before=None)) == ids(send(client, "move", id="c", before="a")) == "bc"
    for op, fields in [("set", {"field": "heading", "value": "B", "seen": "?"}), ("trim", {"end": 1})]:
        hidden, absent = (send(client, op, id=name, **fields) for name in "az")
        assert (hidden.status_code, hidden.text, "a.mp4" in hidden.text) == (409, absent.text, False)
    assert send(client, "add", slide={"key": "a.mp4", "end_s": 1}).status_code == 404
    assert ids(send(client, "remove", id="b")) == "c"
    assert read_deck(web.archive, "talk").slides[0] == before


def test_slides_without_ids_get_ids_that_last_and_programs_need_not_send_them(web, client):
    slides = [{"heading": "Twin"}, {"heading": "Twin"}, {"heading": "Last", "id": 7}]
    old = {"schema_version": 1, "title": "Old", "slides": slides, "revision": "r1"}
    web.archive.annotations.write(f"{FOLDER}talk.json", json.dumps(old).encode())
    first, second, _ = client.get(URL).json()["slides"]
    assert ids(send(client, "remove", id=first["id"])) == f"{second['id']}7"
    assert len({slide["id"] for slide in client.post(f"{URL}/slides", json=second).json()["slides"]}) == 3
    revised = client.get(URL).json() | {"slides": slides[:2]}
    saved = client.put(URL, json=revised).json()
    assert client.put(URL, json=revised).json() == saved
    assert len({slide["id"] for slide in saved["slides"]} - {""}) == 2


def test_exports_flag_a_replaced_or_deleted_video_and_follow_a_moved_one(web, client):
    path = web.archive.videos.local_path("a.mp4")

    def exported():
        return client.get(f"{URL}/edl", params={"media_root": "/mnt", "handles_s": 0.5}).text

    os.utime(path, (1, 1))
    assert "WARNING" not in exported()
    path.write_bytes(b"FILM")
    assert "has changed" in exported()
    assert all("(video changed)" in client.get(f"{URL}/{name}").text for name in ("otio", "fcpxml"))
    path.unlink()
    assert "no longer in the archive" in exported()
    add_identified(web.archive, "b.mp4", b"film")
    assert ("file:///mnt/b.mp4" in exported(), "WARNING" in exported()) == (True, False)


@pytest.mark.parametrize("query", ["handles_s=-1", "handles_s=nan", "handles_s=inf", "media_root=archive"])
def test_a_wrong_hand_off_is_refused(client, query):
    assert client.get(f"{URL}/fcpxml?{query}").status_code in (400, 422)


@pytest.mark.parametrize(
    ("rate", "start", "start_s", "expected"),
    [
        ("30000/1001", "00:59:59;20", 0.4004, "01:00:00;02"),
        ("25/1", None, 0.4, "00:00:00:10"),
        ("15/1", "10:00:00:00", 0.4, "10:00:00:06"),
    ],
)
def test_a_clip_carries_its_source_timecode(web, tmp_path, rate, start, start_s, expected):
    needs.program("ffmpeg")
    films.write(tmp_path / "a.mp4", films.flat((200, 0, 0), 20, (64, 48)), rate=Fraction(rate))
    sidecar = store_video(web.archive, "a.mp4", tmp_path / "a.mp4")
    sidecar.video.start_timecode = start
    write_sidecar(web.archive, sidecar)
    client = web.client()
    url = wait_until_prepared(client, "/api/clips", key="a.mp4", start_s=start_s).json()["url"]
    with av.open(io.BytesIO(client.get(url).content)) as container:
        assert container.streams.video[0].metadata["timecode"] == expected
