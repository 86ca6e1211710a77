"""Chooses the one worker of a fleet that lists. Two at once would only waste requests, so this needn't be strict."""

import json
import os
import socket
import uuid
from contextlib import suppress

from archive import layout
from archive.errors import Conflict
from archive.stores.base import Blob, Store


class Election:
    """One worker's part in the leader election, which is a lease on `state/lister.json`."""

    def __init__(self, store: Store, lease_s: float) -> None:
        self._store = store
        self._lease_s = lease_s
        self._worker_id = uuid.uuid4().hex

    def try_to_lead(self) -> bool:
        """Take or renew the lister's lease if possible. True while this worker holds it."""
        blob = self._store.read(layout.LISTER)
        holder, lease_s = _parse_lease(blob)
        if blob and holder == self._worker_id and blob.age_s < lease_s / 3:
            return True
        if blob and holder not in ("", self._worker_id) and blob.age_s <= lease_s:
            return False
        return self._write(self._worker_id, blob)

    def resign(self) -> None:
        """Release the lease, if this worker holds it."""
        blob = self._store.read(layout.LISTER)
        if _parse_lease(blob)[0] == self._worker_id:
            self._write("", blob)

    def _write(self, holder: str, previous: Blob | None) -> bool:
        record = {"schema_version": 1, "holder": holder, "lease_s": self._lease_s, "nonce": uuid.uuid4().hex}
        record["worker"] = f"{socket.gethostname()}:{os.getpid()}"
        expected = previous.version if previous else None
        try:
            self._store.compare_and_swap(layout.LISTER, json.dumps(record).encode(), expected=expected)
        except Conflict:
            return False
        return True


def _parse_lease(blob: Blob | None) -> tuple[str, float]:
    """The holder's id and its lease in seconds. An absent or damaged record has no holder."""
    with suppress(ValueError, KeyError, TypeError):
        if blob:
            record = json.loads(blob.data)
            return str(record["holder"]), float(record["lease_s"])
    return "", 0
