"""The embedded backend: an index of words and vectors in one SQLite file, which is updated in place."""

from archive.search.embedded.backend import EmbeddedBackend

__all__ = ["EmbeddedBackend"]
