"""The server behind a real TLS proxy. browser/test_journeys.py takes a browser through one."""

import ssl
from urllib.parse import parse_qs, urlsplit

import httpx2
import pytest

from tests.openid_provider import running_provider
from tests.servers import Nginx
from tests.shotscribe.web.helpers import AS_BROWSER
from tests.sidecars import add_video

TOKEN = "0123456789abcdef"


@pytest.fixture
def client(web, tmp_path_factory):
    add_video(web.archive, "a.mp4", ["A dog."])
    folder = tmp_path_factory.mktemp("nginx")
    with (
        running_provider([], "https://localhost/unused") as provider,
        Nginx(folder, web.listen(token=TOKEN, uploads=True, **provider)).running() as proxy,
    ):
        trust = ssl.create_default_context(cafile=folder / "ca.pem")
        with httpx2.Client(base_url=proxy.url, verify=trust, trust_env=False, timeout=None) as client:
            yield client


def test_cookies_are_secure_and_every_address_is_the_proxys(client):
    origin = str(client.base_url).removesuffix("/")
    assert client.get("/library", headers=AS_BROWSER).headers["location"] == "/login?then=/library"
    leaving = client.get("/login/oidc")
    assert parse_qs(urlsplit(leaving.headers["location"]).query)["redirect_uri"] == [f"{origin}/login/oidc/callback"]
    entered = client.post("/login", data={"token": TOKEN}, headers={"Origin": origin})
    assert "Secure" in entered.headers["set-cookie"]

    assert client.get("/library/").headers["location"] == f"{origin}/library"
    manifest = client.get("/api/export/iiif?key=a.mp4")
    assert manifest.json()["id"].startswith(f"{origin}/")
    assert "http://127" not in manifest.text
    for sender, status in ((origin, 201), ("https://other.test", 403)):
        assert client.post("/api/decks", json={"title": "Dogs"}, headers={"Origin": sender}).status_code == status
    assert client.put("/api/upload?name=big.mp4", content=bytes(9 << 20)).status_code == 201
