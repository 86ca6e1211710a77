"""The PostgreSQL backend, for archives past one machine: words in a GIN index, and vectors in pgvector's HNSW graph."""

from archive.search.postgres.backend import PostgresBackend

__all__ = ["PostgresBackend"]
