"""The `Backend` on a PostgreSQL server."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import psycopg

from archive.catalogue.conditions import LAST_CHARACTER
from archive.search.backend import MAX_COUNTED_STRINGS, IndexedShot, IndexedVideo, IndexLost, SearchPlan
from archive.search.channels import Phrase
from archive.search.documents import Document
from archive.search.filters import FILTER_FIELDS
from archive.search.postgres.queries import Statements, any_of
from archive.search.postgres.schema import MARKER, SHOT_BITS, TABLES, TEXT_TABLES, Schema, to_bytes, to_text
from archive.search.postgres.scoring import TIE_BREAKERS, Scorer
from archive.search.postgres.server import Address, Server, reason
from archive.search.postgres.terms import total_for
from archive.search.postgres.vectors import build_graphs, from_halfvecs
from archive.search.postgres.writing import KEYFRAMES, SHOTS, amend_video, write_videos
from archive.search.results import IndexCounts, VideoSummary
from archive.search.review import ReviewPlan
from archive.stores.names import compose

MAX_COUNTED_SHOTS = 200_000  # the attributes of more hits are counted in a sample of this many of all the shots


class PostgresBackend:
    """Any number of processes may search and update one index at once."""

    def __init__(self, url: str, root: str) -> None:
        self._schema = Schema(Server(Address.parse(url)), root)

    def stamps(self) -> dict[str, str]:
        self._schema.ensure()
        with self._reading() as sql:
            return {to_text(key): to_text(stamp) for key, stamp in sql.run("SELECT key, stamp FROM videos")}

    def stamp(self, key: str) -> str | None:
        with self._reading() as sql:
            found = sql.run(f"SELECT stamp FROM videos WHERE key = {sql.value(to_bytes(key))}")
        return to_text(found[0][0]) if found else None

    def write(self, videos: Sequence[IndexedVideo], removed_keys: Sequence[str]) -> dict[str, str]:
        """If a video is past one of PostgreSQL's limits, the others are written one by one."""
        with self._schema.transaction(writing=True) as sql:
            try:
                write_videos(sql, self._schema.name, videos, removed_keys)
                return {}
            except psycopg.errors.ProgramLimitExceeded as error:
                sql.rollback()
                if len(videos) == 1 and not removed_keys:
                    return {videos[0].key: f"PostgreSQL refused it: {reason(error)}"}
        self.write([], removed_keys)
        return {key: why for video in videos for key, why in self.write([video], []).items()}

    def amend(self, key: str, expected_stamp: str, stamp: str, documents: Sequence[Document]) -> bool:
        with self._schema.transaction(writing=True) as sql:
            try:
                return amend_video(sql, self._schema.name, key, (expected_stamp, stamp), documents)
            except psycopg.errors.ProgramLimitExceeded:  # `write` will meet it too, and report it
                sql.rollback()
                return False

    def erase(self, key: str) -> None:
        """Remove a video, free the space of its text, and renew the planner's statistics, which quote values.

        Its vectors' space is left to autovacuum, as that must mend the whole graph.
        """
        self.write([], [key])
        with self._schema.server.session() as sql:
            sql.execute(f"VACUUM (ANALYZE, INDEX_CLEANUP ON) {self._schema.qualified(*TEXT_TABLES)}")

    def finish_update(self, erasures: Callable[[], str]) -> None:
        """Build any graph that is due."""
        with self._reading() as sql:
            keyframes, shots = _keyframes_by_encoder(sql), _shot_count(sql)
            ((analysed,),) = sql.run("SELECT reltuples FROM pg_class WHERE oid = 'shots'::regclass")
        if shots > 2 * max(analysed, 100):  # autovacuum would come to it only after the first searches
            with self._schema.server.session() as session:
                session.execute(f"ANALYZE {self._schema.qualified(*TABLES)}")
        build_graphs(self._schema, keyframes)

    def mark_built(self) -> None:
        with self._schema.transaction(writing=True) as sql:
            sql.execute(f"UPDATE {MARKER} SET built = true WHERE NOT built")

    def is_built(self) -> bool:
        try:
            with self._reading() as sql:
                return bool(sql.run(f"SELECT 1 FROM {MARKER} WHERE built"))
        except IndexLost:
            return False

    def document_frequencies(self, groups: Sequence[Sequence[Phrase]]) -> tuple[int, list[int]]:
        def count(group: Sequence[Phrase]) -> str:
            if total := total_for(group):
                return f"(SELECT total FROM totals WHERE (kind, name) = ({', '.join(map(sql.value, total))}))"
            return f"(SELECT count(*) FROM shots WHERE {sql.contains(group)})"

        with self._reading() as sql:
            ((counts,),) = sql.run(f"SELECT ARRAY[{', '.join(map(count, groups))}]::bigint[]")
            return _shot_count(sql), [each or 0 for each in counts]

    def encoders(self) -> set[str]:
        with self._reading() as sql:
            return set(_keyframes_by_encoder(sql))

    def top_hits(self, plan: SearchPlan, limit: int) -> list[tuple[float, IndexedShot]]:
        with self._reading() as sql:
            best = Scorer(sql, plan, limit).best()
            entries = _entries(sql, f"shot = ANY ({sql.numbers(each.shot for each in best)})")
        return [(-each.minus_score, entries[each.shot]) for each in best]

    def count_attributes(self, plan: SearchPlan, prefixes: Sequence[str]) -> dict[str, int]:
        columns = [f'"{name}"' for name in FILTER_FIELDS if any(each.partition("=")[0] == name for each in prefixes)]
        with self._reading() as sql:
            is_hit = Scorer(sql, plan, 0).is_hit()
            share = 1.0
            if (shots := _shot_count(sql)) > MAX_COUNTED_SHOTS and sql.estimate(is_hit) > MAX_COUNTED_SHOTS:
                share = MAX_COUNTED_SHOTS / shots
            sample = f"TABLESAMPLE SYSTEM ({100 * share}) REPEATABLE (0)" if share < 1 else ""
            is_wanted = any_of([sql.between("string", each, each + LAST_CHARACTER) for each in prefixes])
            grouped = ", ".join(["video", *columns])
            found = sql.run(
                f"WITH hits AS (SELECT {grouped}, count(*) FROM shots {sample} WHERE {is_hit} GROUP BY {grouped}) "
                f"SELECT string, sum(count)::bigint AS total FROM ("
                f"  SELECT unnest(ARRAY[{', '.join(columns)}]::bytea[]) AS string, count FROM hits UNION ALL"
                f"  SELECT string, count FROM (SELECT video, sum(count) AS count FROM hits GROUP BY video) AS by_video"
                f"  JOIN video_attributes USING (video)"
                f") AS strings WHERE {is_wanted} GROUP BY string "
                f"ORDER BY total DESC, string LIMIT {MAX_COUNTED_STRINGS}"
            )
        return {to_text(string): round(total / share) for string, total in found}

    def shot_by_id(self, shot_id: str) -> IndexedShot | None:
        with self._reading() as sql:
            return next(iter(_entries(sql, f"id = {sql.value(to_bytes(shot_id))}").values()), None)

    def most_uncertain(self, plan: ReviewPlan, limit: int, offset: int) -> list[Document]:
        with self._reading() as sql:
            tests = f"doubt IS NOT NULL AND {sql.filters(plan.prefix, plan.filters, plan.excluded_keys)}"
            if after := plan.after:
                doubt = sql.value(after.doubt)
                place = ", ".join(map(sql.value, (to_bytes(compose(after.key)), to_bytes(after.key), after.number)))
                number = f"shot & {(1 << SHOT_BITS) - 1}"
                tests += f" AND doubt <= {doubt} AND (doubt < {doubt} OR (nfc_key, key, {number}) > ({place}))"
            page = sql.run(
                f"SELECT shot FROM shots JOIN videos USING (video) WHERE {tests} "
                f"ORDER BY doubt DESC, {TIE_BREAKERS} LIMIT {sql.value(limit)} OFFSET {sql.value(offset)}"
            )
            entries = _entries(sql, f"shot = ANY ({sql.numbers(shot for (shot,) in page)})")
        return [entries[shot].document for (shot,) in page]

    def summaries(self, keys: Sequence[str]) -> dict[str, VideoSummary]:
        with self._reading() as sql:
            found = sql.run(f"SELECT key, summary FROM videos WHERE key IN {sql.keys(keys)}")
        return {to_text(key): VideoSummary.model_validate_json(summary) for key, summary in found}

    def counts(self, excluded_keys: frozenset[str]) -> IndexCounts:
        with self._reading() as sql:
            ((videos, shots, duration_s),) = sql.run(
                "SELECT count(*), sum(shot_count), sum(duration_s) FROM videos "
                f"WHERE {sql.filters('', [], excluded_keys)}"
            )
        return IndexCounts(videos=videos, shots=shots or 0, duration_s=duration_s or 0)

    @contextmanager
    def _reading(self) -> Iterator[Statements]:
        with self._schema.transaction() as connection:
            yield Statements(connection)


def _shot_count(sql: Statements) -> int:
    return sum(total for (total,) in sql.run(f"SELECT total FROM totals WHERE kind = '{SHOTS[0]}'"))


def _keyframes_by_encoder(sql: Statements) -> dict[str, int]:
    return dict(sql.run(f"SELECT name, total FROM totals WHERE kind = '{KEYFRAMES}'"))


def _entries(sql: Statements, condition: str) -> dict[int, IndexedShot]:
    found = sql.run(
        "SELECT shot, document, encoder, embeddings FROM documents, LATERAL ("
        "  SELECT min(encoder) AS encoder, array_agg(halfvec_send(embedding) ORDER BY keyframe) AS embeddings"
        "  FROM vectors WHERE vectors.shot = documents.shot"
        f") AS keyframes WHERE {condition}"
    )
    entries = {}
    for shot, stored, encoder, embeddings in found:
        document = Document.model_validate_json(zlib.decompress(stored))
        entries[shot] = IndexedShot(document, encoder, from_halfvecs(embeddings)) if encoder else IndexedShot(document)
    return entries
