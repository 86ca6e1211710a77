"""The types that the API declares, and its warnings about unknown parameters."""

from contextlib import ExitStack

import jsonschema
import pytest

from shotscribe.web.pages.reference import describe_type
from tests.shotscribe.web.conftest import WebFixture
from tests.shotscribe.web.helpers import Page
from tests.sidecars import add_video

HEADER = "Shotscribe-Warning"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("types")
    with ExitStack() as stack:
        web = WebFixture(folder / "root", folder, stack)
        add_video(web.archive, "a.mp4", ["A dog."])
        yield web.client()


@pytest.fixture(scope="module")
def document(client):
    return client.get("/openapi.json").json()


def is_typed(schema, types, seen=()):
    """Whether a schema, and all that it holds, says what its values are."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return name in seen or is_typed(types[name], types, (*seen, name))
    parts = [*schema.get("properties", {}).values()]
    parts += [part for name in ("anyOf", "oneOf", "prefixItems") for part in schema.get(name, [])]
    parts += [schema[name] for name in ("items", "additionalProperties") if isinstance(schema.get(name), dict)]
    if not parts:
        return schema.get("type") not in (None, "object", "array")
    return all(is_typed(part, types, seen) for part in parts)


def test_every_answer_has_a_type(document):
    untyped = []
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            for status, answer in operation["responses"].items():
                content = answer.get("content", {})
                schemas = [content["application/json"].get("schema", {})] if [*content] == ["application/json"] else []
                is_known = content and all(is_typed(each, document["components"]["schemas"]) for each in schemas)
                if not is_known and status not in ("204", "304"):
                    untyped.append(f"{method} {path} {status}")
    assert untyped == []


def test_the_reference_names_each_type_and_describes_it(client, document):
    page = Page(client.get("/docs"))
    linked = {address[1:] for address in page.values("a", "href") if address.startswith("#")} - {"main"}
    assert {"Hits", "ErrorAnswer"} <= linked <= set(page.values("div", "id"))
    assert "list of Hit " in page.text
    assert "text/csv" in page.text
    either = {"anyOf": [{"additionalProperties": {"enum": ["a", 1]}}, {"prefixItems": [{"type": "number"}] * 2}]}
    assert "".join(text for text, _ in describe_type(either)) == 'map of "a" or 1 or [number, number]'


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("/api/search?q=dog&limit=1", "200"),
        ("/api/video?key=a.mp4", "200"),
        ("/api/videos?name=a", "200"),
        ("/api/shot?key=a.mp4", "4XX"),
    ],
)
def test_an_unknown_parameter_changes_nothing_but_is_named(client, document, url, status):
    plain, warned = client.get(url), client.get(f"{url}&lmit=0&lmit=1")
    warning = 'The unknown parameter "lmit" was ignored.'
    assert (HEADER in plain.headers, plain.json().get("warnings", [])) == (False, [])
    assert (warned.status_code, warned.json()) == (plain.status_code, plain.json() | {"warnings": [warning]})
    assert (warned.headers[HEADER], int(warned.headers["Content-Length"])) == (warning, len(warned.content))
    declared = document["paths"][url.partition("?")[0]]["get"]["responses"][status]["content"]["application/json"]
    jsonschema.validate(warned.json(), document | declared["schema"])
    assert "warnings" in document["components"]["schemas"][declared["schema"]["$ref"].split("/")[-1]]["properties"]


def test_an_unknown_field_of_a_body_is_named(client):
    made = client.post("/api/decks", json={"title": "Dogs", "titel": "", "slides": [{"heading": "A", "txt": "B"}]})
    assert (made.status_code, made.json()["title"]) == (201, "Dogs")
    assert sorted(warning.split('"')[1] for warning in made.json()["warnings"]) == ["slides.0.txt", "titel"]
    assert "warnings" not in client.post("/api/decks", json={"title": "Dogs"}).json()


@pytest.mark.parametrize("format", ["csv", "otio"])
def test_a_file_stays_as_it_is_and_the_header_holds_any_name(client, format):
    url = f"/api/export/{format}?key=a.mp4"
    warned = client.get(f"{url}&format=edl&%E7%8C%AB%0D%0Aa=1&" + "&".join(f"{n}{'x' * 500}" for n in range(50)))
    assert warned.content == client.get(url).content
    names = [warning.split('"')[1] for warning in warned.headers.get_list(HEADER)]
    assert (names[:2], len(names), len(names[-1])) == (["format", r"\u732b\r\na"], 10, 40)
