"""Against a real OpenSearch, which takes long to start: every test that needs it is in this file."""

import base64
import hmac
import os
import re
import shutil
import tempfile
import threading
import uuid
from contextlib import closing, contextmanager
from hashlib import sha256
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import opensearchpy
import pytest

from archive import layout
from archive.errors import InvalidInput, StoreError, UnsafeOperation
from archive.search import Index, Query
from archive.search.cluster import Address
from archive.search.embedded import EmbeddedBackend
from archive.search.opensearch import OpenSearchBackend
from tests import needs
from tests.archive.search.contract import (
    SearchContract,
    UpdateContract,
    add,
    check_that_the_server_rebuilds,
    encoder,
    fill_archive,
    save_correction,
    search_ids,
    shot_with_vector,
)
from tests.servers import HOST, Server, free_ports, unprivileged
from tests.shotscribe.conftest import shotscribe  # noqa: F401
from tests.shotscribe.web.conftest import at_once, web  # noqa: F401
from tests.sidecars import add_video, folder_archive, shot, write_sidecar
from tests.sites import Site

PARTS = ("agent", "bin", "config", "lib", "modules/lang-painless", "modules/reindex", "modules/transport-netty4")
SETTINGS = """
discovery.type: single-node
network.host: {host}
http.port: {port}
transport.port: {transport}
node.processors: 1
cluster.routing.allocation.disk.threshold_enabled: false
"""
JVM = (
    "-Xms384m -Xmx384m -Xshare:auto -XX:+UseSerialGC -XX:TieredStopAtLevel=1 21-:-javaagent:agent/opensearch-agent.jar"
)


class Node(Server):
    def probe(self):
        self.client.cluster.health(wait_for_status="yellow")

    @property
    def url(self):
        return f"http://{HOST}:{self.port}"

    @property
    def client(self):
        return opensearchpy.OpenSearch(self.url, timeout=120, max_retries=0)


@pytest.fixture(scope="module")
def node():
    program = Path(needs.program("opensearch"))
    with tempfile.TemporaryDirectory() as folder, configured(program, Path(folder)).running() as running:
        yield running


def configured(program, folder):
    port, transport = free_ports(2)
    for part in PARTS:  # it writes into its home, so it gets one of its own
        shutil.copytree(program.resolve().parent.parent / part, folder / part)
    config, launcher = folder / "config", folder / "bin" / "opensearch"
    (config / "opensearch.yml").write_text(SETTINGS.format(host=HOST, port=port, transport=transport))
    (config / "jvm.options").write_text("\n".join([*JVM.split(), "-Djava.io.tmpdir=${OPENSEARCH_TMPDIR}"]))
    env = os.environ | {"OPENSEARCH_PATH_CONF": str(config), "OPENSEARCH_TMPDIR": str(folder)}
    if (java := program.with_name("java")).exists():  # conda-forge's, which is newer than the system's may be
        env["OPENSEARCH_JAVA_HOME"] = str(java.resolve().parent.parent)
    return Node(folder, [*unprivileged(folder), launcher], port, env)


@pytest.fixture(scope="module")
def filled_archive(tmp_path_factory):
    fill_archive(archive := folder_archive(tmp_path_factory.mktemp("filled")))
    return archive


@pytest.fixture(scope="module")
def filled(node, filled_archive):
    index = Index(OpenSearchBackend(f"{node.url}/filled", "root"), [encoder()], filled_archive.annotations)
    index.update(filled_archive)
    return index


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture
def open_index(node, name, archive):
    return lambda *encoders, root="root", url=f"{node.url}/{name}": Index(
        OpenSearchBackend(url, root), encoders, archive.annotations
    )


class TestContract(SearchContract, UpdateContract):
    @pytest.fixture
    def lose_index(self, node, name):
        return lambda: node.client.indices.delete(index=name)


