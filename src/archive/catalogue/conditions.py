"""Conditions on catalogue fields, such as `rights=cleared` and `date>=1980`.

A record becomes strings that sort in the order of its values, and a condition becomes ranges of such strings. Search
indexes hold the same strings, so a filter and an embargo always agree on which videos they mean.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from archive import layout
from archive.catalogue.dates import MAX_DATE_CHARACTERS, read_date
from archive.catalogue.records import Record, field_id, fold_value, split_values
from archive.catalogue.values import Period, read_number, read_period
from archive.documents import sanitize_line
from archive.errors import InvalidInput

PREFIX = "catalogue."  # may stand before a field's name, to tell it from a shot's attribute of the same name
LAST_CHARACTER = "\U0010ffff"
MAX_TEXT_CHARACTERS = 200  # of a value are compared in order; a digest stands for the rest

_CONDITION = re.compile(r"([^<>=!]*)(>=|<=|==?(?![<>]\s*[0-9]))(.*)", re.DOTALL)


class AttributeRange(NamedTuple):
    """The strings from `low` to `high`, inclusive."""

    low: str
    high: str


@dataclass(frozen=True)
class Condition:
    """A record meets it if any string of the field lies in any of the ranges."""

    field: str
    ranges: tuple[AttributeRange, ...]

    def is_met_by(self, record: Record) -> bool:
        own = {name: values for name, values in record.items() if field_id(name) == field_id(self.field)}
        return any(low <= string <= high for string in record_strings(own) for low, high in self.ranges)


def split_condition(text: str) -> tuple[str, str, str]:
    """Return a condition's field, operator and value. Raises `InvalidInput`."""
    if not (parts := _CONDITION.fullmatch(sanitize_line(text))) or not parts[1].strip():
        raise InvalidInput(f"{text!r} is no filter; write FIELD=VALUE, FIELD>=VALUE or FIELD<=VALUE")
    return parts[1].strip(), parts[2].replace("==", "="), parts[3].strip()


def parse_condition(text: str) -> Condition:
    """Parse `FIELD=VALUE`, `FIELD>=VALUE` or `FIELD<=VALUE`. Raises `InvalidInput`."""
    name, operator, value = split_condition(text)
    name = name[len(PREFIX) :] if name.lower().startswith(PREFIX) else name
    if not value:
        raise InvalidInput(f"can't filter by {text!r}: give a value after the {operator}")
    ranges = _equal_to(fold_value(value)) if operator == "=" else _beyond(fold_value(value), operator)
    start = f"{PREFIX}{field_id(name)}:"
    return Condition(name, tuple(AttributeRange(start + low, start + high) for low, high in ranges))


def record_strings(record: Record) -> set[str]:
    """Return the strings of each value, and of each item of a value that is a list."""
    return {
        f"{PREFIX}{field_id(name)}:{string}"
        for name, values in record.items()
        for value in values
        for item in {value, *split_values(value)}
        for string in _value_strings(fold_value(item))
    }


def _value_strings(text: str) -> Iterator[str]:
    yield _text(text)
    if len(text) > MAX_DATE_CHARACTERS:
        return
    if (number := read_number(text)) is not None:
        yield _number(number)
    if period := read_period(text.upper()):
        yield from (f"first={period.first}", f"last={period.last}", f"within={_calendar_unit(period)}")


def _equal_to(text: str) -> Iterator[tuple[str, str]]:
    yield _text(text), _text(text)
    if not re.match("0[0-9]", text) and (number := read_number(text)) is not None:  # 007 is a code, and not 7
        yield _number(number), _number(number)
    if period := _typed_period(text, must_be_date=False):
        first, last = period
        if (first.month, first.day, last.month, last.day) == (1, 1, 12, 31):
            yield f"within={first.year}", f"within={last.year}{LAST_CHARACTER}"
        elif read_period(_calendar_unit(period)) == period:
            yield f"within={_calendar_unit(period)}", f"within={_calendar_unit(period)}{LAST_CHARACTER}"


def _beyond(text: str, operator: str) -> list[tuple[str, str]]:
    """Return the ranges for `>=` or `<=`. A year is both a date and a number, and all else is compared as text."""
    bounds = [] if (number := read_number(text)) is None else [_number(number)]
    if period := _typed_period(text, must_be_date=not bounds):
        bounds.append(f"first={period.first}" if operator == ">=" else f"last={period.last}")
    kinds = {bound: bound[: bound.index("=") + 1] for bound in bounds or [_text(text)]}
    return [(bound, kind + LAST_CHARACTER) if operator == ">=" else (kind, bound) for bound, kind in kinds.items()]


def _typed_period(text: str, *, must_be_date: bool) -> Period | None:
    """Read a condition's value as a date. With `must_be_date`, digits that are grouped like a date must make one."""
    if period := read_period(text.upper()):
        return period
    is_decimal = not text.isdigit() and read_number(text) is not None
    meanings = {each.iso() for each in read_date(text).values() if not each.lacks_century and not is_decimal}
    if len(meanings) > 1:
        raise InvalidInput(f"{text!r} may mean {' or '.join(sorted(meanings))}; write the one that you mean")
    if not meanings and must_be_date and re.fullmatch(r"[0-9]{1,4}([-./][0-9]{1,4}){1,2}", text):
        raise InvalidInput(f"{text!r} is no clear date; write it as 1987, 1987-05 or 1987-05-31")
    return read_period(meanings.pop()) if meanings else None


def _calendar_unit(period: Period) -> str:
    """Return the shortest day, month or year that holds the period. It is empty if none does."""
    first, last = period.first.isoformat(), period.last.isoformat()
    return next(first[:length] for length in (10, 7, 4, 0) if first[:length] == last[:length])


def _text(text: str) -> str:
    return f"text={text[:MAX_TEXT_CHARACTERS]}{layout.digest(text) if len(text) > MAX_TEXT_CHARACTERS else ''}"


def _number(number: Decimal) -> str:
    return f"number={number + 10**15:023.6f}"
