"""Finds a plan's best hits while reading few of the shots that match it."""

from collections.abc import Collection
from typing import NamedTuple

from archive.search.backend import SearchPlan
from archive.search.postgres.queries import Statements
from archive.search.postgres.vectors import nearest_keyframes, vector_scores

TIE_BREAKERS = "nfc_key, key, shot"
BEST_BY_WORDS = 1000  # these shots score by their similarity too, even if they aren't among the nearest
MAX_READ_IN_CASE = 20_000  # shots that are read for their words, in case their similarity lifts them among the best


class Ranked(NamedTuple):
    """A hit. Sorting puts the best first."""

    minus_score: float
    nfc_key: bytes
    key: bytes
    shot: int


class Scorer:
    """Runs one plan within one transaction. `wanted` is the number of hits that will be asked for."""

    def __init__(self, sql: Statements, plan: SearchPlan, wanted: int) -> None:
        self._sql, self._plan, self._wanted = sql, plan, wanted
        self._allowed = sql.allowed(plan)
        near: set[int] = set()
        self._most_of_others = 0.0  # the most that vectors add to a shot that isn't near
        for query in plan.vectors:
            if keyframes := nearest_keyframes(sql, query, self._allowed, wanted):
                near.update(shot for _, shot in keyframes)
                self._most_of_others += query.weight * (1 - keyframes[-1][0] - query.floor)
        self._near = self._vector_scores(near)

    def is_hit(self) -> str:
        """Return the condition that a shot is a hit."""
        by_words, near = self._sql.may_score(self._plan), self._sql.numbers(self._near)
        return f"{self._allowed} AND ({by_words} OR shot = ANY ({near}))"

    def best(self) -> list[Ranked]:
        """Rank the shots that vectors find, and then only those others whose words could outrank them."""
        best = self._rank_with(self._near)
        candidates = self._may_outrank(-best[-1].minus_score if best and len(best) == self._wanted else 0)
        count = max(self._wanted, BEST_BY_WORDS if self._near else 0)
        by_words = self._rank("0", f"shots WHERE {self._allowed} AND {candidates}", count)
        others = {each.shot for each in by_words} - self._near.keys()
        return sorted(best + self._rank_with(dict.fromkeys(others, 0.0) | self._vector_scores(others)))[: self._wanted]

    def _may_outrank(self, score: float) -> str:
        """Return a condition on words that holds for every shot that could reach the score, if few shots meet it.

        Where many would, it counts on less from their vectors, and at last on nothing.
        """
        for share in (1, 0.5) if self._most_of_others else ():
            condition = self._sql.may_score(self._plan, score - share * self._most_of_others)
            if self._sql.estimate(f"{self._allowed} AND {condition}") <= MAX_READ_IN_CASE:
                return condition
        return self._sql.may_score(self._plan, score)

    def _vector_scores(self, shots: Collection[int]) -> dict[int, float]:
        scores: dict[int, float] = {}
        for query in self._plan.vectors if shots else ():
            for shot, score in vector_scores(self._sql, query, shots):
                scores[shot] = scores.get(shot, 0) + score
        return scores

    def _rank_with(self, scores: dict[int, float]) -> list[Ranked]:
        """Rank shots whose vectors' scores are known."""
        if not scores:
            return []
        arrays = f"{self._sql.numbers(scores)}, {self._sql.numbers(scores.values(), 'float8')}"
        return self._rank("score", f"unnest({arrays}) AS known (shot, score) JOIN shots USING (shot)", self._wanted)

    def _rank(self, vector_score: str, source: str, count: int) -> list[Ranked]:
        """Scores are rounded to single precision, so that equal sums tie in whatever order they were added."""
        score = f"{vector_score} + {self._sql.word_score(self._plan)}"
        found = self._sql.run(
            f"SELECT minus_score, {TIE_BREAKERS} FROM ("
            f"  SELECT -({score})::real AS minus_score, video, shot FROM {source}"
            f") AS scored JOIN videos USING (video) ORDER BY minus_score, {TIE_BREAKERS} LIMIT {self._sql.value(count)}"
        )
        return [Ranked(*row) for row in found]
