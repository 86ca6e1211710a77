"""Where everything lies below the annotations root.

Only sidecars are named by a video's key. All else is named by its digest, which is short, safe in any store, and
never a prefix of another video's.
"""

import hashlib
import re

SIDECARS = "sidecars/"
ASSETS = "assets/"
EDITS = "edits/"
JOBS = "state/jobs/"
ACTIVE = "state/active/"
PROBES = "state/probes/"
ROOT = "state/root.json"
LISTER = "state/lister.json"
SNAPSHOT = "state/snapshot.json.gz"
FOLDER_HOUSEKEEPING = "state/.store"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:32]


def is_digest(name: str) -> bool:
    return re.fullmatch("[0-9a-f]{32}", name) is not None


def sidecar(key: str) -> str:
    return f"{SIDECARS}{key}.json"


def video_of(sidecar_key: str) -> str | None:
    """The key of the video that a sidecar describes; None for a stray file among the sidecars."""
    if not sidecar_key.endswith(".json") or "/._" in sidecar_key:  # macOS leaves `._a.json` beside a copied file
        return None
    return sidecar_key.removeprefix(SIDECARS).removesuffix(".json")


def assets(key: str) -> str:
    """Each attempt writes a folder of its own in here. Whatever the sidecar doesn't name is removed."""
    return f"{ASSETS}{digest(key)}/"


def edits(key: str) -> str:
    return f"{EDITS}{digest(key)}/"


def job(key: str) -> str:
    return f"{JOBS}{digest(key)}.json"


def active(key: str, attempt: str) -> str:
    return f"{ACTIVE}{digest(key)}.{attempt}"


def job_of(active_key: str) -> tuple[str, str]:
    """The job record and the attempt that an active marker points to."""
    name, _, attempt = active_key.removeprefix(ACTIVE).partition(".")
    return f"{JOBS}{name}.json", attempt
