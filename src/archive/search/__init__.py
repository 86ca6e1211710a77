"""Shot search, in an embedded index, PostgreSQL or OpenSearch. docs/search.md says how hits are ranked."""

from archive.search.embeddings import QueryEncoder
from archive.search.index import Index
from archive.search.query import FIELDS, Query
from archive.search.results import Copy, FieldValues, Hit, IndexCounts, IndexReport, Match, ReviewHit, VideoSummary

__all__ = [
    "FIELDS",
    "Copy",
    "FieldValues",
    "Hit",
    "Index",
    "IndexCounts",
    "IndexReport",
    "Match",
    "Query",
    "QueryEncoder",
    "ReviewHit",
    "VideoSummary",
]
