"""Stores browsers' sign-ins, one file each, so that any server can check one and anybody can end one."""

import logging
import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import AwareDatetime

from archive import layout
from archive.access.accounts import digest_secret
from archive.documents import parse_document
from archive.errors import StoreError, UnusableObject
from archive.library import Archive
from archive.parallel import in_parallel
from archive.sidecar import Model

FOLDER = f"{layout.ACCESS}sign-ins/"
LONGEST = timedelta(days=30)

logger = logging.getLogger(__name__)


class SignIn(Model):
    schema_version: Literal[1]
    account: str
    """The account's name. Empty for the server's single token."""
    proof: str
    """The digest of the cookie and the credential together. It tells nothing of either."""
    expires_at: AwareDatetime

    def rests_on(self, cookie: str, credential: str) -> bool:
        """Return whether the sign-in is still in date, and was made with this credential."""
        return datetime.now(UTC) < self.expires_at and self.proof == digest_secret(cookie + credential)


class SignIns:
    """An archive's sign-ins. Each is named by the digest of its cookie, so the store holds no usable secret."""

    def __init__(self, archive: Archive) -> None:
        self._store = archive.annotations
        self._unstored: dict[str, SignIn] = {}  # by path, where the server may not write to the store

    def start(self, account: str, credential: str, lifetime: timedelta) -> str:
        """Record a sign-in and return its cookie. It lasts only while `credential` is valid for the account."""
        cookie = secrets.token_urlsafe(32)
        proof, expires_at = digest_secret(cookie + credential), datetime.now(UTC) + min(lifetime, LONGEST)
        sign_in = SignIn(schema_version=1, account=account, proof=proof, expires_at=expires_at)
        try:
            self._store.write(_path(cookie), sign_in.model_dump_json().encode())  # a random name has one writer
        except StoreError as error:  # as on a read-only mount, or under the first release's IAM policy
            logger.warning("this sign-in will end when the server stops, because it can't be stored: %s", error)
            self._unstored[_path(cookie)] = sign_in
        with suppress(StoreError):
            self._remove_expired()
        return cookie

    def find(self, cookie: str) -> SignIn | None:
        return self._unstored.get(_path(cookie)) or self._read(_path(cookie))

    def end(self, cookie: str) -> None:
        if not self._unstored.pop(_path(cookie), None) and self._store.stat(_path(cookie)):
            self._store.delete(_path(cookie))

    def end_all(self, account: str) -> int:
        """End every stored sign-in of an account, and return how many there were."""
        paths = [entry.key for entry in self._store.list(FOLDER)]
        found = zip(paths, in_parallel(self._read, paths), strict=True)
        own = [path for path, sign_in in found if sign_in and sign_in.account == account]
        in_parallel(self._store.delete, own)
        return len(own)

    def _read(self, path: str) -> SignIn | None:
        with suppress(UnusableObject):  # its owner signs in again
            if blob := self._store.read(path):
                return parse_document(SignIn, blob.data, path)
        return None

    def _remove_expired(self) -> None:
        cutoff = time.time() - LONGEST.total_seconds()
        in_parallel(self._store.delete, [entry.key for entry in self._store.list(FOLDER) if entry.changed_at < cutoff])


def _path(cookie: str) -> str:
    return f"{FOLDER}{digest_secret(cookie)}.json"
