"""Gives FFmpeg a video's bytes from any store.

It gets no presigned URL. Such a URL expires with a role's session, perhaps in the middle of a transcode, and
whether FFmpeg checks a certificate depends on its build. Reading through the store leaves TLS, AWS_CA_BUNDLE and the
renewal of credentials to boto3.
"""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import NamedTuple

from archive.errors import ArchiveError
from archive.stores.base import Entry, Store
from shotscribe.web.playback.ranges import requested_range

LOOPBACK = "127.0.0.1"
READ_TIMEOUT_S = 90  # longer than the store takes to give up, so that its error is the one reported


class FfmpegInput(NamedTuple):
    """An address for FFmpeg's `-i`, and the options that go before it."""

    address: str
    options: dict[str, str]


@contextmanager
def ffmpeg_input(store: Store, entry: Entry) -> Iterator[FfmpegInput]:
    """Yield a local file's path, or else the address of a loopback relay that lasts as long as the block.

    If the store refused the relay's last request, that error is raised at the end of the block, because FFmpeg can
    take a lost input for the end of the file.
    """
    if path := store.local_path(entry.key):
        yield FfmpegInput(f"file:{path}", {"protocol_whitelist": "file"})
        return
    options = {"protocol_whitelist": "http,tcp", "reconnect": "1", "rw_timeout": str(READ_TIMEOUT_S * 10**6)}
    options["http_proxy"] = "none"  # FFmpeg would send even a loopback request to the environment's proxy
    with _Relay(store, entry) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.05], name="relay", daemon=True).start()
        try:
            yield FfmpegInput(f"http://{LOOPBACK}:{relay.server_address[1]}{relay.secret_path}", options)
        finally:
            relay.shutdown()
            if relay.error:
                raise relay.error


class _Relay(ThreadingTCPServer):
    """Serves one version of one object over HTTP on loopback, at a path that can't be guessed."""

    daemon_threads = True

    def __init__(self, store: Store, entry: Entry) -> None:
        super().__init__((LOOPBACK, 0), _RelayHandler)
        self.store, self.entry = store, entry
        self.secret_path = f"/{secrets.token_urlsafe()}"
        self.error: Exception | None = None


class _RelayHandler(BaseHTTPRequestHandler):
    server: _Relay

    def do_GET(self) -> None:
        relay, entry = self.server, self.server.entry
        start, end = requested_range(self.headers.get("Range", ""), entry.size) or (0, entry.size)
        if self.path != relay.secret_path:
            return self.send_error(404)
        if start >= end:
            return self.send_error(416)
        try:
            chunks, relay.error = relay.store.stream(entry.key, start, end, version=entry.version), None
        except ArchiveError as error:
            relay.error = error
            return self.send_error(502)
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {start}-{end - 1}/{entry.size}")
        self.send_header("Content-Length", str(end - start))
        # FFmpeg hangs up to seek. If the store hangs up, FFmpeg asks again from where the bytes stopped.
        with suppress(ArchiveError, OSError):
            self.end_headers()
            self.wfile.writelines(chunks)
        return None

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, because each line would hold the secret path."""
