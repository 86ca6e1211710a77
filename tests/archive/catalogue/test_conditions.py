import pytest

from archive.catalogue import parse_condition
from archive.errors import InvalidInput

DATES = [
    "1979-12-31",
    "1980",
    "1987",
    "1987-05",
    "1987-05-31 18:30",
    "06/1987",
    "c. 1950",
    "1950s",
    "1939/1945",
    "n.d.",
]
NUMBERS = ["-3", "007", "7.0", "9", "12,5", "1,234", "1.234,5", "1 500", "2.5E+03", "many"]
TEXTS = ["Cleared", "ＣＬＥＡＲＥＤ.", "not  cleared", "UK only; cleared", "Cafe\u0301", "x" * 300, "x" * 301]


@pytest.mark.parametrize(
    ("condition", "values", "expected"),
    [
        (">=1980", DATES, ["1980", "1987", "1987-05", "1987-05-31 18:30", "06/1987"]),
        ("<=1980", DATES, ["1979-12-31", "1980", "c. 1950", "1950s", "1939/1945"]),
        ("=1987", DATES, ["1987", "1987-05", "1987-05-31 18:30", "06/1987"]),
        ("=May 1987", DATES, ["1987-05", "1987-05-31 18:30"]),
        ("=31/05/1987", DATES, ["1987-05-31 18:30"]),
        (">=1987-06", DATES, ["06/1987"]),
        ("<=1955", DATES, ["c. 1950", "1939/1945"]),
        ("=1950s", DATES, ["c. 1950", "1950s"]),
        (">=9", NUMBERS, ["9", "12,5", "1,234", "1.234,5", "1 500", "2.5E+03"]),
        (">=1234.1", NUMBERS, ["1.234,5", "1 500", "2.5E+03"]),
        ("<=7", NUMBERS, ["-3", "007", "7.0"]),
        ("=7", NUMBERS, ["007", "7.0"]),
        ("=007", NUMBERS, ["007"]),
        ("=12.50", NUMBERS, ["12,5"]),
        (" == cleared ", TEXTS, ["Cleared", "ＣＬＥＡＲＥＤ.", "UK only; cleared"]),
        ("=not cleared", TEXTS, ["not  cleared"]),
        ("=CAFÉ", TEXTS, ["Cafe\u0301"]),
        ("=" + "x" * 300, TEXTS, ["x" * 300]),
        ("<=cb", TEXTS, ["Cafe\u0301"]),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_which_values_meet_a_condition(condition, values, expected):
    parsed = parse_condition(f"field{condition}")
    assert [value for value in values if parsed.is_met_by({"field": [value], "other": values})] == expected


@pytest.mark.parametrize("name", ["Tape No.", "tape_no", "TAPENO", "catalogue.tape no", " Catalogue.Tape-No "])
def test_a_field_is_named_in_any_case_and_punctuation(name):
    assert parse_condition(f"{name}=b").is_met_by({"Tape No.": ["a", "b"]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date>=01/02/1987", "may mean 1987-01-02 or 1987-02-01"),
        ("date=01/02/1987", "may mean"),
        ("date>=1987-13", "no clear date"),
        ("date<=25/12/87", "no clear date"),
        ("date=>1980", "FIELD>=VALUE"),
        ("date>1980", "FIELD>=VALUE"),
        ("=cleared", "FIELD=VALUE"),
        ("rights= ", "give a value"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(InvalidInput, match=message):
        parse_condition(text)
