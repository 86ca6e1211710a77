"""Where everything lies below the annotations root.

Only sidecars are named by a video's key. All else is named by the key's digest, which is short, safe in any store, and
never a prefix of another video's.
"""

import hashlib
import re

SIDECARS = "sidecars/"
LONG_KEY_SIDECARS = "sidecars/long-keys/"
ASSETS = "assets/"
EDITS = "edits/"
CATALOGUE = "catalogue/"
ACCESS = "access/"
IDENTITIES = "identities/"
ERASED = "erased/"
CHANGES = "changes/"
JOBS = "state/jobs/"
ACTIVE = "state/active/"
PROBES = "state/probes/"
ROOT = "state/root.json"
LISTER = "state/lister.json"
SNAPSHOT = "state/snapshot.json.gz"
FOLDER_HOUSEKEEPING = "state/.store"


def digest(text: str) -> str:
    """The first 32 hex digits of the text's SHA-256."""
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:32]


def is_digest(name: str) -> bool:
    return re.fullmatch("[0-9a-f]{32}", name) is not None


def sidecar(key: str) -> str:
    """The usual path of a sidecar. `Archive.sidecar_path` also covers keys that are too long for it."""
    return f"{SIDECARS}{key}.json"


def long_key_sidecar(key: str) -> str:
    """The path of a sidecar whose usual path is too long for the store. No video's key lacks an extension like this."""
    return f"{LONG_KEY_SIDECARS}{digest(key)}.json"


def is_long_key_sidecar(path: str) -> bool:
    return path.startswith(LONG_KEY_SIDECARS) and is_digest(path.removeprefix(LONG_KEY_SIDECARS).removesuffix(".json"))


def key_of_sidecar(sidecar_key: str) -> str | None:
    """The video's key in a sidecar's usual path, or None for a stray file among the sidecars."""
    if not sidecar_key.endswith(".json") or "/._" in sidecar_key:  # macOS leaves `._a.json` beside a copied file
        return None
    return sidecar_key.removeprefix(SIDECARS).removesuffix(".json")


def assets(key: str) -> str:
    """The folder of a video's assets. Each attempt writes its own subfolder."""
    return f"{ASSETS}{digest(key)}/"


def edits(key: str) -> str:
    """The folder of a video's edits."""
    return f"{EDITS}{digest(key)}/"


def job(key: str) -> str:
    """The path of a video's job record."""
    return f"{JOBS}{digest(key)}.json"


def active(key: str, attempt: str) -> str:
    """The path of the empty marker that shows an attempt to be unfinished."""
    return f"{ACTIVE}{digest(key)}.{attempt}"


def parse_active(active_key: str) -> tuple[str, str]:
    """The job record and the attempt that an active marker points to."""
    name, _, attempt = active_key.removeprefix(ACTIVE).partition(".")
    return f"{JOBS}{name}.json", attempt
