"""The routes behind the video page's timecode box and embargo controls."""

from archive.access import Embargoes, embargoes
from archive.catalogue.store import shard_path
from tests.archive.catalogue.helpers import import_csv
from tests.shotscribe.web.helpers import Page
from tests.sidecars import add_video, shot, write_sidecar


def test_a_shots_own_timecode_leads_into_it(web):
    shots = [shot("A dog.", seconds=1800 * 1001 / 30000), "A cat."]
    sidecar = add_video(web.archive, "a.mp4", shots, rate="30000/1001", timecode="01:00:00;00")
    sidecar.shots[0].end_s = sidecar.shots[1].start_s = 60.064  # as a coarse clock gives it
    write_sidecar(web.archive, sidecar)
    client = web.client()
    timecode = client.get("/api/shot?key=a.mp4&time_s=61").json()["timecode"]
    found = client.get("/api/timecode", params={"key": "a.mp4", "timecode": timecode})
    assert found.json() == {"time_s": 60.064, "timecode": "01:01:00;02"}
    assert client.get("/api/timecode?key=a.mp4&timecode=soon").status_code == 400


def test_only_an_admin_handles_embargoes_and_a_catalogue_rule_outlasts_lifting(web):
    add_video(web.archive, "a.mp4", ["A dog."])
    import_csv(web.archive, "key,rights\na.mp4,restricted\n")
    Embargoes(web.archive).add_where(["rights=restricted"])
    admin, editor, client = web.bearer("admin"), web.bearer("editor"), web.client()
    for method in ("GET", "POST", "DELETE"):
        for headers in (editor, {}):
            refusal = client.request(method, "/api/embargoes?key=a.mp4", json={"key": "a.mp4"}, headers=headers)
            assert refusal.status_code == 403

    client.headers.update(admin)
    assert client.post("/api/embargoes", json={"key": "b.mp4"}).status_code == 404
    assert client.post("/api/embargoes", json={"key": "a.mp4", "until": "2999-12-31"}).is_success
    found = client.get("/api/embargoes?key=a.mp4").json()["embargoes"]
    assert [(each["key"], each["until"]) for each in found] == [(None, None), ("a.mp4", "2999-12-31T23:59:59Z")]
    assert client.delete("/api/embargoes?key=a.mp4").json()["embargoes"] == found[:1]
    assert "by the catalogue rule rights=restricted" in Page(client.get("/video?key=a.mp4")).text


def test_an_admins_video_page_opens_though_the_record_and_the_embargoes_are_damaged(web):
    add_video(web.archive, "a.mp4", ["A dog."])
    for path in (shard_path("a.mp4"), embargoes.PATH):
        web.archive.annotations.write(path, b"{")
    text = Page(web.client().get("/video?key=a.mp4", headers=web.bearer("admin"))).text
    assert ("A dog." in text, text.count("is damaged")) == (True, 2)
