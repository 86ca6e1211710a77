"""Videos with identities and catalogue records, for tests of embargoes."""

import hashlib

from archive.catalogue import Catalogue
from archive.catalogue.store import shard_path
from archive.identity import Identities
from tests.sidecars import add_video, write_sidecar


def add_copy(archive, key, content, shots=("A dog.",)):
    """Store a sidecar as a worker would for a file of this content."""
    sidecar = add_video(archive, key, shots)
    sidecar.source.identity = hashlib.sha256(content.encode()).hexdigest()
    Identities(archive.annotations).add(sidecar.source)
    write_sidecar(archive, sidecar)
    return sidecar


def set_record(archive, key, **fields):
    record = {name: [value] for name, value in fields.items()}
    Catalogue(archive.annotations).change(shard_path(key), lambda shard: shard.records.update({key: record}))
