"""Where the index of identities lies, and what is kept of replaced videos."""

from archive import layout
from archive.sidecar import Source

INDEX = f"{layout.IDENTITIES}index/"
REPLACED = f"{layout.IDENTITIES}replaced/"
UNIDENTIFIED = "state/unidentified.json"


def shard_path(identity: str) -> str:
    return f"{INDEX}{identity[:2]}.json"


def replaced_folder(key: str) -> str:
    """The folder of what is kept of the videos that a key held before."""
    return f"{REPLACED}{layout.digest(key)}/"


def replaced_path(source: Source) -> str:
    """Its name starts with the video's size, by which `prune` sees that a waiting file may need it."""
    return f"{replaced_folder(source.key)}{source.bytes}-{layout.digest(source.versions[0])}.zip"
