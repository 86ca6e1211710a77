import socket
import threading
from contextlib import ExitStack, contextmanager

import pytest
import uvicorn
from fastapi.testclient import TestClient

from archive.access import Accounts, Role
from archive.library import Archive
from shotscribe.searching import IndexedArchive
from shotscribe.settings import Settings
from shotscribe.web.app import create_app
from shotscribe.web.state import Limits, ServerState
from tests.servers import HOST, wait_for


class WebFixture:
    """An archive to fill, and then a server on it."""

    def __init__(self, root, folder, stack):
        self.roots = {"videos": f"{root}/videos", "annotations": f"{root}/annotations"}
        self.archive = Archive.open(*self.roots.values())
        self.folder, self._stack = folder, stack

    def app(self, limits=None, **changes):
        defaults = {"cache": self.folder / "cache", "scratch": self.folder / "scratch", "scan_interval_s": 600}
        source = IndexedArchive(Settings(**self.roots | defaults | changes))
        source.archive = self.archive  # so that a test can inject faults into the server's own stores
        self.server = ServerState(source, limits or Limits())
        return create_app(self.server)

    def client(self, **changes):
        return self._stack.enter_context(TestClient(self.app(**changes), "http://localhost"))

    def bearer(self, role, name=None):
        """The headers of a new account's API token. The account is named after its role by default."""
        accounts = Accounts(self.archive)
        _, secret = accounts.create_token(accounts.add(name or role, Role(role)).name)
        return {"Authorization": f"Bearer {secret}"}

    def listen(self, **changes):
        """Its address, on a real socket."""
        return self._stack.enter_context(listening(self.app(**changes)))


@contextmanager
def listening(app):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
    with socket.create_server((HOST, 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            wait_for(lambda: server.started, "the server to start")
            yield f"http://{HOST}:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def at_once(monkeypatch):
    """Makes servers follow a change of embargoes or accounts at once, and not within seconds."""
    monkeypatch.setattr("shotscribe.web.expiring.MAX_AGE_S", 0)


@pytest.fixture
def web(tmp_path):
    with ExitStack() as stack:
        yield WebFixture(tmp_path / "root", tmp_path, stack)


@pytest.fixture
def any_web(any_root, tmp_path):
    with ExitStack() as stack:
        yield WebFixture(any_root, tmp_path, stack)
