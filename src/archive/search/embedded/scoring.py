"""Scores every shot of the embedded index under a search plan, and counts the hits' attributes."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from archive.catalogue.conditions import LAST_CHARACTER, Condition
from archive.search.backend import MAX_NEIGHBOURS, Clause, SearchPlan, VectorQuery
from archive.search.channels import Phrase
from archive.search.embedded.postings import Integers, Postings
from archive.search.embedded.shot_table import Mask, ShotTable
from archive.search.embeddings import Floats, cosines

BEST_BY_WORDS = 1000  # these shots score by their similarity too, even if they aren't among the nearest


class Scorer:
    """Runs search plans within one transaction."""

    def __init__(self, sql: sqlite3.Connection, table: ShotTable) -> None:
        self._sql, self._table, self._postings = sql, table, Postings(sql)

    def containing(self, phrases: Iterable[Phrase]) -> Mask:
        """Mark the shots that contain any of the phrases."""
        marked = np.zeros(self._table.size, bool)
        marked[self._postings.rows(phrases)] = True
        return marked

    def scores(self, plan: SearchPlan) -> Floats:
        """Return every row's score, with 0 for those that the plan rules out."""
        scores = np.full(self._table.size, plan.lists_all, np.float32)
        allowed = self._table.visible(plan.prefix, plan.excluded_keys)
        allowed[self._integers("SELECT group_concat(row) FROM shots WHERE id = ?", [plan.excluded_id])] = False
        for condition in plan.filters:
            allowed &= self._meeting(condition)
        for clause in (clause for clause in plan.clauses if clause.required):
            clause_scores = self._clause_scores(clause)
            scores += clause_scores
            allowed &= clause_scores > 0
        with ThreadPoolExecutor(1) as scanner:  # FAISS scans without the GIL, while the words are scored
            nearest = [scanner.submit(self._nearest, query, allowed) for query in plan.vectors]
            self._add_optional_words(plan, scores)
            scores *= allowed
            best_by_words = self._table.best(scores, BEST_BY_WORDS) if plan.vectors else np.zeros(0, np.int64)
        for query, found in zip(plan.vectors, nearest, strict=True):
            rows, similarities = self._similarities(query, np.union1d(found.result(), best_by_words))
            scores[rows] += query.weight * np.maximum(similarities - query.floor, 0)
        return scores

    def count_attributes(self, hits: Mask, prefixes: Iterable[str]) -> Iterator[tuple[str, int]]:
        """Yield each attribute string that starts with one of the prefixes, and the number of hits that have it."""
        table = self._table
        by_string = dict(enumerate(np.bincount(table.attributes.compress(hits, axis=1).ravel()).tolist()))
        by_video = np.bincount(table.video_places[hits], minlength=len(table.videos))
        for bounds in ((prefix, prefix + LAST_CHARACTER) for prefix in prefixes):
            for number, string in self._sql.execute("SELECT * FROM strings WHERE string BETWEEN ? AND ?", bounds):
                yield string, by_string.get(number, 0)
            for string, videos in self._sql.execute(
                "SELECT string, group_concat(video) FROM video_attributes WHERE string BETWEEN ? AND ? GROUP BY string",
                bounds,
            ):
                yield string, int(by_video[table.video_places[_parse_integers(videos)]].sum())

    def _add_optional_words(self, plan: SearchPlan, scores: Floats) -> None:
        for clause in (clause for clause in plan.clauses if not clause.required):
            scores += self._clause_scores(clause)
        for bonus in plan.bonuses:
            scores[np.logical_and.reduce([self.containing(group) for group in bonus.groups])] += bonus.weight

    def _clause_scores(self, clause: Clause) -> Floats:
        scores = np.zeros(self._table.size, np.float32)
        for phrase, weight in sorted(clause.weights.items(), key=lambda item: item[1]):
            scores[self._postings.rows([phrase])] = weight
        return scores

    def _meeting(self, condition: Condition) -> Mask:
        """Mark the shots that meet a condition, by a string of their own or of their video."""

        def find(column: str, table: str) -> Integers:
            finding = f"SELECT group_concat({column}) FROM {table} WHERE string BETWEEN ? AND ?"
            return np.concatenate([self._integers(finding, bounds) for bounds in condition.ranges])

        if len(ids := find("id", "strings")):
            return self._table.with_attributes(condition.field, ids)
        return self._table.of_videos(find("video", "video_attributes"))

    def _nearest(self, query: VectorQuery, allowed: Mask) -> Integers:
        """Return the rows of the `MAX_NEIGHBOURS` allowed keyframes that seem most like the query."""
        rows, estimates = [np.zeros(0, np.int64)], [np.zeros(0, np.float32)]
        for segment in self._table.segments.values():
            if keyframes := segment.keyframes.get(query.encoder):
                places, found = keyframes.neighbours.nearest(query.vector, allowed[keyframes.rows], MAX_NEIGHBOURS)
                rows.append(keyframes.rows[places])
                estimates.append(found)
        nearest: Integers = np.concatenate(rows)[np.argsort(-np.concatenate(estimates), kind="stable")[:MAX_NEIGHBOURS]]
        return nearest

    def _similarities(self, query: VectorQuery, rows: Integers) -> tuple[Integers, Floats]:
        """Return those of the rows that have the query's kind of vectors, and their exact similarities."""
        rows = rows[self._table.with_vectors(query.encoder)[rows]]
        reading = "SELECT row, matrix FROM json_each(?) JOIN vectors ON row = value"
        stored = self._sql.execute(reading, [json.dumps(rows.tolist())]).fetchall()
        if not stored:
            return np.zeros(0, np.int64), np.zeros(0, np.float32)
        found_rows, matrices = zip(*stored, strict=True)
        counts = np.array([len(matrix) for matrix in matrices]) // len(query.vector)
        found = cosines(np.frombuffer(b"".join(matrices), np.int8).reshape(-1, len(query.vector)), query.vector)
        firsts = counts.cumsum() - counts
        mean, best = np.add.reduceat(found, firsts) / counts, np.maximum.reduceat(found, firsts)
        return np.array(found_rows), query.mean_share * mean + (1 - query.mean_share) * best

    def _integers(self, statement: str, values: Iterable[object]) -> Integers:
        return _parse_integers(self._sql.execute(statement, list(values)).fetchone()[0])


def _parse_integers(listing: str | None) -> Integers:
    """Parse what `group_concat` gives. One string is much faster than a tuple a row."""
    return np.fromstring(listing or "", np.int64, sep=",")
