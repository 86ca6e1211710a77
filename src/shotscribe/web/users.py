"""Works out who sent a request, and defines the dependencies by which a route demands a role."""

import hmac
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from archive.access import TOKEN_PREFIX, Account, Accounts, Role, SignIn, SignIns, digest_secret
from archive.errors import ArchiveError
from archive.library import Archive
from shotscribe.settings import Settings
from shotscribe.web.expiring import Expiring

COOKIE = "shotscribe"
TOKEN_SIGN_IN = timedelta(days=30)
PROVIDER_SIGN_IN = timedelta(hours=12)  # the provider isn't asked again until it ends
MAX_CACHED_SIGN_INS = 4096


@dataclass(frozen=True)
class User:
    """Whoever sent a request. The single token and an open server give a nameless editor."""

    name: str = ""
    role: Role = Role.EDITOR
    signed_in: bool = True

    @classmethod
    def of(cls, account: Account) -> "User":
        return cls(account.name, account.role)

    @property
    def can_edit(self) -> bool:
        return self.role != Role.VIEWER

    def author(self, typed: str) -> str:
        """Return the name to record on an edit: the account's, or else the one that was typed."""
        return self.name or typed


class Authenticator:
    """Checks tokens and cookies, and starts and ends sign-ins."""

    def __init__(self, settings: Settings, archive: Archive) -> None:
        self._token = settings.token.get_secret_value() if settings.token else ""
        self.is_open = not (self._token or settings.oidc_issuer)
        self._accounts, self._sign_ins = Expiring(Accounts(archive).read), SignIns(archive)
        self._sign_in = lru_cache(MAX_CACHED_SIGN_INS)(self._watch_sign_in)

    def identify(self, request: Request) -> User | None:
        """Return the request's user, or None if it must be refused."""
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        secret = given.strip() if scheme.lower() == "bearer" else ""
        if self._is_single_token(secret):
            return User()
        if secret.startswith(TOKEN_PREFIX):  # a revoked token is refused even by an open server
            account = self._owner(secret)
            return User.of(account) if account else None
        cookie = request.cookies.get(COOKIE)
        return (self._user_of(cookie) if cookie else None) or (User(signed_in=False) if self.is_open else None)

    def offers_sign_in(self) -> bool:
        """Return whether there is anything to sign in with. On an open server, that is an account's token."""
        with suppress(ArchiveError):
            return not self.is_open or bool(self._accounts.get().accounts)
        return True

    def sign_in_with_token(self, secret: str) -> str | None:
        """Start a sign-in with the single token or an API token, and return its cookie. None if it is neither."""
        if self._is_single_token(secret):
            return self._sign_ins.start("", self._token, TOKEN_SIGN_IN)
        account = self._owner(secret)
        return self._sign_ins.start(account.name, digest_secret(secret), TOKEN_SIGN_IN) if account else None

    def sign_in_as_person(self, subject: str, verified_email: str) -> str | None:
        """Start a sign-in that the OpenID provider vouches for, and return its cookie. None if no account matches."""
        self._accounts.expire()
        account = self._accounts.get().of_person(subject, verified_email)
        return self._sign_ins.start(account.name, _person(account), PROVIDER_SIGN_IN) if account else None

    def sign_out(self, cookie: str) -> None:
        self._sign_ins.end(cookie)
        self._sign_in(cookie).expire()

    def _is_single_token(self, secret: str) -> bool:
        return bool(self._token) and hmac.compare_digest(digest_secret(secret), digest_secret(self._token))

    def _owner(self, secret: str) -> Account | None:
        if self._accounts.get().with_token(secret) is None:
            self._accounts.expire()  # it may have been made a moment ago
        return self._accounts.get().with_token(secret)

    def _user_of(self, cookie: str) -> User | None:
        if (sign_in := self._sign_in(cookie).get()) is None:
            return None
        if not sign_in.account:
            return User() if self._token and sign_in.rests_on(cookie, self._token) else None
        if (account := self._accounts.get().named(sign_in.account)) is None:
            return None
        credentials = [_person(account), *(token.digest for token in account.tokens)]
        return User.of(account) if any(sign_in.rests_on(cookie, each) for each in credentials) else None

    def _watch_sign_in(self, cookie: str) -> Expiring[SignIn | None]:
        return Expiring(lambda: self._sign_ins.find(cookie))


def _person(account: Account) -> str:
    """Return the credential of a sign-in through the provider. It changes if the account passes to somebody else."""
    return account.id + account.subject


async def current_user(request: Request) -> User:
    user: User = request.state.user  # set by the security middleware
    return user


async def require_editor(user: Annotated[User, Depends(current_user)]) -> User:
    if not user.can_edit:
        raise HTTPException(403, f"{user.name} is a viewer, and can't change anything.")
    return user


Editor = Annotated[User, Depends(require_editor)]
EDITORS_ONLY = [Depends(require_editor)]  # for the `dependencies` of a route that needs no name


async def require_admin(user: Editor) -> User:
    if user.role != Role.ADMIN:
        raise HTTPException(403, "Only an admin can do that.")
    return user


Admin = Annotated[User, Depends(require_admin)]
