"""A webhook receiver on loopback, which checks each signature as a customer's would."""

import base64
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from tests.servers import HOST

SECRET = "whsec_" + base64.b64encode(b"a secret of twenty-four bytes or so").decode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        event = Webhook(SECRET).verify(self.rfile.read(int(self.headers["content-length"])), dict(self.headers))
        server.requests.append(event | {"id": self.headers["webhook-id"], "path": self.path})
        server.answering.wait()
        self.send_response(server.statuses.pop(0) if server.statuses else 204)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    """Gives a server with its `url` and `requests`. It answers with its `statuses` first, and while `answering`."""
    with ThreadingHTTPServer((HOST, 0), _Handler) as server:
        server.url = f"http://{HOST}:{server.server_port}/hook"
        server.requests, server.statuses, server.answering = [], [], threading.Event()
        server.answering.set()
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()
