"""What a web server does when its index is lost."""

import threading
from unittest import mock

from tests.servers import wait_for


def check_that_the_server_rebuilds(web, client, lose_index, query):
    """It must refuse the query, and say why, until it can give the same hits as before."""
    path, may_read, read = f"/api/search?q={query}", threading.Event(), web.archive.read_sidecar
    before = client.get(path).json()["hits"]
    with (
        mock.patch.object(web.archive, "read_sidecar", lambda key: may_read.wait(600) and read(key)),
        mock.patch("shotscribe.web.indexing.REBUILD_WAIT_S", 0),
    ):
        lose_index()
        try:
            answer, page = client.get(path), client.get(f"/?q={query}")
        finally:
            may_read.set()
    assert (answer.status_code, "is being rebuilt" in answer.text, "is being rebuilt" in page.text) == (503, True, True)
    wait_for(lambda: client.get(path).status_code == 200)
    assert client.get(path).json()["hits"] == before != []
