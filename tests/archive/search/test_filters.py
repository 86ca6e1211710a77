import pytest

from archive.errors import InvalidInput
from archive.search.filters import parse_filters


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("COLOR=Black and White", "colour=monochrome"),
        ("colour=b/w", "colour=monochrome"),
        ("color=color", "colour=colour"),
        (" Shot-Size = Close Up ", "size=close-up"),
        ("motion=panning", "motion=pan"),
        ("duration_s>=.5s", "length>=0.5"),
    ],
)
def test_spellings(typed, plain):
    assert parse_filters([typed]) == parse_filters([plain])


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("mood=", "give a value"),
        ("duration>=0:10:00", "A catalogue's field of that name is catalogue.duration"),
        ("colour", "FIELD=VALUE"),
        ("length>5", "FIELD>=VALUE"),
        ("motion!=pan", "FIELD=VALUE"),
        ("motion=dolly", "one of static, pan, tilt, zoom"),
        ("motion>=pan", "motion takes = and"),
        ("size=", "one of close-up, medium, wide"),
        *((f"length>={value}", "a number of seconds") for value in ("", "s", "nan", "-1", "1e400", "9" * 400)),
    ],
)
def test_mistakes_list_the_choices(typed, message):
    with pytest.raises(InvalidInput, match=message):
        parse_filters([typed])
