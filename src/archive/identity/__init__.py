"""Tells videos apart by their content, whatever their keys and versions."""

from archive.identity.backfill import identify_video
from archive.identity.comparison import Comparison, compare, is_same
from archive.identity.content import read_identity
from archive.identity.index import Identities

__all__ = ["Comparison", "Identities", "compare", "identify_video", "is_same", "read_identity"]