def test_answers_as_the_embedded_index_does(filled, filled_archive, tmp_path):
    embedded = Index(EmbeddedBackend(tmp_path / "index"), [encoder()], filled_archive.annotations)
    embedded.update(filled_archive)
    for text in ("a dog in the street", "puppy sofa", "zeppelin over the beaches", '"a dog" 北京'):
        ours, theirs = (index.search(Query(text)) for index in (filled, embedded))
        assert [(hit.id, hit.matches) for hit in ours] == [(hit.id, hit.matches) for hit in theirs]
        assert [hit.score for hit in ours] == pytest.approx([hit.score for hit in theirs], abs=1e-3)


def test_a_refused_shot_is_reported_and_tried_again(archive, open_index, node, name):
    good, bad = (
        add(archive, "good", ["A dog."]),
        add(archive, "bad", [shot_with_vector("A dog.", concepts={"x" * 40_000: (1, 1)})]),
    )
    index = open_index(encoder())
    for _ in range(2):
        (problem,) = index.update(archive).failed
        assert problem.key == "bad"
        assert bad.shots[0].id in problem.reason
    hits = node.client.search(index=name, body={"query": {"match": {"caption": "dog"}}})["hits"]["hits"]
    assert [hit["_id"] for hit in hits] == [good.shots[0].id]
    bad.shots[0].keyframes[0].concepts = []
    write_sidecar(archive, bad)
    assert (index.update(archive).failed, search_ids(index, "dog")) == ([], ["bad#0", "good#0"])


