"""A real OpenID Connect provider on loopback."""

from contextlib import contextmanager
from operator import attrgetter

import httpx2
import oidc_provider_mock
import pytest
from authlib.oauth2 import OAuth2Request
from oidc_provider_mock._app import OpenIDCode


@contextmanager
def running_provider(people, callback_url):
    """Yield the settings of a client that is registered with it."""
    options = {"require_client_registration": True, "require_nonce": True, "user_claims": people}
    with pytest.MonkeyPatch.context() as patch, oidc_provider_mock.run_server_in_thread(**options) as server:
        _adapt_to_authlib(patch)
        issuer = f"http://localhost:{server.server_port}"
        client = httpx2.post(f"{issuer}/oauth2/clients", json={"redirect_uris": [callback_url]}, trust_env=False).json()
        yield {
            "oidc_issuer": issuer,
            "oidc_client_id": client["client_id"],
            "oidc_client_secret": client["client_secret"],
        }


def _adapt_to_authlib(patch):
    """oidc-provider-mock 0.3.4 uses server-side names that Authlib 1.10 dropped. The client's side is untouched."""
    for name in ("redirect_uri", "data"):
        patch.setattr(OAuth2Request, name, property(attrgetter(f"payload.{name}")), raising=False)
    patch.setattr(OpenIDCode, "resolve_client_private_key", lambda self, _: self.get_jwt_config(None)["key"])
    patch.setattr(OpenIDCode, "get_client_claims", lambda self, _: {"iss": self.get_jwt_config(None)["iss"]})
