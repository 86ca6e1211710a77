import json
from urllib.parse import unquote, urlsplit

from iiif_prezi3 import Manifest

from archive.exports.base import urls_under
from tests.archive.exports.special_characters import KEY, TEXT
from tests.sidecars import spoken, write_sidecar


def nodes(value):
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        yield from nodes(child)


def said(page):
    return [(each["motivation"], each["target"].partition("#")[2], each["body"]["value"]) for each in page["items"]]


def test_a_manifest_is_valid_with_web_addresses_that_are_each_used_once(exported):
    manifest = json.loads(exported("iiif", KEY, "bare.mp4"))
    assert [canvas.duration for canvas in Manifest(**manifest).items] == [7, 4]
    ids = [node["id"] for node in nodes(manifest) if "id" in node and node["type"] != "Image"]
    assert len(set(ids)) == len(ids)
    assert all(address.startswith("http://") and address.isascii() and " " not in address for address in ids)
    assert not any(value == [] for node in nodes(manifest) for value in node.values())


def test_annotations_and_ranges_follow_shots_and_scenes(exported):
    urls = {"video": urls_under("https://example.org/v/"), "document": "https://example.org/m?key=a"}
    manifest = json.loads(exported("iiif", KEY, **urls))
    (canvas,) = manifest["items"]
    assert unquote(urlsplit(canvas["items"][0]["items"][0]["body"]["id"]).path) == f"/v/{KEY}"
    describing, tagging = ["describing", "commenting"], ["tagging", "commenting"]
    assert [(page["label"]["en"][0], said(page)) for page in canvas["annotations"]] == [
        ("Speech", [("supplementing", "t=0,2", "Good evening")]),
        ("Shot descriptions", [(describing, "t=0,2", "A dog."), (describing, "t=2,5", TEXT)]),
        (
            "Notes and tags",
            [("commenting", "t=2,5", "one\n\n* LOC: two"), (tagging, "t=2,5", "@home"), (tagging, "t=2,5", "Ελλάδα")],
        ),
        ("On-screen text", [("supplementing", "t=0,2", "NEWS")]),
        ("Labels", [(tagging, "t=2,5", TEXT), (tagging, "t=2,5", "dusk")]),
    ]
    assert {each["body"]["format"] for page in canvas["annotations"] for each in page["items"]} == {"text/plain"}
    opening, ending = manifest["structures"][0]["items"][0]["items"]
    assert [each["items"][0]["id"] for each in opening["items"]] == [f"{canvas['id']}#t={t}" for t in ("0,2", "2,5")]
    assert (opening["label"], ending["label"]) == ({"none": ["<Opening> "]}, {"none": [TEXT]})


def test_speech_that_outlasts_the_picture_stays_on_the_canvas(archive, exported):
    sidecar = archive.read_sidecar("bare.mp4")
    sidecar.transcript = [spoken("over", 3, 5), spoken("beyond", 6, 7)]
    write_sidecar(archive, sidecar)
    (page,) = json.loads(exported("iiif", "bare.mp4"))["items"][0]["annotations"]
    assert [times for _, times, _ in said(page)] == ["t=3,4", "t=3.999999,4"]
