import pytest

from archive.access import Embargoes
from tests.archive.catalogue.helpers import import_csv
from tests.shotscribe.web.helpers import Page
from tests.sidecars import add_video, make_sidecar, shot, write_sidecar


@pytest.fixture
def client(web):
    shots = [shot("A dog.", attributes={"motion": "pan"}, unsure=True, labels=["dusk"]), "A cat."]
    add_video(web.archive, "News/a.mp4", shots, assets=False, timecode="09:59:59:00")
    add_video(web.archive, "Newsreel/b.mp4", ["A dog."], assets=False)
    add_video(web.archive, "gone.mp4", ["A secret."], assets=False)
    import_csv(web.archive, "key,Title,Rights\nNews/a.mp4,Pets,Cleared\nNewsreel/b.mp4,,Cleared\ngone.mp4,,Sealed")
    Embargoes(web.archive).add_key("gone.mp4")
    return web.client(uploads=True)


def test_hits_have_timecode_title_and_labels_without_a_read_of_the_store(web, client, monkeypatch):
    web.server.indexing.wait(600)
    monkeypatch.setattr(web.archive, "read_sidecar", None)
    (hit,) = client.get("/api/search?q=dog&folder=news").json()["hits"]
    assert (hit["timecode"], hit["end_timecode"]) == ("09:59:59:00", "10:00:01:00")
    assert (hit["title"], hit["labels"], hit["caption_unsure"]) == ("Pets", ["dusk"], True)


def test_a_prefix_is_still_the_start_of_a_key_in_its_own_case(client):
    found = [client.get(f"/api/search?q=dog&prefix={prefix}").json()["hits"] for prefix in ("News", "news")]
    assert list(map(len, found)) == [2, 0]


def test_field_values_are_counted_among_the_visible_hits(client):
    def counted(query):
        fields = client.get(f"/api/search/fields?{query}").json()["fields"]
        return {each["field"]: {value["value"]: value["shots"] for value in each["values"]} for each in fields}

    assert counted("")["catalogue.Rights"] == {"Cleared": 3}
    assert counted("q=dog") == {
        "motion": {"pan": 1},
        "catalogue.Rights": {"Cleared": 2},
        "catalogue.Title": {"Pets": 1},
    }
    assert "Sealed" not in client.get("/?where=rights=cleared").text


def test_the_page_marks_a_chosen_value_however_it_was_typed(client):
    page = Page(client.get("/?where=RIGHTS=cleared&where=movement=panning"))
    removals = [each["href"] for _, each in page.elements if each.get("aria-current") == "true"]
    assert removals == ["/?where=RIGHTS%3Dcleared&browse=True", "/?where=movement%3Dpanning&browse=True"]


def test_the_page_does_not_show_a_hidden_shot_as_the_chosen_one(web, client):
    answer = client.get("/", params={"like": web.archive.read_sidecar("gone.mp4").shots[0].id})
    assert (answer.status_code, "secret" in answer.text, "gone.mp4" in answer.text) == (400, False, False)


def test_review_goes_on_from_a_cursor(client):
    first, *rest = client.get("/api/review").json()["hits"]
    assert client.get("/api/review", params={"after": first["cursor"]}).json()["hits"] == rest != []
    assert [hit["key"] for hit in client.get("/api/review?folder=NEWSREEL").json()["hits"]] == ["Newsreel/b.mp4"]


def test_an_upload_takes_no_name_of_a_hidden_video_or_of_one_from_elsewhere(web, client):
    write_sidecar(web.archive, make_sidecar("elsewhere.mp4", ["A bus."], uri="s3://other/elsewhere.mp4"))
    for name in ("gone.mp4", "elsewhere.mp4"):
        assert client.put(f"/api/upload?name={name}", content=b"film").status_code == 409
