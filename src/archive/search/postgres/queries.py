"""Writes search plans in SQL, over the table `shots`. Whatever a user typed goes as a parameter."""

from collections.abc import Iterable, Sequence
from typing import Any

from archive.catalogue import Condition
from archive.catalogue.conditions import LAST_CHARACTER
from archive.search.backend import Bonus, Clause, SearchPlan
from archive.search.channels import Phrase
from archive.search.filters import FILTER_FIELDS
from archive.search.postgres.schema import to_bytes
from archive.search.postgres.server import Connection
from archive.search.postgres.terms import is_one_lexeme, pad, tsquery

ROUNDING = 1e-5  # scores are compared in single precision


class Statements:
    """Builds and runs the statements of one transaction, and collects their parameters."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.values: dict[str, object] = {}

    def run(self, statement: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(statement, self.values, binary=True).fetchall()

    def estimate(self, condition: str) -> float:
        """Return the planner's estimate of how many shots meet a condition."""
        ((explained,),) = self.run(f"EXPLAIN (FORMAT JSON) SELECT FROM shots WHERE {condition}")
        return float(explained[0]["Plan"]["Plan Rows"])

    def value(self, value: object) -> str:
        """Return the placeholder of a new parameter."""
        self.values[name := f"p{len(self.values)}"] = value
        return f"%({name})b" if isinstance(value, list) else f"%({name})s"

    def numbers(self, numbers: Iterable[float], sql_type: str = "bigint") -> str:
        """Return an array of numbers. One string is much faster to send than a list."""
        return f"{self.value('{' + ','.join(map(str, numbers)) + '}')}::{sql_type}[]"

    def keys(self, keys: Iterable[str]) -> str:
        return f"(SELECT unnest({self.value(list(map(to_bytes, keys)))}::bytea[]))"

    def contains(self, phrases: Iterable[Phrase]) -> str:
        """Return the condition that a shot has any of the phrases.

        Each longer phrase is a test of its own, so that GIN can skip along the list of its rarest term.
        """
        lexemes, tests = [], []
        for phrase in filter(None, phrases):
            if is_one_lexeme(phrase):
                lexemes.append(phrase[0])
            else:
                in_line = f"position({self.value(pad(' '.join(phrase)))} IN line) > 0"
                tests.append(f"terms @@ {self.value(tsquery(phrase, '&'))}::tsquery AND {in_line}")
        return any_of([f"terms @@ {self.value(tsquery(lexemes, '|'))}::tsquery", *tests] if lexemes else tests)

    def filters(self, prefix: str, conditions: Sequence[Condition], excluded_keys: frozenset[str]) -> str:
        """Return the condition that a shot is under the prefix, meets the conditions and isn't excluded."""
        tests = list(map(self._condition, conditions))
        if prefix:
            under = self.between("nfc_key", prefix, prefix + LAST_CHARACTER)
            tests.append(f"video IN (SELECT video FROM videos WHERE {under})")
        if excluded_keys:  # looked up once, as there may be very many
            excluded = self.run(f"SELECT video FROM videos WHERE nfc_key IN {self.keys(excluded_keys)}")
            tests.append(f"video <> ALL ({self.numbers((video for (video,) in excluded), 'integer')})")
        return all_of(tests)

    def allowed(self, plan: SearchPlan) -> str:
        """Return the condition that a shot meets all that a plan requires."""
        tests = [self.filters(plan.prefix, plan.filters, plan.excluded_keys)]
        tests += [self.contains(clause.weights) for clause in plan.clauses if clause.required]
        if plan.excluded_id:
            excluded = self.run(f"SELECT shot FROM documents WHERE id = {self.value(to_bytes(plan.excluded_id))}")
            tests.append(f"shot <> ALL ({self.numbers(shot for (shot,) in excluded)})")
        return all_of(tests)

    def word_score(self, plan: SearchPlan) -> str:
        """Return a shot's score without its vectors."""
        scores = [self._clause_score(clause) for clause in plan.clauses if clause.weights]
        scores += [f"CASE WHEN {self._earns(each)} THEN {self.value(each.weight)} ELSE 0 END" for each in plan.bonuses]
        return " + ".join([str(int(plan.lists_all)), *scores])

    def may_score(self, plan: SearchPlan, least: float = 0) -> str:
        """Return a condition that every shot meets whose words alone score above 0, and `least` or more.

        This is Turtle and Flood's MaxScore. It leaves out the lightest phrases, which are the commonest, for as long
        as all of those together score too little. So a common word's shots are seldom read.
        """
        if plan.lists_all:
            return "true"
        room, left_out, phrases = least - ROUNDING, [0.0] * len(plan.clauses), []
        weighted = ((w, place, phrase) for place, each in enumerate(plan.clauses) for phrase, w in each.weights.items())
        for weight, place, phrase in sorted(weighted):
            if weight - left_out[place] < room:
                room, left_out[place] = room - (weight - left_out[place]), weight
            elif weight > 0:
                phrases.append(phrase)
        return any_of([self.contains(dict.fromkeys(phrases)), *map(self._earns, plan.bonuses)])

    def _clause_score(self, clause: Clause) -> str:
        by_weight: dict[float, list[Phrase]] = {}
        for phrase, weight in sorted(clause.weights.items(), key=lambda item: -item[1]):
            by_weight.setdefault(weight, []).append(phrase)
        cases = (f"WHEN {self.contains(phrases)} THEN {self.value(weight)}" for weight, phrases in by_weight.items())
        return f"CASE {' '.join(cases)} ELSE 0 END"

    def _earns(self, bonus: Bonus) -> str:
        return all_of(list(map(self.contains, bonus.groups)))

    def _condition(self, condition: Condition) -> str:
        """A shot's own attributes are columns, and its video's are rows of `video_attributes`."""
        if (name := condition.ranges[0].low.partition("=")[0]) in FILTER_FIELDS:
            return any_of([self.between(f'"{name}"', *bounds) for bounds in condition.ranges])
        in_range = any_of([self.between("string", *bounds) for bounds in condition.ranges])
        return f"video IN (SELECT video FROM video_attributes WHERE {in_range})"

    def between(self, column: str, low: str, high: str) -> str:
        if low == high:  # the planner estimates this much better
            return f"{column} = {self.value(to_bytes(low))}"
        return f"{column} BETWEEN {self.value(to_bytes(low))} AND {self.value(to_bytes(high))}"


def any_of(tests: Sequence[str]) -> str:
    return f"({' OR '.join(tests)})" if tests else "false"


def all_of(tests: Sequence[str]) -> str:
    tests = [test for test in tests if test != "true"]
    return f"({' AND '.join(tests)})" if tests else "true"
