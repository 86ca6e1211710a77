"""Sends the change feed to one receiver as Standard Webhooks: in order, and each change at least once.

The record at `DELIVERY` says how far the feed has been sent. It is also the lease that lets one process send at a time,
and the pause after a failure, since nobody sends until it is older than its `hold_s`.
"""

import base64
import json
import logging
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

import httpx2
from standardwebhooks import Webhook

from archive import layout
from archive.changes import Change, read_changes
from archive.documents import parse_document
from archive.errors import Conflict, InvalidInput
from archive.library import Archive
from archive.sidecar import Model
from archive.stores.base import Blob

DELIVERY = f"{layout.CHANGES}webhook.json"
TIMEOUT_S = 15
BATCH_S = 10  # a process that dies has about this much sending done again
LEASE_S = BATCH_S + 3 * TIMEOUT_S  # the last request may wait to connect, to write and to read
MAX_PAUSE_S = 60
MIN_SECRET_BYTES = 24

logger = logging.getLogger(__name__)


class Receiver:
    """The address that gets the webhooks, and the secret that signs them. Raises `InvalidInput` for a bad one."""

    def __init__(self, url: str, secret: str) -> None:
        self._url, self._signer = _parse_url(url), Webhook(_parse_secret(secret))
        self.origin = f"{self._url.scheme}://{self._url.netloc.decode()}"  # a path or password may be a secret too

    def send(self, client: httpx2.Client, change: Change) -> str:
        """Post a change. Returns why it wasn't accepted, or nothing if it was."""
        data = {"key": change.key, "cursor": change.cursor}
        body = json.dumps({"type": f"video.{change.kind}", "timestamp": change.made_at.isoformat(), "data": data})
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": change.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(change.id, now, body),
        }
        try:
            with client.stream("POST", self._url, content=body, headers=headers) as response:  # its body isn't read
                advice = ", and redirects are not followed" if response.is_redirect else ""
                return "" if response.is_success else f"it answered {response.status_code}{advice}"
        except httpx2.HTTPError as error:
            return f"{type(error).__name__}: {error}"


class Delivery(Model):
    schema_version: Literal[1] = 1
    cursor: int = 0
    """Of the last change that the receiver accepted."""
    hold_s: float = 0
    failures: int = 0
    """In a row."""
    error: str = ""
    nonce: str = ""
    """Fresh in every write, because an ETag is a hash of the content."""


def read_delivery(archive: Archive) -> Delivery:
    """Read how far the feed has been sent. Raises `UnusableObject` if that record is damaged."""
    return _read(archive)[0]


def send_changes(archive: Archive, receiver: Receiver, is_stopping: Callable[[], bool] = lambda: False) -> bool:
    """Send a batch of changes, unless another process is sending or a pause lasts. Returns whether any were due."""
    delivery, blob = _read(archive)
    if blob and delivery.hold_s and blob.age_s < delivery.hold_s:
        return True
    changes = read_changes(archive, delivery.cursor).changes
    if not changes:
        return False
    with suppress(Conflict):  # another process has taken over, and sends again whatever isn't on record
        version = _claim(archive, delivery, blob)
        _send_batch(receiver, changes, delivery, is_stopping)
        delivery.hold_s = min(2 ** min(delivery.failures, 16) - 1, MAX_PAUSE_S)
        _write(archive, delivery, version)
    return True


def _send_batch(receiver: Receiver, changes: list[Change], delivery: Delivery, is_stopping: Callable[[], bool]) -> None:
    """Send changes until one fails or the time is up, and note the result in `delivery`."""
    deadline = time.monotonic() + BATCH_S
    with httpx2.Client(timeout=TIMEOUT_S, follow_redirects=False, headers={"user-agent": "shotscribe"}) as client:
        for change in changes:
            if is_stopping() or time.monotonic() > deadline:
                return
            delivery.error = receiver.send(client, change)
            if delivery.error:
                delivery.failures += 1
                facts = {"receiver": receiver.origin, "cursor": change.cursor, "reason": delivery.error}
                logger.warning("webhook failed", extra=facts)
                return
            delivery.cursor, delivery.failures = change.cursor, 0


def _claim(archive: Archive, delivery: Delivery, previous: Blob | None) -> str:
    """Take the lease and return the record's new version, or raise `Conflict`."""
    delivery.hold_s = LEASE_S
    with suppress(Conflict):  # the write may have landed and lost its answer
        _write(archive, delivery, previous.version if previous else None)
    current, blob = _read(archive)
    if blob is None or current.nonce != delivery.nonce:
        raise Conflict("another process is sending")
    return blob.version


def _read(archive: Archive) -> tuple[Delivery, Blob | None]:
    blob = archive.annotations.read(DELIVERY)
    return parse_document(Delivery, blob.data, archive.annotations.uri(DELIVERY)) if blob else Delivery(), blob


def _write(archive: Archive, delivery: Delivery, version: str | None) -> None:
    delivery.nonce = uuid.uuid4().hex
    archive.annotations.compare_and_swap(DELIVERY, delivery.model_dump_json().encode(), expected=version)


def _parse_url(text: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        if (url := httpx2.URL(text)).scheme in ("http", "https") and url.host:
            return url
    raise InvalidInput("SHOTSCRIBE_WEBHOOK_URL must be an address that starts with https:// or http://")


def _parse_secret(text: str) -> bytes:
    """Decode a secret strictly. The library would drop the characters that aren't base64, and take what is left."""
    encoded = text.strip().removeprefix("whsec_").rstrip("=")
    with suppress(ValueError):
        if len(secret := base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)) >= MIN_SECRET_BYTES:
            return secret
    raise InvalidInput(
        f"SHOTSCRIBE_WEBHOOK_SECRET must be whsec_ and then at least {MIN_SECRET_BYTES} random bytes in base64. "
        "Make one with: echo whsec_$(openssl rand -base64 32)"
    )
