"""Finding shots. docs/search.md says how queries are read and ranked."""

from archive.search.embeddings import Encoder
from archive.search.index import Index
from archive.search.query import FIELDS, Query
from archive.search.results import Counts, DoubtfulHit, Hit, Match, Report, VideoSummary

__all__ = ["FIELDS", "Counts", "DoubtfulHit", "Encoder", "Hit", "Index", "Match", "Query", "Report", "VideoSummary"]
