"""Playback from S3 over TLS: a real S3 server, behind a loopback front with its own certificate authority."""

import ssl
import subprocess
import threading
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from archive.errors import StoreError
from archive.stores import open_store
from shotscribe.web.playback.original import SourceVideo, Unplayable
from shotscribe.web.playback.source import ffmpeg_input
from shotscribe.web.playback.transcode import Rendition, transcode
from tests import needs
from tests.ingest import films
from tests.servers import HOST, free_ports, make_certificate
from tests.shotscribe.web.conftest import WebFixture
from tests.shotscribe.web.helpers import frames_of, store_video, wait_until_prepared

FRAMES = 50


class TlsFront(BaseHTTPRequestHandler):
    """Passes reads on to S3. It refuses presigned URLs, as S3 does once their session has ended."""

    def forward(self):
        if "X-Amz-Signature" in self.path or self.server.is_refusing:
            return self.send_error(403)
        with closing(HTTPConnection(HOST, self.server.s3_port)) as s3, suppress(OSError):
            s3.request(self.command, self.path, headers=dict(self.headers))
            answer = s3.getresponse()
            self.send_response_only(answer.status)
            for name, value in [*answer.getheaders(), ("Connection", "close")]:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.read()[: self.server.max_body_bytes])
        return None

    do_GET = do_HEAD = forward


@pytest.fixture
def front(s3_server, s3_root, tmp_path, monkeypatch):
    """The front, with boto3 pointed at it and trusting it. Its `facts` are those of the stored video a.mkv."""
    needs.program("ffmpeg")
    films.write(tmp_path / "a.mkv", films.take(films.CAT, FRAMES), codec="ffv1")
    make_certificate(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    with ThreadingHTTPServer((HOST, 0), TlsFront) as server:
        server.facts = store_video(WebFixture(s3_root, tmp_path, None).archive, "a.mkv", tmp_path / "a.mkv").video
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.s3_port, server.is_refusing, server.max_body_bytes = s3_server.port, False, None
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://{HOST}:{server.server_port}")
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        yield server
        server.shutdown()


@pytest.fixture
def original(front, s3_root):
    store = open_store(f"{s3_root}/videos")
    return SourceVideo(store, store.stat("a.mkv"), front.facts)


def copy_of(original, folder):
    transcode(original, Rendition.whole(original.facts), folder / "copy.mp4", lambda _: None)
    return (folder / "copy.mp4").read_bytes()


def test_a_private_authority_is_trusted_through_aws_ca_bundle(front, s3_root, tmp_path):
    with ExitStack() as stack:
        client = WebFixture(s3_root, tmp_path, stack).client()
        url = wait_until_prepared(client, "/api/playback", key="a.mkv").json()["url"]
        assert len(frames_of(client.get(url).content)) == FRAMES


def test_an_unknown_authority_is_refused_by_the_probe_and_by_ffmpeg(original, s3_root, monkeypatch):
    monkeypatch.delenv("AWS_CA_BUNDLE")
    untrusting = SourceVideo(open_store(f"{s3_root}/videos"), original.entry, original.facts)
    with pytest.raises(Unplayable, match="CERTIFICATE_VERIFY_FAILED"):
        untrusting.tracks()
    with (
        pytest.raises(StoreError, match="CERTIFICATE_VERIFY_FAILED"),
        ffmpeg_input(untrusting.store, original.entry) as source,
    ):
        subprocess.run(["ffmpeg", "-v", "quiet", "-http_proxy", "none", "-i", source.address], check=False)


def test_a_transcode_outlives_its_connections_and_ignores_the_http_proxy(front, original, tmp_path, monkeypatch):
    original.tracks()
    front.max_body_bytes = original.entry.size // 3
    monkeypatch.setattr("archive.stores.s3.CHUNK_BYTES", 4096)
    monkeypatch.setenv("http_proxy", f"http://{HOST}:{free_ports(1)[0]}")
    monkeypatch.setenv("no_proxy", "")
    assert len(frames_of(copy_of(original, tmp_path))) == FRAMES


def test_losing_access_fails_the_copy_with_the_stores_reason(front, original, tmp_path):
    original.tracks()
    front.is_refusing = True
    with pytest.raises(StoreError, match="403"):
        copy_of(original, tmp_path)
