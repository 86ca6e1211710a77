"""Stores named accounts, their roles and their API tokens. Of a token, only the digest is kept."""

import hashlib
import secrets
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from enum import StrEnum
from typing import Literal

from pydantic import AwareDatetime, Field

from archive import layout
from archive.access.files import SharedFile
from archive.documents import sanitize_line
from archive.edits import MAX_AUTHOR_CHARACTERS
from archive.errors import InvalidInput
from archive.library import Archive
from archive.sidecar import Model
from archive.stores.names import compose

PATH = f"{layout.ACCESS}accounts.json"
TOKEN_PREFIX = "shotscribe_"  # lets secret scanners, and the server, tell an API token from other text
MAX_LABEL_CHARACTERS = 200
MAX_SUBJECT_CHARACTERS = 255  # OpenID Connect's own limit


class Role(StrEnum):
    VIEWER = "viewer"  # searches, plays and exports
    EDITOR = "editor"  # also corrects, keeps decks and uploads
    ADMIN = "admin"  # also sees embargoed videos


class Token(Model):
    id: str
    digest: str
    label: str = ""
    made_at: AwareDatetime


class Account(Model):
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    """New each time that a name is added, so that no sign-in outlives its account."""
    name: str
    role: Role
    subject: str = ""
    """The OpenID provider's `sub` for this person. If it is empty, the name is matched instead."""
    tokens: list[Token] = []  # noqa: RUF012


class AccountList(Model):
    schema_version: Literal[1]
    accounts: list[Account]

    def named(self, name: str) -> Account | None:
        """Find an account by its name, in any case."""
        return next((account for account in self.accounts if _fold(account.name) == _fold(name)), None)

    def with_token(self, secret: str) -> Account | None:
        digest = digest_secret(secret)
        return next((each for each in self.accounts if any(token.digest == digest for token in each.tokens)), None)

    def of_person(self, subject: str, verified_email: str) -> Account | None:
        """Find the account of somebody whom the OpenID provider vouches for."""
        for account in self.accounts:
            if subject == (account.subject or account.name):
                return account
        by_email = self.named(verified_email)
        return by_email if by_email and not by_email.subject else None


class Accounts:
    """An archive's accounts. A method raises `InvalidInput` if the account or token that it is given doesn't exist."""

    def __init__(self, archive: Archive) -> None:
        self._file = SharedFile(archive.annotations, PATH, AccountList(schema_version=1, accounts=[]))

    def read(self) -> AccountList:
        return self._file.read()

    def get(self, name: str) -> Account:
        return _existing(self.read(), name)

    def add(self, name: str, role: Role, subject: str = "") -> Account:
        name = compose(sanitize_line(name, "A name", MAX_AUTHOR_CHARACTERS))
        if not name:
            raise InvalidInput("An account needs a name, such as an email address")
        account = Account(name=name, role=role, subject=_checked_subject(subject))

        def append(stored: AccountList) -> None:
            if (taken := stored.named(name)) is None:
                stored.accounts.append(account)
            elif taken.id != account.id:
                raise InvalidInput(f"There is already an account called {taken.name}, with the role {taken.role}")

        self._update(append)
        return account

    def change(self, name: str, role: Role | None = None, subject: str | None = None) -> Account:
        """Give an account another role or subject. None leaves one as it is."""

        def assign(stored: AccountList) -> None:
            account = _existing(stored, name)
            account.role = role or account.role
            account.subject = account.subject if subject is None else _checked_subject(subject)

        self._update(assign)
        return self.get(name)

    def remove(self, name: str) -> Account:
        """Remove an account, which voids its tokens and sign-ins."""
        account = self.get(name)

        def drop(stored: AccountList) -> None:
            stored.accounts = [each for each in stored.accounts if each.id != account.id]

        self._update(drop)
        return account

    def create_token(self, name: str, label: str = "") -> tuple[Token, str]:
        """Make an API token that acts as an account. Return it with its secret, which can't be had again."""
        secret = TOKEN_PREFIX + secrets.token_hex(32)
        label = sanitize_line(label, "A label", MAX_LABEL_CHARACTERS)
        token = Token(id=secrets.token_hex(6), digest=digest_secret(secret), label=label, made_at=datetime.now(UTC))

        def append(stored: AccountList) -> None:
            if token not in (account := _existing(stored, name)).tokens:
                account.tokens.append(token)

        self._update(append)
        return token, secret

    def revoke_token(self, id_or_secret: str) -> tuple[Account, Token]:
        """Void a token, and the sign-ins that were made with it."""
        given = id_or_secret.strip()
        owned = ((account, token) for account in self.read().accounts for token in account.tokens)
        found = next((pair for pair in owned if given == pair[1].id or digest_secret(given) == pair[1].digest), None)
        if found is None:
            raise InvalidInput("There is no such token. `shotscribe token list` gives their ids")

        def drop(stored: AccountList) -> None:
            for account in stored.accounts:
                account.tokens = [token for token in account.tokens if token != found[1]]

        self._update(drop)
        return found

    def _update(self, change: Callable[[AccountList], None]) -> None:
        def checked(stored: AccountList) -> None:
            change(stored)
            subjects = [account.subject for account in stored.accounts if account.subject]
            if len(set(subjects)) < len(subjects):
                raise InvalidInput("Another account has that subject already")

        self._file.update(checked)


def digest_secret(secret: str) -> str:
    """Return a secret's SHA-256. The secrets here are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _existing(stored: AccountList, name: str) -> Account:
    if (account := stored.named(name)) is None:
        raise InvalidInput(f"There is no account called {name}. `shotscribe account list` gives their names")
    return account


def _checked_subject(subject: str) -> str:
    return sanitize_line(subject, "A subject", MAX_SUBJECT_CHARACTERS)


def _fold(name: str) -> str:
    return compose(sanitize_line(name)).lower()  # casefold would make straße@ and strasse@ one address
