"""Asks an OpenID Connect provider who somebody is, by the authorization code flow with PKCE. Authlib does the work."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import MismatchingStateError
from authlib.integrations.starlette_client import OAuth
from fastapi import HTTPException, Request, Response

from shotscribe.settings import Settings

TIMEOUT_S = 10


class Person(NamedTuple):
    subject: str
    email: str
    email_verified: bool


class Provider:
    """The provider that the settings name. Both steps answer 403 if it refuses, and 502 if it can't be used."""

    def __init__(self, settings: Settings) -> None:
        self._issuer = settings.oidc_issuer
        self._client = OAuth().register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret.get_secret_value() if settings.oidc_client_secret else None,
            server_metadata_url=f"{self._issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": "openid email", "code_challenge_method": "S256", "timeout": TIMEOUT_S},
        )

    async def redirect(self, request: Request, callback_url: str) -> Response:
        """Send the browser to the provider."""
        with self._translating_errors():
            return await self._client.authorize_redirect(request, callback_url)

    async def person(self, request: Request) -> Person:
        """Redeem the code that the browser brought back, and check the ID token."""
        with self._translating_errors():
            token = await self._client.authorize_access_token(request)
            if not (claims := token.get("userinfo")):
                raise HTTPException(502, f"{self._issuer} gave no ID token.")
            if "email" not in claims and "userinfo_endpoint" in self._client.server_metadata:
                claims = await self._client.userinfo(token=token)  # the standard lets an ID token leave it out
        verified = claims.get("email_verified") in (True, "true")  # Amazon Cognito sends a string
        return Person(claims["sub"], claims.get("email") or "", verified)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except MismatchingStateError as error:
            raise HTTPException(403, "That sign-in took too long, or began in another browser. Try again.") from error
        except AuthlibBaseError as error:
            raise HTTPException(403, f"Signing in through {self._issuer} failed: {error}") from error
        except (httpx2.HTTPError, ValueError) as error:
            reason = str(error).partition("\n")[0] or type(error).__name__
            raise HTTPException(502, f"The OpenID provider {self._issuer} can't be used: {reason}") from error
