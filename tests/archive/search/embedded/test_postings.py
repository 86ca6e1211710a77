import sqlite3

from hypothesis import given, settings
from hypothesis import strategies as st

from archive.search.embedded.database import SCHEMA
from archive.search.embedded.postings import BLOCK_BITS, LAST_POSITION, Postings, add_postings, remove_postings

BLOCK = 1 << BLOCK_BITS
ROWS = st.sampled_from([0, 1, 2, BLOCK - 1, BLOCK, BLOCK + 1, 70 * BLOCK + 5])
LINES = st.lists(st.sampled_from(["a", "b", "c", "_"]), min_size=1, max_size=8).map(" ".join)
PHRASES = st.lists(st.sampled_from(["a", "b", "c", "unknown"]), min_size=1, max_size=4).map(tuple)


def connect():
    sql = sqlite3.connect(":memory:")
    sql.executescript(SCHEMA)
    return sql


@settings(max_examples=150, deadline=None, database=None)
@given(changes=st.lists(st.dictionaries(ROWS, LINES | st.none()), max_size=5), phrases=st.lists(PHRASES, max_size=6))
def test_phrases_are_found_as_a_plain_scan_finds_them_after_any_changes(changes, phrases):
    sql, lines = connect(), {}
    for change in changes:
        remove_postings(sql, list(change))
        add_postings(sql, {row: line for row, line in change.items() if line})
        lines = {row: line for row, line in (lines | change).items() if line}
    for phrase in phrases:
        expected = {row for row, line in lines.items() if f" {' '.join(phrase)} " in f" {line} "}
        assert set(Postings(sql).rows([phrase]).tolist()) == expected
    stored = {term for (term,) in sql.execute("SELECT term FROM postings")}
    assert stored == {term for line in lines.values() for term in line.split()} - {"_"}
    sql.close()


def test_a_word_past_the_last_position_is_found_in_its_own_shot():
    sql = connect()
    add_postings(sql, {0: "filler " * (LAST_POSITION + 9) + "last", 1: "next"})
    found = Postings(sql)
    assert (found.rows([("last",)]).tolist(), found.rows([("last", "next")]).tolist()) == ([0], [])
    sql.close()
