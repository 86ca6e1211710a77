"""Tests a store's conditional writes. Leases depend on them, and some stores accept the headers but ignore them."""

import threading
import uuid
from contextlib import suppress

from archive import layout
from archive.errors import Conflict, StoreError, UnsafeOperation
from archive.parallel import THREADS, in_parallel
from archive.stores.base import Store

RACES = 3


def check_conditional_writes(store: Store) -> None:
    """Raise `UnsafeOperation` if two writers can both win, whether one after the other or at the same instant."""
    key = layout.PROBES + uuid.uuid4().hex
    try:
        expected = None
        for _ in range(RACES):
            winners = _count_race_winners(store, key, expected)
            winners += _try_swap(store, key, expected)  # a latecomer, with what is now a stale version
            if winners > 1:
                raise UnsafeOperation(
                    f"{store.uri()} ignores conditional writes: {winners} writers won where only one may, so workers "
                    "would overwrite each other. Keep the annotations on a store that honours If-Match and "
                    "If-None-Match on PUT, such as AWS S3, MinIO, SeaweedFS 4.18 or later, or a folder"
                )
            written = store.read(key)
            if written is None or written.version == expected:
                raise StoreError(f"{store.uri()} accepted none of {THREADS + 1} conditional writes")
            expected = written.version
    finally:
        with suppress(StoreError):
            store.delete(key)


def _count_race_winners(store: Store, key: str, expected: str | None) -> int:
    """Start several conditional writes at once, and count those that succeed."""
    start = threading.Barrier(THREADS)

    def run(_: int) -> bool:
        start.wait()
        with suppress(StoreError):  # a store may throttle racers rather than answer them
            return _try_swap(store, key, expected)
        return False

    return sum(in_parallel(run, range(THREADS)))


def _try_swap(store: Store, key: str, expected: str | None) -> bool:
    try:
        store.compare_and_swap(key, uuid.uuid4().bytes, expected=expected)
    except Conflict:
        return False
    return True
