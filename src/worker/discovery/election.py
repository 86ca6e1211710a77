"""Choosing the one worker of a fleet that lists. Two at once would only waste requests, so this needn't be strict."""

import json
import os
import socket
import uuid
from contextlib import suppress

from archive import layout
from archive.errors import Conflict
from archive.stores.base import Blob, Store


class Election:
    def __init__(self, store: Store, lease_s: float) -> None:
        self._store = store
        self._lease_s = lease_s
        self._candidate = uuid.uuid4().hex

    def campaign(self) -> bool:
        """Take or keep the post if possible. True while this worker has it."""
        blob = self._store.read(layout.LISTER)
        holder, lease_s = _holder(blob)
        if blob and holder == self._candidate and blob.age_s < lease_s / 3:
            return True
        if blob and holder not in ("", self._candidate) and blob.age_s <= lease_s:
            return False
        return self._write(self._candidate, blob)

    def resign(self) -> None:
        blob = self._store.read(layout.LISTER)
        if _holder(blob)[0] == self._candidate:
            self._write("", blob)

    def _write(self, holder: str, over: Blob | None) -> bool:
        note = {"schema_version": 1, "holder": holder, "lease_s": self._lease_s, "nonce": uuid.uuid4().hex}
        note["worker"] = f"{socket.gethostname()}:{os.getpid()}"
        try:
            self._store.swap(layout.LISTER, json.dumps(note).encode(), expected=over.version if over else None)
        except Conflict:
            return False
        return True


def _holder(blob: Blob | None) -> tuple[str, float]:
    with suppress(ValueError, KeyError, TypeError):
        if blob:
            note = json.loads(blob.data)
            return str(note["holder"]), float(note["lease_s"])
    return "", 0