def test_an_update_cut_short_leaves_no_shot_behind(archive, open_index, monkeypatch):
    add(archive, "a", ["A dog."])
    index = open_index(encoder())
    with monkeypatch.context() as patch:
        patch.setattr(OpenSearchBackend, "_commit_stamps", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            index.update(archive)
    assert search_ids(index, "dog") == ["a#0"]
    archive.annotations.delete(layout.sidecar("a"))
    assert (index.update(archive).removed, search_ids(index, "dog")) == (1, [])


def test_a_lost_index_is_rebuilt_and_no_other_is_touched(archive, open_index, node, name):
    add(archive, "a", ["A dog."])
    index = open_index(encoder())
    index.update(archive)
    with pytest.raises(UnsafeOperation, match="is of root, not of elsewhere"):
        open_index(encoder(), root="elsewhere").update(archive)
    node.client.indices.delete(index=name)
    assert search_ids(index, "dog") == ["a#0"]
    node.client.indices.delete(index=name)
    node.client.index(index=name, id="1", body={"somebody": "else's"})
    with pytest.raises(UnsafeOperation, match="not made by"):
        index.update(archive)
    assert node.client.exists(index=name, id="1")


def test_an_index_that_is_deleted_during_a_write_is_rebuilt(archive, open_index, node, name, monkeypatch):
    """The write makes OpenSearch create an index of that name, which mustn't be taken for somebody else's."""

    def delete_then_write(*arguments):
        monkeypatch.undo()
        node.client.indices.delete(index=f"{name},{name}-videos")
        return index.backend._bulk(*arguments)

    add(archive, "a", [shot_with_vector("A dog.")])
    index = open_index(encoder())
    monkeypatch.setattr(index.backend, "_bulk", delete_then_write)
    index.update(archive)
    assert (index.backend.is_built(), search_ids(index, "puppy")) == (True, ["a#0"])


def test_an_amendment_that_another_process_overtakes_is_not_left_standing(archive, open_index, monkeypatch):
    def overtake(document):
        monkeypatch.undo()
        save_correction(archive, "a", 1, caption="A yak.")
        open_index(encoder()).update(archive)
        return index.backend._document_action(document)

    add(archive, "a", ["A dog."])
    index = open_index(encoder())
    index.update(archive)
    save_correction(archive, "a", 1, caption="A fox.")
    monkeypatch.setattr(index.backend, "_document_action", overtake)
    for _ in range(2):
        index.update(archive)
    assert (search_ids(index, "yak"), search_ids(index, "fox")) == (["a#0"], [])


def test_a_graph_needs_the_plugin(archive, open_index, node, name):
    with pytest.raises(StoreError, match=r"unknown setting \[index.knn\]"):
        open_index(encoder(), url=f"{node.url}/{name}?knn").update(archive)


def test_the_commands(shotscribe, node, name, tmp_path):  # noqa: F811
    site, url = Site(tmp_path, tmp_path), f"http://me:s3cret@{HOST}:{node.port}/{name}"
    add(site.archive, "a.mp4", ["A dog."])
    early = shotscribe(site, "search", "dog", "--field", "caption", "--opensearch", url)
    assert (early.status, "run `shotscribe index" in early.err, "s3cret" in early.err) == (1, True, False)
    assert shotscribe(site, "index", "--opensearch", url, "--json").json["shots"] == 1
    for command in (["search", "dog", "--field", "caption"], ["review"]):
        ran = shotscribe(site, *command, "--json", SHOTSCRIBE_OPENSEARCH_URL=url)
        assert [hit["caption"] for hit in ran.json["hits"]] == ["A dog."]


def test_a_search_rebuilds_the_index_of_an_earlier_release(shotscribe, node, name, tmp_path, monkeypatch):  # noqa: F811
    site, url = Site(tmp_path, tmp_path), f"{node.url}/{name}"
    with monkeypatch.context() as earlier:
        earlier.setattr("archive.search.cluster.INDEX_VERSION", 1)
        assert shotscribe(site, "index", "--opensearch", url).status == 0
    add(site.archive, "a.mp4", [shot(labels=["dusk"])])
    ran = shotscribe(site, "search", "dusk", "--field", "labels", "--opensearch", url, "--json")
    assert [hit["key"] for hit in ran.json["hits"]] == ["a.mp4"]


def test_the_server_follows_an_edit_an_embargo_and_an_erasure(shotscribe, web, at_once, node, name):  # noqa: F811
    site, url = Site(web.folder / "root", web.folder), f"{node.url}/{name}"
    for key, caption in (("cow.mp4", "A cow grazes."), ("okapi.mp4", "An okapi grazes.")):
        add_video(web.archive, key, [shot(caption, attributes={"motion": "pan"})])
    admin, client = web.bearer("admin"), web.client(opensearch_url=url)

    def found(path, headers=None):
        return sorted(hit["key"] for hit in client.get(path, headers=headers).json()["hits"])

    def stored():
        return str(node.client.search(index=f"{name}*", size=100)["hits"]["hits"])

    assert found("/api/search?q=grazes") == ["cow.mp4", "okapi.mp4"]
    seen = client.get("/api/shot?key=okapi.mp4&time_s=0").json()["revision"]
    client.post("/api/edits", json={"key": "okapi.mp4", "time_s": 0, "seen": seen, "tags": ["Ituri"]})
    assert (found("/api/search?q=ituri"), "Ituri" in stored()) == (["okapi.mp4"], True)

    assert shotscribe(site, "embargo", "okapi.mp4").status == 0
    for path in ("/api/search?q=grazes", "/api/search?where=motion=pan", "/api/review"):
        assert (found(path), found(path, admin)) == (["cow.mp4"], ["cow.mp4", "okapi.mp4"])
    for path in ("/", "/?q=grazes", "/library", "/review"):
        assert ["okapi" in client.get(path, headers=headers).text for headers in (None, admin)] == [False, True]

    assert shotscribe(site, "erase", "okapi.mp4", "--yes", SHOTSCRIBE_OPENSEARCH_URL=url).status == 0
    assert found("/api/search?q=grazes") == found("/api/search?q=grazes", admin) == ["cow.mp4"]
    assert [word in stored().lower() for word in ("cow", "okapi", "ituri")] == [True, False, False]
    check_that_the_server_rebuilds(web, client, lambda: node.client.indices.delete(index=f"{name}-videos"), "cow")


@pytest.mark.parametrize(
    ("url", "shown", "credentials"),
    [
        ("http://host:9200", "http://host:9200/shotscribe", None),
        ("https://me:p%40ss@host/proxy/films/", "https://host:443/proxy/films", ("me", "p@ss")),
        ("http://me:a/b#c@d?@[::1]:9200/", "http://[::1]:9200/shotscribe", ("me", "a/b#c@d?")),
    ],
)
def test_addresses(url, shown, credentials):
    address = Address.parse(url)
    assert (str(address), address.credentials) == (shown, credentials)


@pytest.mark.parametrize("url", ["me:s3cret@host:9200", "http://me:s3cret", "http://me:s3cret@host/*", "ftp://host"])
def test_a_bad_address_is_not_quoted(url):
    with pytest.raises(InvalidInput) as refusal:
        Address.parse(url)
    assert "s3cret" not in str(refusal.value)


def test_the_password_is_sent_but_never_shown(caplog):
    sent = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            sent.append(base64.b64decode(self.headers["Authorization"].split()[1]))
            self.send_error(401)

    with HTTPServer((HOST, 0), Refusing) as server:
        backend = OpenSearchBackend(f"http://me:s3cret@{HOST}:{server.server_port}", "root")
        threading.Thread(target=server.handle_request).start()
        with pytest.raises(StoreError, match="refuses this user") as refused:
            backend.counts(frozenset())
    with pytest.raises(StoreError, match="can't reach") as unreachable:
        backend.counts(frozenset())
    assert sent == [b"me:s3cret"]
    assert "s3cret" not in f"{refused.value} {unreachable.value} {caplog.text}"


@pytest.mark.parametrize(
    ("url", "region"),
    [
        ("https://search-films-abc.eu-west-1.es.amazonaws.com/films?knn", "eu-west-1"),
        ("https://vpc-films-abc.cn-north-1.es.amazonaws.com.cn", "cn-north-1"),
        ("https://search-films-abc.aos.us-east-2.on.aws", "us-east-2"),
        ("https://search.example.org?knn&aws_region=sa-east-1", "sa-east-1"),
        ("https://me:password@search-films-abc.eu-west-1.es.amazonaws.com", None),
        ("https://films.eu-west-1.es.amazonaws.com.example.org", None),
    ],
)
def test_only_amazon_domains_without_a_password_are_signed_for(url, region):
    assert Address.parse(url).aws_region == region


def test_serverless_is_refused_with_the_reason():
    with pytest.raises(InvalidInput, match="Serverless lacks"):
        Address.parse("https://abc123.eu-west-1.aoss.amazonaws.com")


def test_every_request_has_a_valid_sigv4_signature(archive, open_index, node, name, monkeypatch):
    """A proxy in front of the real server checks each request as it arrives, as Amazon's front end does."""

    class Verifying(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if not is_signed(self.command, self.path, self.headers, body):
                return self.send_error(403)
            with closing(HTTPConnection(HOST, node.port)) as server:
                server.request(self.command, self.path, body, {"Content-Type": self.headers["Content-Type"]})
                answer = server.getresponse()
                self.send_response(answer.status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                return self.wfile.write(answer.read())

        do_GET = do_PUT = do_POST = do_DELETE = forward

    monkeypatch.setenv("AWS_SESSION_TOKEN", "session")
    add(archive, "a", [shot(speech="Zoë")])
    with serving(HTTPServer((HOST, 0), Verifying)) as port:
        url = f"http://{HOST}:{port}/{name}?aws_region=eu-west-1"
        index = open_index(encoder(), url=url)
        assert (index.update(archive).indexed, search_ids(index, "zoë")) == (1, ["a#0"])
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        with pytest.raises(StoreError, match="refuses these AWS credentials"):
            OpenSearchBackend(url, "root").counts(frozenset())


def is_signed(method, path, headers, body):
    """Check a request by the steps of AWS Signature Version 4, for the secret key `test`, without botocore."""
    scope, names, signature = re.findall(r"=(?:test/)?([^,]+)", headers["Authorization"])
    url = urlsplit(path)
    query = urlencode(sorted(parse_qsl(url.query, keep_blank_values=True)), quote_via=quote)
    signed = "".join(f"{name}:{headers[name]}\n" for name in names.split(";"))
    request = "\n".join([method, quote(url.path), query, signed, names, sha256(body).hexdigest()])
    text = "\n".join(["AWS4-HMAC-SHA256", headers["X-Amz-Date"], scope, sha256(request.encode()).hexdigest()])
    key = b"AWS4test"
    for part in (headers["X-Amz-Date"][:8], "eu-west-1", "es", "aws4_request", text):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature and headers["X-Amz-Security-Token"] == "session"


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever).start()
    with server:
        try:
            yield server.server_port
        finally:
            server.shutdown()
