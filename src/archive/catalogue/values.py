"""Reads a stored value as a number or as a period of days, so that values can be compared in order."""

import re
from calendar import monthrange
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import NamedTuple

_ISO_DATE = re.compile(r"([12][0-9]{3})(?:-([0-9]{2})(?:-([0-9]{2})(?:[T ][0-9]{1,2}:.*)?)?)?")
_MONTH_AND_YEAR = re.compile(r"([0-9]{1,2})/([12][0-9]{3})")
_DECADE = re.compile(r"([12][0-9]{2})(?:0['’]?s|0er|[xu?])", re.IGNORECASE)
_UNCERTAIN = re.compile(r"^\[?(?:(?:circa|ca?|about|approx)\.?\s*)?|[?~\]]*$", re.IGNORECASE)
_BETWEEN = re.compile(r"\s*[/–]\s*|\s+(?:-|to)\s+|(?<=^[0-9]{4})-(?=[0-9]{4}$)")
# Where both fit, the first wins: 1,234 is a thousand and more, and 1.234 is not.
_NUMBERS = (
    re.compile(r"([-+]?)([1-9][0-9]{0,2}(?:[, '’][0-9]{3}){1,4}|[0-9]{1,15})(?:\.([0-9]+))?"),
    re.compile(r"([-+]?)([1-9][0-9]{0,2}(?:[. '’][0-9]{3}){1,4}|[0-9]{1,15})(?:,([0-9]+))?"),
)
_SCIENTIFIC = re.compile(r"-?[0-9](?:[.,][0-9]+)?[eE][-+](?:0[0-9]|1[0-4])")


class Period(NamedTuple):
    """The first and last day that a date may mean."""

    first: date
    last: date


def read_period(text: str) -> Period | None:
    """Read an ISO date of any precision, or a form that archivists add: `c. 1950`, `1950s` or `1950/1955`."""
    if period := _single_period(text):
        return period
    ends = [_single_period(end) for end in _BETWEEN.split(text, maxsplit=1)]
    if len(ends) == 2 and ends[0] and ends[1] and ends[0].first <= ends[1].last:
        return Period(ends[0].first, ends[1].last)
    return None


def read_number(text: str) -> Decimal | None:
    """Read a number with a decimal point or comma, whose thousands may be grouped."""
    for pattern in _NUMBERS:
        if found := pattern.fullmatch(text):
            sign, whole, decimals = found.groups("0")
            return Decimal(f"{sign}{re.sub('[^0-9]', '', whole)}.{decimals}")
    return Decimal(text.replace(",", ".")) if _SCIENTIFIC.fullmatch(text) else None


def _single_period(text: str) -> Period | None:
    if decade := _DECADE.fullmatch(text):
        return Period(date(int(decade[1]) * 10, 1, 1), date(int(decade[1]) * 10 + 9, 12, 31))
    text = _UNCERTAIN.sub("", text)
    if found := _MONTH_AND_YEAR.fullmatch(text):
        text = f"{found[2]}-{found[1]:0>2}"
    if found := _ISO_DATE.fullmatch(text):
        year, month, day = found.groups()
        with suppress(ValueError):
            first, last_month = date(int(year), int(month or 1), int(day or 1)), int(month or 12)
            return Period(first, date(first.year, last_month, int(day or monthrange(first.year, last_month)[1])))
    return None
