import pytest

from archive.catalogue.columns import DateOptions, normalise_columns
from archive.catalogue.tables import Table
from archive.errors import InvalidInput


def read(values, name="Broadcast", **options):
    table = Table()
    table.add_grid(["key", name], [(f"line {n}", ["a", value]) for n, value in enumerate(values, 2)], "key")
    normalise_columns(table, DateOptions(**options))
    return [value for row in table.rows for value in row.fields[name]], table.warnings


@pytest.mark.parametrize(
    "text",
    [
        *("1987-05-31", "1987/5/31", "31/05/1987", "5/31/1987", "31.5.1987", "31. 5. 1987", "31-05-1987"),
        *("31 May 1987", "May 31st, 1987", "Sunday, May 31, 1987", "31-MAY-1987", "31. Mai 1987", "31 maja 1987"),
        *("31 de mayo de 1987", "31 мая 1987 г.", "1987年5月31日", "１９８７／５／３１", "1987. 05. 31."),
        *("1987-05-31T00:00:00Z", "5/31/1987 12:00:00 AM", "31.05.1987 0:00"),
    ],
)
def test_a_clear_date_is_read_in_any_column(text):
    assert read([text]) == (["1987-05-31"], [])


def test_partial_dates_times_and_lists():
    values = ["1987", "1987-05", "05/1987", "Sept 1987", "19870531", "c. 1950", "5/31/1987 6:30 PM", "1990; 1991/2/3"]
    expected = ["1987", "1987-05", "1987-05", "1987-09", "1987-05-31", "c. 1950", "1987-05-31 18:30", "1990"]
    assert read(values, "Air date") == ([*expected, "1991-02-03"], [])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Price", ["1234,5", "１２３４．５", "1987.10", "2001/02", "19870531"]),
        ("Reels", ["12, 10, 16"]),
        ("Title", ["11/9/2001"]),
        ("Accession number", ["1987.5.12"]),
        ("Notes", ["1/2/1987", "torn", "faded"]),
    ],
)
def test_what_only_resembles_a_date_stays(name, values):
    assert read(values, name) == (values, [])


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (
            ["1987", "01/02/1987"],
            {},
            "line 3: '01/02/1987' .* ambiguous .* dmy for 1987-02-01 or .* mdy for 1987-01-02",
        ),
        (["25/12/1987", "12/25/1987", "01/02/1987"], {}, "line 4: .* ambiguous"),
        (["25/12/87"], {}, "without a century. Give --earliest-year"),
        (["May-87"], {}, "without a century"),
        (["05/06/07"], {}, "--date-order ymd .* and --earliest-year"),
        (["25/12/1987"], {"order": "mdy"}, "no date if it is written month first"),
    ],
)
def test_an_ambiguous_date_is_refused_with_the_flag_that_settles_it(values, options, message):
    with pytest.raises(InvalidInput, match=message):
        read(values, **options)


@pytest.mark.parametrize(
    ("options", "values", "expected"),
    [
        ({"order": "dmy"}, ["01/02/1987", "1987-01-02"], ["1987-02-01", "1987-01-02"]),
        ({"order": "mdy"}, ["01.02.1987"], ["1987-01-02"]),
        ({"order": "ymd", "earliest_year": 1930}, ["05/06/07", "May-87"], ["2005-06-07", "1987-05"]),
        ({"order": "dmy", "earliest_year": 1900}, ["05/06/07", "7-Jun-29"], ["1907-06-05", "1929-06-07"]),
        ({"text_columns": ["BROADCAST"]}, ["01/02/1987"], ["01/02/1987"]),
    ],
)
def test_options_settle_dates(options, values, expected):
    assert read(values, **options) == (expected, [])


@pytest.mark.parametrize(
    ("name", "values", "expected", "warning"),
    [
        ("Aired", ["1/2/1987", "12/25/1987"], ["1987-01-02", "1987-12-25"], "line 3: '12/25/1987' in the column"),
        ("Datum", ["01.02.1987"], ["1987-02-01"], "read day first"),
        ("Date", ["31/02/1987", "May 12", "1987"], ["31/02/1987", "May 12", "1987"], "no date, so it, like 1 more,"),
        ("Date", ["31900"], ["31900"], "format the column as dates"),
        ("Feet", ["1,234"], ["1,234"], "counts as 1234 for"),
        ("Feet", ["1.234"], ["1.234"], "counts as 1.234 for"),
    ],
)
def test_nothing_is_guessed_in_silence(name, values, expected, warning):
    found, (said,) = read(values, name)
    assert (found, warning in said) == (expected, True)
